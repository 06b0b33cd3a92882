"""Read a file, and write one so that a crash at any moment leaves it whole, old or new."""

import hashlib
import os
import shutil
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from straighten.errors import PhotoError
from straighten.reasons import Reason
from straighten.storage import attributes

# A path stands for a file that stays on the disk.
Content = bytes | Path
LARGEST_FILE = 4 << 30
_HEAD_BYTES = 64
_LONGEST_NAME = 255


def digest(content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def exists(path: Path) -> bool:
    """`Path.exists` says no on any error, so a file that cannot be read would look deleted."""
    try:
        path.lstat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def digest_at(path: Path) -> str | None:
    """None if nothing has this name. A folder, a pipe or a dead link matches no content."""
    if not exists(path):
        return None
    return digest(path) if stat.S_ISREG(path.lstat().st_mode) else ""


def real(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except OSError:
        # On Windows it raises where a driver cannot give a final name, as for some long paths.
        if path.parent == path:
            raise
        return real(path.parent) / path.name


def beside(path: Path) -> Path:
    """The name itself in its real folder: for a link, not the far end."""
    return real(path.parent) / path.name


def fitting_name(stem: str, rest: str) -> str:
    """With the stem cut to what file systems allow."""
    while len(os.fsencode(stem + rest)) > _LONGEST_NAME and stem:
        stem = stem[:-1]
    return stem + rest


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True, slots=True)
class Source:
    """A file as it was when it was read. Its path has no symbolic links in it."""

    path: Path
    content: Content
    status: os.stat_result
    sha256: str

    @classmethod
    def read(cls, path: Path, stays_on_disk: Callable[[bytes], bool] = lambda _: False) -> Source:
        """`stays_on_disk` is asked with the file's first bytes."""
        path = real(path)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError("not a regular file", Reason.NOT_AN_IMAGE)
        content: Content = path
        with path.open("rb", buffering=0) as file:
            if not stays_on_disk(file.read(_HEAD_BYTES)):
                if status.st_size > LARGEST_FILE:
                    sentence = f"the file is above the limit of {LARGEST_FILE >> 30} GiB"
                    raise PhotoError(sentence, Reason.TOO_LARGE)
                file.seek(0)
                content = file.readall()
        return cls(path, content, status, digest(content))

    def on_disk(self) -> Source:
        return replace(self, content=self.path)

    def is_unchanged(self) -> bool:
        """Replacing one name of a hard-linked file moves the others' change time, and no more."""
        if not exists(self.path):
            return False
        is_untouched = _identity(self.path.stat()) == _identity(self.status)
        return is_untouched or digest_at(self.path) == self.sha256


def check_writable(path: Path) -> None:
    """Replacing a file needs only its folder to be writable, but read-only means hands off."""
    if exists(path) and not os.access(path, os.W_OK):
        raise PhotoError("the file is read-only", Reason.PROTECTED)


def make_folders(folder: Path, like: Path) -> None:
    """New ones are no more open than the folder `like`."""
    if not exists(folder):
        make_folders(folder.parent, like)
        folder.mkdir(attributes.folder_mode(like.stat().st_mode), exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    # Windows and some network file systems cannot flush a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def pour(content: Content, target: Path) -> None:
    target.write_bytes(content) if isinstance(content, bytes) else shutil.copyfile(content, target)


def write(target: Path, content: Content, dress: Callable[[Path], None]) -> None:
    """Put a new file at `target` in one step. It is private until `dress` gives it attributes."""
    # The same name each time, so that the next run clears what a killed one left.
    temporary = target.with_name(f".straighten-{digest(os.fsencode(target.name))[:16]}.tmp")
    temporary.unlink(missing_ok=True)
    try:
        temporary.touch(0o600, exist_ok=False)
        pour(content, temporary)
        sync(temporary)
        dress(temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    sync_folder(target.parent)
