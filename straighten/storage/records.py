"""Small versioned JSON notes in `.straighten/`, one for each file that needs one."""

import json
import os
from pathlib import Path
from typing import Any

from straighten.errors import PhotoError
from straighten.storage import files

STORE = ".straighten"
VERSION = 1
_LONGEST_NAME = 200


def record_path(file: Path, kind: str) -> Path:
    name = os.fsencode(file.name)
    stem = file.name if len(name) <= _LONGEST_NAME else files.digest(name)
    return file.parent / STORE / kind / f"{stem}.json"


def load(path: Path) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record["version"]
    except FileNotFoundError, NotADirectoryError:
        return None
    except (ValueError, KeyError, TypeError) as failure:
        raise PhotoError(f"its record {path} is damaged") from failure
    if version != VERSION:
        raise PhotoError(f"its record {path} is from a newer straighten; please upgrade")
    return record


def save(path: Path, **fields: Any) -> None:
    files.make_folders(path.parent)
    files.write(path, json.dumps({"version": VERSION, **fields}, indent=1).encode())
