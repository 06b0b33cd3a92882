"""The review page as one piece of HTML, served or saved."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Any

import jinja2

from straighten.cli.console import printable
from straighten.options import Options

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_STATUSES = {
    "all": "All",
    "unsure": "Unsure",
    "straightened": "Straightened",
    "level": "Level",
    "skipped": "Skipped",
    "error": "Failed",
}


def _asset(name: str) -> str:
    return (files(__package__) / "front" / name).read_text(encoding="utf-8")


def _joined(name: str, seen: set[str]) -> str:
    """A module after those that it imports, since a saved page cannot load other files."""
    if name in seen:
        return ""
    seen.add(name)
    source = _asset(name)
    imported = "".join(_joined(each, seen) for each in _IMPORT.findall(source))
    return imported + re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)


def _policy_hash(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"


def destination(options: Options) -> str:
    if options.output:
        return f"into {printable(options.output.absolute())}"
    if options.sidecar:
        return "as sidecars beside the photos"
    if options.inplace:
        return "in place" + ", with the originals in .straighten/" * options.backup
    return "into straightened/ beside each photo"


def rendered(options: Options, **saved: Any) -> bytes:
    """`saved` holds what a page that is not served needs in itself."""
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["hash"] = _policy_hash
    page = environment.from_string(_asset("page.html")).render(
        style=_asset("page.css"),
        script=_joined("main.js", set()),
        run={"crop": options.crop, "destination": destination(options), **saved},
        is_served=not saved,
        statuses=_STATUSES,
    )
    return page.encode(errors="backslashreplace")
