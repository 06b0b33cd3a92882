"""Small versioned JSON notes in `.straighten/`, one for each file that needs one."""

import json
import os
from pathlib import Path
from typing import Any

from straighten.errors import PhotoError
from straighten.reasons import Reason
from straighten.storage import attributes, files

STORE = ".straighten"
VERSION = 1
_LONGEST_NAME = 200


def record_path(file: Path, kind: str) -> Path:
    name = os.fsencode(file.name)
    stem = file.name if len(name) <= _LONGEST_NAME else files.digest(name)
    return file.parent / STORE / kind / f"{stem}.json"


def damaged(path: Path) -> PhotoError:
    return PhotoError(f"its record {path} is damaged", Reason.BAD_RECORD)


def load(path: Path) -> dict[str, Any] | None:
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        version = record["version"]
    except FileNotFoundError, NotADirectoryError:
        return None
    except (ValueError, KeyError, TypeError) as failure:
        raise damaged(path) from failure
    if version != VERSION:
        sentence = f"its record {path} is from a newer straighten; please upgrade"
        raise PhotoError(sentence, Reason.BAD_RECORD)
    return record


def save(path: Path, like: os.stat_result, **fields: Any) -> None:
    """No more open than the file `like`, which it is about."""
    files.make_folders(path.parent, path.parents[2])
    content = json.dumps({"version": VERSION, **fields}, indent=1).encode()
    files.write(path, content, lambda new: attributes.restrict(new, like))
