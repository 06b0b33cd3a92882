"""Replace files in place, keep what they were, and bring that back."""

import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from straighten.errors import PhotoError, Skip
from straighten.storage import files, records
from straighten.storage.files import Content, Source
from straighten.storage.records import STORE

KIND = "undo"


@dataclass
class Change:
    """One original of a photo or of its sidecar, and all that the tool has made of it."""

    file: str
    original: str | None  # SHA-256; None if the tool created the file.
    mtime_ns: int | None
    copy: int | None  # The original lies in `originals/<copy>/`.
    results: list[str] = field(default_factory=list)
    levelled: list[str] = field(default_factory=list)  # The results whose tilt was estimated.

    def backup(self, folder: Path) -> Path:
        return folder / STORE / "originals" / str(self.copy) / self.file

    def knows(self, sha256: str | None) -> bool:
        return sha256 == self.original or sha256 in self.results


def _history(photo: Path) -> list[Change]:
    path = records.record_path(photo, KIND)
    record = records.load(path)
    try:
        history = [Change(**change) for change in record["changes"]] if record else []
        # A record that came with someone else's folder must not reach outside it.
        if all(Path(c.file).name == c.file and isinstance(c.copy, int | None) for c in history):
            return history
    except KeyError, TypeError:
        pass
    raise PhotoError(f"its record {path} is damaged")


def _save(photo: Path, history: list[Change]) -> None:
    path = records.record_path(photo, KIND)
    if history:
        records.save(path, photo=photo.name, changes=[asdict(change) for change in history])
    else:
        path.unlink(missing_ok=True)


def _latest(history: list[Change]) -> dict[str, Change]:
    return {change.file: change for change in history}


def was_levelled(photo: Source) -> bool:
    """Whether this very file is the result of an estimated tilt."""
    return any(photo.sha256 in change.levelled for change in _history(photo.path))


def photos_with_originals(folder: Path) -> Iterator[Path]:
    for path in sorted((folder / STORE / KIND).glob("*.json")):
        name = path.stem
        with suppress(PhotoError, KeyError, TypeError):
            name = Path((records.load(path) or {})["photo"]).name
        yield folder / name


def _keep(old: Source | None, target: Path, history: list[Change]) -> Change:
    if old is None:
        return Change(target.name, None, None, None)
    for copy in itertools.count(1):
        change = Change(target.name, old.sha256, old.status.st_mtime_ns, copy)
        backup = change.backup(target.parent)
        if any(earlier.backup(target.parent) == backup for earlier in history):
            continue
        # A run that was stopped before it saved its record may have left this very copy.
        if not backup.exists() or files.digest(backup) == old.sha256:
            files.make_folders(backup.parent)
            files.write(backup, old.content, like=old.path, mtime_ns=change.mtime_ns)
            break
    return change


def replace(
    photo: Path,
    target: Path,
    old: Source | None,
    content: Content,
    *,
    backup: bool,
    mtime_ns: int | None = None,
    levelled: bool = False,
) -> int:
    """Put `content` in place of `old`, the photo or its sidecar. Returns the bytes newly kept.

    The original is safe before the record names it, and the record before the file changes.
    """
    kept = 0
    result = files.digest(content)
    with files.locked(target.parent):
        if not old.is_unchanged() if old else target.exists():
            raise Skip("something else changed it meanwhile")
        files.check_writable(target)
        history = _history(photo)
        change = _latest(history).get(target.name)
        if change and not change.knows(old.sha256 if old else None):
            change = None
        if change and change.original and not change.backup(target.parent).exists():
            # The user dropped the backup, so what is there now is the oldest version left.
            history.remove(change)
            change = None
        if change is None and backup:
            history.append(change := _keep(old, target, history))
            kept = old.status.st_size if old else 0
        if change:
            change.results.append(result)
            if levelled or (old and old.sha256 in change.levelled):
                change.levelled.append(result)
            _save(photo, history)
        if old:
            files.replace(target, content, mtime_ns)
        else:
            files.write(target, content)
    return kept


def _check_restorable(change: Change, folder: Path, force: bool) -> None:
    target = folder / change.file
    if not force and target.exists() and not change.knows(files.digest(target)):
        raise PhotoError(f"{change.file} was edited since; --force discards that edit")
    files.check_writable(target)
    if change.original:
        if not change.backup(folder).exists():
            raise PhotoError("its original is no longer in .straighten")
        if files.digest(change.backup(folder)) != change.original:
            raise PhotoError(f"its original, {change.backup(folder)}, is damaged")


def restore(photo: Path, *, force: bool, dry_run: bool) -> None:
    """Bring back the originals of a photo and its sidecars."""
    folder = photo.parent
    with files.locked(folder):
        history = _history(photo)
        if not history:
            photo.stat()
            raise Skip("no original is kept for it")
        changes = list(_latest(history).values())
        for change in changes:
            _check_restorable(change, folder, force)
        if dry_run:
            return
        for change in changes:
            target, backup = folder / change.file, change.backup(folder)
            if change.original is None:
                target.unlink(missing_ok=True)
            elif target.exists():
                files.replace(target, backup, change.mtime_ns)
            else:
                files.write(target, backup, like=backup, mtime_ns=change.mtime_ns)
            history.remove(change)
            _save(photo, history)
            backup.unlink(missing_ok=True)
            for emptied in (
                backup.parent,
                backup.parents[1],
                folder / STORE / KIND,
                folder / STORE,
            ):
                with suppress(OSError):
                    emptied.rmdir()


def record_holder(photo: Path) -> Path:
    """A link's sidecar lies beside the link, while its pixels are changed at the far end."""
    beside = Path(os.path.realpath(photo.parent)) / photo.name
    has_record = os.path.lexists(records.record_path(beside, KIND))
    return beside if has_record else Path(os.path.realpath(photo))
