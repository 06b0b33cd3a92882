"""Bring originals back, and keep whatever else stands in their place."""

import itertools
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from straighten.errors import PhotoError
from straighten.reasons import Reason
from straighten.storage import attributes, files, locks
from straighten.storage.history import KIND, Change, History
from straighten.storage.records import STORE


def _is_foreign(change: Change, folder: Path) -> bool:
    """Whether the file now holds something that is neither the original nor made from it."""
    present = files.digest_at(folder / change.file)
    return present is not None and not change.knows(present)


def _check(change: Change, folder: Path, force: bool) -> None:
    target, backup = folder / change.file, change.backup(folder)
    if not force and _is_foreign(change, folder):
        sentence = f"{change.file} was edited since; --force sets that version aside"
        raise PhotoError(sentence, Reason.EDITED_ELSEWHERE)
    files.check_writable(target)
    # After a crash, the original may be back already.
    if change.original and change.original not in map(files.digest_at, (backup, target)):
        if files.exists(backup):
            raise PhotoError(f"its original, {backup}, is damaged")
        raise PhotoError("its original is no longer in .straighten", Reason.NO_ORIGINAL)


def _free_name(path: Path) -> Path:
    marks = (f" (displaced{f' {number}' * (number > 1)})" for number in itertools.count(1))
    names = (path.with_name(files.fitting_name(path.stem, mark + path.suffix)) for mark in marks)
    return next(name for name in names if not files.exists(name))


def _bring_back(change: Change, folder: Path) -> Path | None:
    """By renaming, which a full disk allows. Returns where a displaced file went."""
    target, backup = folder / change.file, change.backup(folder)
    aside = _free_name(target) if _is_foreign(change, folder) else None
    with locks.moving:
        if aside:
            target.rename(aside)
        if change.original is None:
            target.unlink(missing_ok=True)
        elif files.digest_at(target) != change.original:
            model = target if files.exists(target) else backup

            def dress(new: Path) -> None:
                attributes.inherit(new, model, change.mtime_ns)

            status = backup.lstat()
            if status.st_nlink > 1 or status.st_dev != folder.stat().st_dev:
                files.write(target, backup, dress)
            else:
                dress(backup)
                backup.replace(target)
    files.sync_folder(folder)
    return aside


def _forget(change: Change, history: History) -> None:
    folder = history.photo.parent
    backup, target = change.backup(folder), folder / change.file
    history.changes.remove(change)
    history.order = None
    history.save((target if files.exists(target) else folder).stat())
    if change.original and files.digest_at(backup) == change.original:
        backup.unlink()
    for emptied in (backup.parent, backup.parents[1], folder / STORE / KIND, folder / STORE):
        with suppress(OSError):
            emptied.rmdir()


def _steps(history: History, *, one_step: bool) -> list[Change]:
    """Each file's last change, and those before it of which its original is itself a result."""
    steps = list(history.latest.values())
    reached = {change.file: change.original for change in steps}
    for change in reversed(history.changes):
        if change not in steps:
            is_kept = not change.original or files.exists(change.backup(history.photo.parent))
            if not one_step and is_kept and reached.get(change.file) in change.results:
                steps.append(change)
                reached[change.file] = change.original
            else:
                reached.pop(change.file, None)
    return steps


def restore(
    photos: Sequence[Path], *, force: bool = False, dry_run: bool = False, one_step: bool = False
) -> dict[Path, list[Path]]:
    """All of the photos with their sidecars, or none.

    Returns those that had an original, each with the files that were set aside for it.
    """
    with locks.locked([] if dry_run else [photo.parent for photo in photos]):
        histories = [history for history in map(History.of, photos) if history.changes]
        steps = [(each, step) for each in histories for step in _steps(each, one_step=one_step)]
        for history, change in steps:
            is_first = history.latest[change.file] is change
            _check(change, history.photo.parent, force or not is_first)
        displaced: dict[Path, list[Path]] = {history.photo: [] for history in histories}
        for history, change in [] if dry_run else steps:
            if aside := _bring_back(change, history.photo.parent):
                displaced[history.photo].append(aside)
            _forget(change, history)
    return displaced
