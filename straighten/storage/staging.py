"""Make a shot's new files out of sight, and move them into place together or not at all."""

import itertools
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from straighten.storage import attributes, files, locks


@dataclass(frozen=True)
class Staged:
    """A finished file in a scratch folder, on the disk of the place where it is to go."""

    path: Path
    sha256: str


Move = tuple[Staged | None, Path]  # With None, the file at the path is removed.


class Stage(ExitStack):
    """What is not moved into place is gone when the `with` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self._scratch: dict[Path, Path] = {}
        self._numbers = itertools.count()
        self._opening = threading.Lock()

    def _spare_name(self, folder: Path) -> Path:
        with self._opening:
            if folder not in self._scratch:
                self._scratch[folder] = self.enter_context(locks.scratch_folder(folder))
            return self._scratch[folder] / str(next(self._numbers))

    def add(
        self,
        folder: Path,
        content: files.Content | Callable[[Path], None],
        like: Path,
        mtime_ns: int | None,
    ) -> Staged:
        """`content` may be a function that fills the file. It gets the attributes of `like`."""
        path = self._spare_name(folder)
        content(path) if callable(content) else files.pour(content, path)
        files.sync(path)
        sha256 = files.digest(content if isinstance(content, bytes) else path)
        attributes.inherit(path, like, mtime_ns)
        return Staged(path, sha256)

    def move(self, moves: Sequence[Move]) -> None:
        """If one fails, as Windows makes it for a file that is open, the others are taken back."""
        # The largest goes last, and so needs no spare copy.
        moves = sorted(moves, key=lambda move: move[0].path.stat().st_size if move[0] else 0)
        spares = {
            target: self.add(target.parent, target, target, target.stat().st_mtime_ns)
            for _, target in moves[:-1]
            if files.exists(target)
        }
        with locks.moving, ExitStack() as taking_back:
            for new, target in moves:
                _put(new, target)
                taking_back.callback(_put, spares.get(target), target)
            taking_back.pop_all()
        for folder in {target.parent for _, target in moves}:
            files.sync_folder(folder)


def _put(new: Staged | None, target: Path) -> None:
    new.path.replace(target) if new else target.unlink(missing_ok=True)
