"""Keep what a file was before it is replaced in place."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from straighten.errors import Skip
from straighten.reasons import Reason
from straighten.storage import attributes, files
from straighten.storage.files import Source
from straighten.storage.history import Change, History
from straighten.storage.staging import Staged


@dataclass(frozen=True)
class Replacement:
    photo: Path  # Whose record holds the change.
    target: Path  # That photo, or its sidecar.
    old: Source | None
    new: Staged
    levelled: bool = False
    # Keep `old` even if it is a result of ours: a review may start from it again.
    is_reviewed: bool = False
    order: dict[str, Any] | None = None

    def check(self) -> None:
        if not self.old.is_unchanged() if self.old else files.exists(self.target):
            raise Skip("something else changed it meanwhile", Reason.CHANGED)
        files.check_writable(self.target)


def _copied(old: Source, history: History, name: str) -> Change:
    folder = history.photo.parent
    taken = {change.backup(folder) for change in history.changes}
    for copy in itertools.count(1):
        change = Change(name, old.sha256, old.status.st_mtime_ns, copy)
        backup = change.backup(folder)
        # A run that was stopped before it saved its record may have left this very copy.
        if backup not in taken and files.digest_at(backup) in (None, old.sha256):
            break

    def verified(new: Path) -> None:
        if files.digest(new) != old.sha256:
            raise Skip("something else changed it meanwhile", Reason.CHANGED)
        attributes.inherit(new, old.path, change.mtime_ns)

    files.make_folders(backup.parent, folder)
    files.write(backup, old.content, verified)
    return change


def keep(replacement: Replacement, shot: str | None, *, backup: bool) -> int:
    """Make the original safe, and then name it in the record. Returns the bytes newly kept."""
    old, name = replacement.old, replacement.target.name
    history = History.of(replacement.photo)
    present = old.sha256 if old else None
    change = history.latest.get(name)
    levelled = replacement.levelled or bool(present and history.was_levelled(present))
    if change and not change.knows(present):
        change = None
    if change and change.original:
        if files.digest_at(change.backup(history.photo.parent)) != change.original:
            # With the backup dropped or damaged, what is there now is the oldest version left.
            history.changes.remove(change)
            change = None
        elif replacement.is_reviewed and backup and present != change.original:
            change = None
    kept = 0
    if change is None and backup:
        change = _copied(old, history, name) if old else Change(name, None, None, None)
        history.changes.append(change)
        kept = old.status.st_size if old else 0
    if change:
        change.results.append(replacement.new.sha256)
        change.levelled += [replacement.new.sha256] * levelled
        history.shot = shot or history.shot
        if replacement.target == replacement.photo:
            history.order = replacement.order if present == change.original else None
        history.save(replacement.new.path.stat())
    return kept
