"""Run files side by side, in order, and contain each one's failure."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from straighten.cores import Cores, PixelBudget, usable_cores
from straighten.errors import NotAnImage, PhotoError, Skip
from straighten.formats import SUFFIXES
from straighten.options import Options
from straighten.pipeline.jobs import Job, find_jobs, folders_in
from straighten.pipeline.photo import straighten_photo
from straighten.pipeline.saving import Batch, Observer
from straighten.results import Result
from straighten.storage import originals

PIXELS_IN_FLIGHT = 250_000_000
# Starting CUDA takes seconds, which fewer photos than this do not earn back.
CUDA_FROM_PHOTOS = 100


def _contained(job: Job, work: Callable[[], list[Result]]) -> list[Result]:
    try:
        if job.failure:
            raise job.failure
        return work()
    except Skip as skip:
        return [Result(job.path, "skipped", reason=str(skip))]
    except PhotoError as failure:
        is_bystander = not job.named and job.path.suffix.lower() not in SUFFIXES
        if isinstance(failure, NotAnImage) and is_bystander:
            return []
        reason = str(failure)
    except OSError as failure:
        reason = (failure.strerror or str(failure)).lower()
        if failure.filename and Path(os.fsdecode(failure.filename)).name != job.path.name:
            reason += f" in {Path(os.fsdecode(failure.filename)).parent}"
    except MemoryError:
        reason = "not enough memory"
    except Exception as failure:
        reason = f"unexpected {type(failure).__name__}: {failure}"
    return [Result(job.path, "error", reason=reason)]


def with_device(options: Options, photos: int) -> Options:
    """Settle `auto` for a batch of this size. Raises `DeviceError` if CUDA must run but cannot."""
    if options.device == "auto" and photos < CUDA_FROM_PHOTOS:
        return replace(options, device="cpu")
    if options.device != "cpu":
        from straighten.estimators.scene.runtime import runtime_for

        runtime_for(options.device)
    return options


def straighten_jobs(
    jobs: Sequence[Job], options: Options, observe: Observer | None = None
) -> Iterator[list[Result]]:
    """Each job's results, in the order of the jobs."""
    count = options.jobs or usable_cores()
    cores = Cores(count)
    inputs = set() if options.dry_run else {Path(os.path.realpath(job.path)) for job in jobs}
    batch = Batch(options, inputs, PixelBudget(PIXELS_IN_FLIGHT), observe)

    def work(job: Job) -> list[Result]:
        with cores.one():
            return _contained(job, lambda: straighten_photo(job, batch))

    pool = ThreadPoolExecutor(count)
    running: deque[Future[list[Result]]] = deque()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > 16 * count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def undo_jobs(paths: Iterable[Path], options: Options) -> list[Job]:
    """The named photos, and those in the named folders that have an original."""
    jobs: dict[Path, Job] = {}
    for path in paths:
        found = [Job(path)]
        if path.is_dir():
            links = [job.path for job in find_jobs([path], options) if job.path.is_symlink()]
            kept = [
                photo
                for folder in folders_in(path, options)
                for photo in originals.photos_with_originals(folder)
            ]
            found = [Job(photo, named=False) for photo in kept + links]
        for job in found:
            jobs.setdefault(originals.record_holder(job.path), job)
    return list(jobs.values())


def restore_jobs(jobs: Sequence[Job], *, force: bool, dry_run: bool) -> Iterator[list[Result]]:
    def restore(job: Job) -> list[Result]:
        if not job.named and not job.path.exists():
            raise Skip("it was deleted or renamed; name it to bring its original back")
        originals.restore(originals.record_holder(job.path), force=force, dry_run=dry_run)
        return [Result(job.path, "restored", output=None if dry_run else job.path)]

    for job in jobs:
        yield _contained(job, functools.partial(restore, job))
