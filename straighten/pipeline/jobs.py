"""From the paths that the user gave to the files to work on, and where their results go."""

import functools
import glob
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from straighten.errors import Skip
from straighten.formats import FORMATS, SUFFIXES
from straighten.options import Options
from straighten.pipeline import scanning
from straighten.pipeline.scanning import DEFAULT_OUTPUT, PassedOver
from straighten.reasons import Reason
from straighten.results import Result
from straighten.storage import files
from straighten.storage.records import STORE


@dataclass(frozen=True, slots=True)
class Job:
    path: Path
    named: bool = True  # False for a file that a folder scan found.
    output_folder: Path = Path()
    output_name: str | None = None  # If it is not to keep its own.
    orders: tuple[Result, ...] = ()  # What `--apply` says to do, in place of an estimate.
    sha256: str | None = None  # Of the version to start from, which may by now be in the backups.
    standing: dict[str, Any] | None = None  # What made the present file of that version.
    failure: OSError | Skip | None = None  # Why it is not to be read.


def as_path(name: str | os.PathLike[str]) -> Path:
    if not os.fspath(name):
        raise ValueError("a path is empty; for the current folder, use a dot")
    return Path(name)


def expand(names: Iterable[str]) -> Iterator[Path]:
    """Windows shells leave patterns to the program, but a file may really be called `p[1].jpg`."""
    for path in map(as_path, names):
        if sys.platform != "win32" or os.path.lexists(path):
            yield path
            continue
        # Brackets mean nothing to Windows' own programs.
        path = path.expanduser() if path.parts[:1] == ("~",) else path
        matches = sorted(glob.glob(str(path).replace("[", "[[]")))  # noqa: PTH207
        yield from map(Path, matches) if matches else [path]


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - drops "..", yet keeps links


def _refusal(real: Path, options: Options) -> Skip | None:
    if scanning.is_ours(real):
        return Skip(f"it is one of straighten's own files, as in {STORE}/", Reason.NOT_AN_INPUT)
    if not (options.output or options.dry_run) and (store := scanning.store_around(real.parent)):
        sentence = f"it belongs to {store}, which is another program's; --output makes a copy"
        return Skip(sentence, Reason.NOT_AN_INPUT)
    return None


def _found(paths: Iterable[Path], options: Options, passed: PassedOver) -> Iterator[Job]:
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112
            yield Job(path)
        elif _refusal(files.real(path) / "any", options):
            passed.counts["store"] += 1
        else:
            for found, failure in scanning.photos_in(path, options, passed):
                yield Job(found, named=failure is not None, failure=failure)


def _chosen(found: Iterable[Job], options: Options, passed: PassedOver) -> list[Job]:
    """In place, links to one file are one photo. Otherwise each name gets its result."""
    real_folder = functools.cache(files.real)
    has_results = functools.cache(lambda folder: os.path.lexists(folder / STORE / "outputs"))
    unique: dict[str, Job] = {}
    earlier: dict[str, Job] = {}
    for job in found:
        folder = job.path.parent
        beside = real_folder(folder) / job.path.name
        real = files.real(beside) if os.path.islink(beside) else beside  # noqa: PTH114
        is_result = (
            (options.split or not job.named)
            and has_results(folder)
            and scanning.is_earlier_result(beside)
        )
        job = replace(job, failure=job.failure or _refusal(real, options))
        key = os.path.normcase(real if options.inplace else beside)
        (earlier if is_result else unique).setdefault(key, job)
    # A folder that holds nothing else was named for the sake of those results.
    if unique or options.split:
        passed.counts["result"] += len(earlier.keys() - unique.keys())
        return list(unique.values())
    return list(earlier.values())


def _named_output(jobs: list[Job], output: Path) -> list[Job] | None:
    """`-o out.jpg` names a file, not a folder."""
    suffixes = {job.path.suffix.lower() for job in jobs}
    suffix = output.suffix.lower()
    if not suffix or suffix not in SUFFIXES | suffixes or os.path.isdir(output):  # noqa: PTH112
        return None
    if len(jobs) != 1:
        raise ValueError(f"--output {output} names a file, which takes exactly one photo")
    families = ({f".{each}" for each in kind.suffixes.split()} for kind in FORMATS)
    if not suffixes <= next((each for each in families if suffix in each), {suffix}) | {""}:
        raise ValueError(f"a photo stays in its format, so it cannot become {output}")
    return [replace(jobs[0], output_folder=output.parent, output_name=output.name)]


def find_jobs(
    paths: Iterable[Path], options: Options, passed: PassedOver | None = None
) -> list[Job]:
    """Raises `ValueError` if the output is one file and the photos are not."""
    paths, passed = list(paths), passed or PassedOver()
    jobs = _chosen(_found(paths, options, passed), options, passed)
    if options.output and (single := _named_output(jobs, options.output)):
        return single
    used = {job.path.parent for job in jobs}
    used |= {above for folder in used for above in folder.parents}
    there = (path for path in paths if os.path.lexists(path))
    folders = {path if os.path.isdir(path) else path.parent for path in there}  # noqa: PTH112
    roots = {_absolute(folder) for folder in folders & used}
    # Each Windows drive has a common folder of its own.
    common = {
        anchor: Path(os.path.commonpath([root for root in roots if root.anchor == anchor]))
        for anchor in {root.anchor for root in roots}
    }

    @functools.cache
    def output_folder(folder: Path) -> Path:
        if options.output is None:
            return folder / DEFAULT_OUTPUT
        folder = _absolute(folder)
        root = common.get(folder.anchor, folder)
        return options.output / (folder.relative_to(root) if folder.is_relative_to(root) else "")

    return [replace(job, output_folder=output_folder(job.path.parent)) for job in jobs]


def jobs_for(orders: Iterable[Result], options: Options) -> list[Job]:
    """What `--apply` is to do. The last order on a file or a print holds."""
    by_path: dict[Path, dict[int | None, Result]] = {}
    for order in orders:
        by_path.setdefault(order.path, {})[order.part] = order
    jobs = []
    for job in find_jobs(by_path, replace(options, split=False)):
        if own := tuple(by_path.get(job.path, {}).values()):
            # Decisions on part of a tree go where the run that proposed them would have gone.
            below = own[0].subfolder
            folder = options.output / below if options.output and below else job.output_folder
            jobs.append(replace(job, orders=own, sha256=own[0].sha256, output_folder=folder))
    return jobs
