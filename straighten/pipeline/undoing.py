"""Find the photos that have originals, and bring each back with the rest of its shot."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from straighten.errors import PhotoError, Skip
from straighten.options import Options
from straighten.pipeline.failures import failed
from straighten.pipeline.jobs import Job
from straighten.pipeline.scanning import PassedOver, folders_in
from straighten.reasons import Reason
from straighten.results import Result
from straighten.storage import files, restoring
from straighten.storage.history import History, recorded_in


def _in_folder(folder: Path, options: Options) -> Iterator[Job]:
    for each, entries in folders_in(folder, options, PassedOver()):
        try:
            if isinstance(entries, OSError):
                raise entries
            yield from (Job(photo, named=False) for photo, _ in recorded_in(each))
        except OSError as failure:
            yield Job(each, failure=failure)
            continue
        for link in (each / entry.name for entry in entries if entry.is_symlink()):
            with suppress(PhotoError, OSError):
                if History.of(files.real(link)).changes:
                    yield Job(link, named=False)


def undo_jobs(paths: Iterable[Path], options: Options) -> list[Job]:
    """The named photos, and those in the named folders that have an original."""
    jobs: dict[Path, Job] = {}
    for path in paths:
        for job in _in_folder(path, options) if os.path.isdir(path) else [Job(path)]:  # noqa: PTH112
            jobs.setdefault(files.beside(job.path), job)
    return list(jobs.values())


class _Shots:
    """Which photos were corrected together. A folder's records are read once, if at all."""

    def __init__(self) -> None:
        self._in = functools.cache(self._read)

    @staticmethod
    def _read(folder: Path) -> dict[str | None, list[Path]]:
        members: dict[str | None, list[Path]] = defaultdict(list)
        for photo, shot in recorded_in(folder):
            members[shot].append(photo)
        return members

    def around(self, path: Path) -> list[Path]:
        """A link's sidecar lies beside the link, while its pixels are changed at the far end."""
        own = list(dict.fromkeys([files.beside(path), files.real(path)]))
        shots = [(each.parent, shot) for each in own if (shot := History.of(each).shot)]
        others = [photo for folder, shot in shots for photo in self._in(folder)[shot]]
        return list(dict.fromkeys(own + list(filter(files.exists, others))))


def _restored(path: Path, displaced: Sequence[Path], dry_run: bool) -> Result:
    places = ", ".join(
        str(path.with_name(each.name) if each.parent == files.real(path.parent) else each)
        for each in displaced
    )
    return Result(
        path,
        "restored",
        output=None if dry_run else path,
        reason=f"what was there is now {places}" if displaced else None,
        code=Reason.DISPLACED if displaced else None,
    )


def restore_jobs(jobs: Sequence[Job], *, force: bool, dry_run: bool) -> Iterator[list[Result]]:
    shots, listed = _Shots(), {files.beside(job.path) for job in jobs}
    done: dict[Path, list[Path]] = {}

    def restore(job: Job) -> list[Result]:
        if job.failure:
            raise job.failure
        own = {files.beside(job.path), files.real(job.path)}
        others: list[Result] = []
        if not own & done.keys():
            if not job.named and not files.exists(job.path):
                sentence = "it was deleted or renamed; name it to bring its original back"
                raise Skip(sentence, Reason.NO_ORIGINAL)
            photos = [photo for photo in shots.around(job.path) if History.of(photo).changes]
            done.update(found := restoring.restore(photos, force=force, dry_run=dry_run))
            for photo in sorted(found.keys() - own - listed):
                is_near = photo.parent == files.real(job.path.parent)
                others.append(
                    _restored(
                        job.path.with_name(photo.name) if is_near else photo, found[photo], dry_run
                    )
                )
        if not own & done.keys():
            job.path.stat()
            raise Skip("no original is kept for it", Reason.NO_ORIGINAL)
        displaced = [path for each in own for path in done.get(each, [])]
        return [_restored(job.path, displaced, dry_run), *others]

    for job in jobs:
        try:
            yield restore(job)
        except Exception as failure:
            yield [failed(job.path, failure)]


def from_originals(jobs: Iterable[Job]) -> list[Job]:
    """Each photo that was corrected in place as its original, with what was applied to that."""

    def from_original(job: Job) -> Job:
        with suppress(PhotoError, OSError):
            history = History.of(path := files.real(job.path))
            change = history.latest.get(path.name)
            is_kept = change and history.order and files.exists(change.backup(path.parent))
            if change and is_kept and change.results[-1:] == [files.digest(path)]:
                return replace(job, sha256=change.original, standing=history.order)
        return job

    return [from_original(job) for job in jobs]


def rewind(jobs: Sequence[Job]) -> None:
    """Bring back the versions that decisions were made on, so that a photo is resampled once."""
    shots = _Shots()
    for job in jobs:
        # Reading the photo reports whatever stands in the way.
        with suppress(PhotoError, OSError):
            history = History.of(path := files.real(job.path))
            reviewed = job.sha256 if history.changes else None
            if (
                reviewed
                and history.backup_of(reviewed, present := files.digest(path))
                and present != reviewed
            ):
                with_it = [
                    each
                    for each in shots.around(job.path)
                    if each.stem in (path.stem, job.path.stem)
                ]
                restoring.restore(with_it, one_step=True)
