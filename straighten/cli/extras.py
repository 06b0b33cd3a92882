"""The command that adds an extra, for the way that the tool was installed."""

import importlib.metadata
import importlib.util
import json
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import url2pathname

_DISTRIBUTION = "photo-straighten"


def _origin() -> str:
    """The folder or the git URL that it was installed from."""
    with suppress(importlib.metadata.PackageNotFoundError, KeyError):
        noted = importlib.metadata.distribution(_DISTRIBUTION).read_text("direct_url.json")
        origin = json.loads(noted or "{}")
        url: str = origin["url"]
        if "vcs_info" in origin:
            return f"git+{url}"
        return url2pathname(url, require_scheme=True) if url.startswith("file:") else url
    return "."


def install_command(extra: str) -> str:
    origin, prefix = _origin(), Path(sys.prefix)
    wanted = f"{_DISTRIBUTION}[{extra}] @ {origin}" if "://" in origin else f"{origin}[{extra}]"
    if (prefix / "uv-receipt.toml").is_file():
        version = f"{sys.version_info.major}.{sys.version_info.minor}"
        return f'uv tool install --python {version} "{wanted}"'
    if (prefix / "pipx_metadata.json").is_file():
        return f'pipx install --force "{wanted}"'
    if (prefix.parent / "uv.lock").is_file():
        return f'uv sync --project "{prefix.parent}" --extra {extra}'
    if not importlib.util.find_spec("pip"):
        return f'uv pip install --python "{sys.executable}" "{wanted}"'
    return f'python -m pip install "{wanted}"'
