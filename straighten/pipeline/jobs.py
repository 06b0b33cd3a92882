"""From the paths that the user gave to the photos to work on, and where their results go."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from straighten.formats import RAW_SUFFIXES, SUFFIXES
from straighten.options import Options
from straighten.results import Result

DEFAULT_OUTPUT = "straightened"


@dataclass(frozen=True, slots=True)
class Job:
    path: Path
    named: bool = True  # False for a file that a folder scan found.
    output_folder: Path = Path()
    raw_twin: Path | None = None  # The RAW file of the same exposure.
    orders: tuple[Result, ...] = ()  # What `--apply` says to do, in place of an estimate.
    failure: OSError | None = None  # Why a folder could not be listed.


def expand(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Windows shells leave patterns to the program, but a file may really be called `p[1].jpg`."""
    for path in map(Path, paths):
        is_pattern = sys.platform == "win32" and not path.exists()
        matches = sorted(glob.glob(str(path))) if is_pattern else []  # noqa: PTH207
        yield from map(Path, matches) if matches else [path]


def folders_in(folder: Path, options: Options) -> Iterator[Path]:
    """The folder, and under `--recursive` those below it that are not hidden or our output."""
    yield folder
    if not options.recursive or not os.access(folder, os.R_OK | os.X_OK):
        return
    output = options.output and options.output.resolve()
    for child in sorted(entry.path for entry in os.scandir(folder) if entry.is_dir()):
        path = Path(child)
        is_ours = path.name == DEFAULT_OUTPUT or path.resolve() == output
        if not (is_ours or path.is_symlink() or path.name.startswith(".")):
            yield from folders_in(path, options)


def _scan(folder: Path, options: Options) -> Iterator[Job]:
    for each in folders_in(folder, options):
        try:
            names = sorted(entry.name for entry in os.scandir(each) if entry.is_file())
        except OSError as failure:
            yield Job(each, failure=failure)
            continue
        for path in (each / name for name in names if not name.startswith(".")):
            if path.suffix.lower() in SUFFIXES or not path.suffix:
                yield Job(path, named=False)


def _without_repeats(jobs: Iterable[Job], inplace: bool) -> list[Job]:
    """In place, links to one file are one photo. Otherwise each name gets its result."""
    unique: dict[object, Job] = {}
    for job in jobs:
        key: object = (os.path.realpath(job.path.parent), job.path.name)
        if inplace and os.path.exists(job.path):  # noqa: PTH110 - never raises
            status = job.path.stat()
            key = (status.st_dev, status.st_ino) if status.st_ino else key
        unique.setdefault(key, job)
    return list(unique.values())


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - drops "..", yet keeps links


def find_jobs(paths: Iterable[Path], options: Options) -> list[Job]:
    found: list[Job] = []
    roots: set[Path] = set()
    for path in paths:
        is_folder = os.path.isdir(path)  # noqa: PTH112 - never raises
        found.extend(_scan(path, options) if is_folder else [Job(path)])
        if os.path.lexists(path):
            roots.add(_absolute(path if is_folder else path.parent))
    jobs = _without_repeats(found, options.inplace)
    raws = {
        (job.path.parent, job.path.stem): job.path
        for job in jobs
        if job.path.suffix.lower() in RAW_SUFFIXES
    }
    # Each Windows drive has a common folder of its own.
    common = {
        anchor: Path(os.path.commonpath([root for root in roots if root.anchor == anchor]))
        for anchor in {root.anchor for root in roots}
    }

    def output_folder(folder: Path) -> Path:
        if options.output is None:
            return folder / DEFAULT_OUTPUT
        folder = _absolute(folder)
        root = common.get(folder.anchor, folder)
        return options.output / (folder.relative_to(root) if folder.is_relative_to(root) else "")

    folders = {folder: output_folder(folder) for folder in {job.path.parent for job in jobs}}
    return [
        replace(
            job,
            output_folder=folders[job.path.parent],
            raw_twin=raws.get((job.path.parent, job.path.stem)),
        )
        for job in jobs
    ]
