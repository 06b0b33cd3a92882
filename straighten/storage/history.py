"""The undo record of one photo: each original of it and its sidecars, and what became of them."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from straighten.errors import PhotoError
from straighten.storage import files, records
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
    levelled: list[str] = field(default_factory=list)  # The results that are not tilted again.

    def backup(self, folder: Path) -> Path:
        return folder / STORE / "originals" / str(self.copy) / self.file

    def knows(self, sha256: str | None) -> bool:
        return sha256 == self.original or sha256 in self.results


@dataclass
class History:
    photo: Path
    changes: list[Change]  # Oldest first.
    shot: str | None = None  # Shared with the photos that it was last corrected with.
    # How the last result was made, as in a decisions file, if in one step from the original.
    order: dict[str, Any] | None = None

    @classmethod
    def of(cls, photo: Path) -> History:
        path = records.record_path(photo, KIND)
        record = records.load(path) or {"changes": []}
        with suppress(KeyError, TypeError):
            changes = [Change(**change) for change in record["changes"]]
            # A record that came with someone else's folder must not reach outside it.
            if all(Path(c.file).name == c.file and isinstance(c.copy, int | None) for c in changes):
                return cls(photo, changes, record.get("shot"), record.get("order"))
        raise records.damaged(path)

    def save(self, like: os.stat_result) -> None:
        path = records.record_path(self.photo, KIND)
        if not self.changes:
            path.unlink(missing_ok=True)
            return
        changes = [asdict(change) for change in self.changes]
        records.save(
            path, like, photo=self.photo.name, changes=changes, shot=self.shot, order=self.order
        )

    @property
    def latest(self) -> dict[str, Change]:
        return {change.file: change for change in self.changes}

    def backup_of(self, original: str | None, result: str) -> Path | None:
        """Where the file lies that the photo's present content, `result`, was made from."""
        change = self.latest.get(self.photo.name)
        is_kept = change and change.original == original and result in change.results
        return change.backup(self.photo.parent) if change and is_kept else None

    def was_levelled(self, sha256: str) -> bool:
        return any(sha256 in change.levelled for change in self.changes)


def recorded_in(folder: Path) -> Iterator[tuple[Path, str | None]]:
    """Each photo that has an original there, and its shot."""
    kept = folder / STORE / KIND
    for path in sorted(kept.iterdir()) if files.exists(kept) else ():
        if path.suffix == ".json":
            name, shot = path.stem, None
            # Undoing that photo reports what is wrong with its record.
            with suppress(PhotoError, OSError, KeyError, TypeError):
                record = records.load(path) or {}
                name, shot = Path(record["photo"]).name, record.get("shot")
            yield folder / name, shot
