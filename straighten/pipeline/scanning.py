"""Walk folders for photos, past the tool's own results and other programs' stores."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from straighten.errors import PhotoError
from straighten.formats import SUFFIXES
from straighten.formats.sidecars.names import split
from straighten.options import Options
from straighten.storage import files, outputs
from straighten.storage.records import STORE

DEFAULT_OUTPUT = "straightened"
# Libraries and catalogues, previews and thumbnails, recycle bins, snapshots, and programs.
_STORE_NAME = re.compile(
    r".+\.(photoslibrary|photolibrary|migratedphotolibrary|aplibrary|migratedaplibrary|lrdata"
    r"|lrlibrary|lrcat-data|cocatalog|cosessiondb|fcpbundle|imovielibrary|tvlibrary|musiclibrary"
    r"|app|framework|pages|key|numbers)"
    r"|iphoto library|photo booth library|ipod photo cache|captureone|__macosx|\.?thumbnails"
    r"|@eadir|@__thumb|\.@__thumb|@recycle|#recycle|#snapshot|@recently-snapshot|\.snapshots?|\.zfs"
    r"|\$recycle\.bin|recycler|recycled|\.trash(es|-\d+)?|system volume information|lost\+found"
    r"|\.picasaoriginals|\.stversions|backups\.backupdb",
    re.IGNORECASE,
)


@dataclass
class PassedOver:
    """What the summary tells of."""

    counts: Counter[str] = field(default_factory=Counter)
    pdfs: list[Path] = field(default_factory=list)


def store_around(path: Path) -> str | None:
    """The name of another program's store that holds this path."""
    return next(filter(_STORE_NAME.fullmatch, path.parts), None)


def is_ours(path: Path) -> bool:
    """Whether a real path leads into the backups, or to an unfinished file."""
    return any(part.lower().partition("-")[0] == STORE for part in path.parts)


def is_earlier_result(path: Path) -> bool:
    # Reading the photo reports whatever is wrong with it or its record.
    with suppress(PhotoError, OSError):
        return outputs.record_of(path) is not None
    return False


def folders_in(
    folder: Path, options: Options, passed: PassedOver
) -> Iterator[tuple[Path, list[os.DirEntry[str]] | OSError]]:
    """The folder and, under `--recursive`, those below it, each with what it holds."""
    output = options.output and files.real(options.output)
    waiting = [folder]
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
            below = [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
        except OSError as failure:
            yield folder, failure
            continue
        yield folder, entries
        for path in (folder / name for name in reversed(below) if options.recursive):
            if path.name.startswith(".") or path.is_junction():
                continue
            if _STORE_NAME.fullmatch(path.name):
                passed.counts["store"] += 1
            elif path.name != DEFAULT_OUTPUT and files.real(path) != output:
                waiting.append(path)


def _may_be_a_photo(entry: os.DirEntry[str], suffix: str) -> bool:
    try:
        return entry.is_file()
    except OSError:  # A link that cannot be followed, which reading it will report.
        return bool(suffix)


def photos_in(
    folder: Path, options: Options, passed: PassedOver
) -> Iterator[tuple[Path, OSError | None]]:
    """Each file that may be a photo, and each folder that cannot be listed."""
    for each, entries in folders_in(folder, options, passed):
        if isinstance(entries, OSError):
            yield each, entries
            continue
        for entry in entries:
            suffix = split(entry.name)[1]
            if entry.name.startswith("."):
                continue
            if suffix == ".pdf":
                passed.pdfs.append(each / entry.name)
            elif (suffix in SUFFIXES or not suffix) and _may_be_a_photo(entry, suffix):
                yield each / entry.name, None
