"""The review page: one HTML file that shows each proposal and gives decisions for `--apply`."""

import base64
import errno
import hashlib
import io
import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import click
import jinja2
from PIL import Image

from straighten.cli import json_lines
from straighten.cli.console import printable
from straighten.geometry import Region
from straighten.options import Options
from straighten.results import Result
from straighten.storage import files

THUMBNAIL_PIXELS = 480
GROUPS = {"unsure": "Unsure", "straightened": "Straightened", "level": "Left as they are"}
_ORDER_FIELDS = ("applied", "sha256", "region", "part", "pages", "page_regions")
# How the reasons begin that express no doubt.
_REMARKS = ("not tilted", "a page of")
_HTML_START = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)


@dataclass(frozen=True)
class Thumbnail:
    webp: bytes
    region: Region | None  # The result's region, in fractions of the thumbnail.


def _around(preview: Image.Image, region: Region) -> tuple[Image.Image, Region]:
    """As much of a page as one print can show at any tilt, and where the print lies in that."""
    x, y = region.x * preview.width, region.y * preview.height
    width, height = region.width * preview.width, region.height * preview.width
    reach = math.hypot(width, height) / 2
    left, top = (max(0, math.floor(centre - reach)) for centre in (x, y))
    right = max(left + 1, min(preview.width, math.ceil(x + reach)))
    bottom = max(top + 1, min(preview.height, math.ceil(y + reach)))
    piece = preview.crop((left, top, right, bottom))
    centre = (x - left) / piece.width, (y - top) / piece.height
    return piece, Region(*centre, width / piece.width, height / piece.width)


def _thumbnail(result: Result, preview: Image.Image) -> Thumbnail:
    region = (result.page_regions or [None])[0] if result.pages else result.region
    picture, region = (
        _around(preview, region) if region and result.part else (preview.copy(), region)
    )
    # A print may fill only a corner of its scan, and is then shown enlarged.
    longest = round(THUMBNAIL_PIXELS / (min(1, max(region.width, region.height)) if region else 1))
    picture.thumbnail((longest, longest), Image.Resampling.HAMMING)
    encoded = io.BytesIO()
    picture.save(encoded, "WEBP", quality=60, method=2)
    return Thumbnail(encoded.getvalue(), region)


def _group(result: Result) -> str:
    if result.status != "straightened":
        return "unsure" if result.status == "unsure" else "level"
    in_doubt = result.reason and not result.reason.startswith(_REMARKS)
    return "unsure" if in_doubt else "straightened"


def _proposal(result: Result, options: Options) -> float:
    """For a file with several pages, that of the first page, which is the one shown."""
    if result.pages and result.status != "unsure":
        return result.pages[0]
    if _group(result) != "unsure":
        return result.applied
    guesses = {None: result.angle, "turn": result.turn, "tilt": result.tilt}
    return guesses[options.only] or 0.0


def _was_changed(result: Result, options: Options) -> bool:
    """Whether the run replaced the photo, or wrote the sidecar beside it."""
    if result.output is None or result.part or options.output:
        return False
    return options.inplace or result.output.suffix.lower() == ".xmp"


def _order(result: Result) -> dict[str, Any]:
    """The record that repeats what the run did, from any folder."""
    fields = json_lines.fields(result)
    kept = {name: fields[name] for name in _ORDER_FIELDS if name in fields}
    return {"path": str(result.path.absolute()), **kept}


def _apply_options(options: Options) -> str:
    """The options under which `--apply` writes what the page shows, where this run would."""
    words = ["--output", str(options.output.absolute())] if options.output else []
    words += ["--crop", options.crop] if options.crop != Options.crop else []
    flags = {
        "--inplace": options.inplace,
        "--bake": options.bake,
        "--sidecar": options.sidecar,
        "--write-angle": options.write_angle,
    }
    words += [flag for flag, is_set in flags.items() if is_set]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _asset(name: str) -> str:
    return (package_files(__package__) / name).read_text(encoding="utf-8")


def _policy_hash(text: str) -> str:
    return f"sha256-{_base64(hashlib.sha256(text.encode()).digest())}"


class Report:
    def __init__(self, path: Path, jobs: object, options: Options) -> None:
        self._path, self._options = Path(os.path.realpath(path)), options
        self._thumbnails: dict[tuple[Path, int | None], Thumbnail] = {}
        self._results: list[Result] = []
        with self._refusing():
            self._check_replaceable()
            folder = next(folder for folder in self._path.parents if folder.exists())
            tempfile.TemporaryFile(dir=folder).close()

    def observe(self, results: Sequence[Result], preview: Image.Image) -> None:
        """Called on any thread, with the picture as it came."""
        for result in results:
            self._thumbnails[result.path, result.part] = _thumbnail(result, preview)

    def add(self, results: list[Result]) -> list[Result]:
        self._results += results
        return results

    def write(self) -> None:
        content = self._rendered().encode(errors="backslashreplace")
        with self._refusing():
            # The run may have put a photo there meanwhile.
            self._check_replaceable()
            files.make_folders(self._path.parent, Path())
            files.write(self._path, content, lambda _: None)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as failure:
            message = f"cannot write {printable(self._path)}: {failure.strerror}"
            raise click.BadParameter(message, param_hint="--report") from None

    def _check_replaceable(self) -> None:
        """`--report *.jpg` names a photo as the page."""
        if self._path.is_file():
            with self._path.open("rb") as file:
                start = file.read(1024)
            if not start or _HTML_START.match(start):
                return
        if self._path.exists():
            raise FileExistsError(errno.EEXIST, "it exists, and is not an HTML page")

    def _photo(self, result: Result, thumbnail: Thumbnail) -> dict[str, Any]:
        """What the script knows of one photo."""
        changed = _was_changed(result, self._options)
        return {
            "order": _order(result),
            "proposal": _proposal(result, self._options),
            "unsure": _group(result) == "unsure",
            "shownRegion": thumbnail.region and asdict(thumbnail.region),
            "undoName": _base64(os.fsencode(result.path.absolute())) if changed else None,
            "locked": changed and not self._options.backup,
        }

    def _rendered(self) -> str:
        cards: dict[str, list[tuple[int, Result, Thumbnail]]] = {group: [] for group in GROUPS}
        photos: list[dict[str, Any]] = []
        unseen = []
        for result in self._results:
            thumbnail = self._thumbnails.get((result.path, result.part))
            if thumbnail and result.angle is not None:
                cards[_group(result)].append((len(photos), result, thumbnail))
                photos.append(self._photo(result, thumbnail))
            else:
                unseen.append(result)
        run = {
            "id": files.digest(json.dumps(photos).encode()),
            "crop": self._options.crop,
            "photos": photos,
            # So that `--apply` copies them, as the run does, and the set is complete.
            "skipped": [
                _order(each) for each in unseen if each.status == "skipped" and each.sha256
            ],
        }
        environment = jinja2.Environment(
            autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
        )
        environment.filters |= {"printable": printable, "base64": _base64, "hash": _policy_hash}
        return environment.from_string(_asset("page.html")).render(
            style=_asset("page.css"),
            script=_asset("drawing.js") + _asset("page.js"),
            run=run,
            options=self._options,
            titles=GROUPS,
            groups={group: members for group, members in cards.items() if members},
            unseen=unseen,
            changed=sum(photo["undoName"] is not None for photo in photos),
            apply_options=_apply_options(self._options),
        )
