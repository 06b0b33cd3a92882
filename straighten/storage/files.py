"""Write files so that a crash at any moment leaves each one whole, old or new."""

import errno
import hashlib
import os
import shutil
import stat
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from straighten.errors import PhotoError

# A path stands for a file too large to hold in memory.
Content = bytes | Path
LARGEST_FILE = 4 << 30

# Held while anything is being written. Taking it waits for that, and stops what would follow.
writing = threading.RLock()
_scratch_folders: set[Path] = set()
_WRITE_FLAGS = os.O_WRONLY | getattr(os, "O_BINARY", 0) | getattr(os, "O_NOFOLLOW", 0)


def digest(content: Content) -> str:
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class Source:
    """A file as it was when it was read. Its path has no symbolic links in it."""

    path: Path
    content: Content
    status: os.stat_result
    sha256: str

    @classmethod
    def read(cls, path: Path, stays_on_disk: Callable[[bytes], bool] = lambda _: False) -> Source:
        """`stays_on_disk` is asked with the file's first bytes."""
        real = Path(os.path.realpath(path))
        status = real.stat()
        if not stat.S_ISREG(status.st_mode):
            raise PhotoError("not a regular file")
        content: Content = real
        with real.open("rb", buffering=0) as file:
            if not stays_on_disk(file.read(64)):
                if status.st_size > LARGEST_FILE:
                    raise PhotoError(f"the file is above the limit of {LARGEST_FILE >> 30} GiB")
                file.seek(0)
                content = file.readall()
        return cls(real, content, status, digest(content))

    def is_unchanged(self) -> bool:
        return _identity(self.path.stat()) == _identity(self.status)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other threads, and other processes that write in this folder, waiting."""
    with writing, ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def check_writable(path: Path) -> None:
    """Replacing a file needs only its folder to be writable, but read-only means hands off."""
    if path.exists() and not os.access(path, os.W_OK):
        raise PhotoError("the file is read-only")


def make_folders(folder: Path) -> None:
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync(folder.parent)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=".straighten-", dir=parent) as name:
        _scratch_folders.add(Path(name))
        try:
            yield Path(name)
        finally:
            _scratch_folders.remove(Path(name))


def abandon_work() -> None:
    """Before a sudden exit: let a write finish, start no other, and drop what is half made."""
    writing.acquire(timeout=0.7)
    for folder in _scratch_folders.copy():
        shutil.rmtree(folder, ignore_errors=True)


def _sync(folder: Path) -> None:
    # Windows and some network file systems cannot flush a folder.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _pour(content: Content, file: BinaryIO) -> None:
    if isinstance(content, bytes):
        file.write(content)
    else:
        with content.open("rb") as source:
            shutil.copyfileobj(source, file)
    file.truncate()
    file.flush()
    os.fsync(file.fileno())


def _copy_attributes(model: Path, target: Path) -> None:
    """Owner, permissions and extended attributes, as far as the file system has them."""
    status = model.stat()
    if sys.platform != "win32":
        for owner in (status.st_uid, -1):
            with suppress(OSError):
                os.chown(target, owner, status.st_gid)
                break
    with suppress(OSError):
        shutil.copystat(model, target)


def _spare(target: Path, suffix: str) -> Path:
    """The same name each time, so that the next run clears what a killed one left."""
    return target.with_name(f".straighten-{digest(os.fsencode(target.name))[:16]}.{suffix}")


def _date(path: Path, mtime_ns: int | None) -> None:
    # Only its owner may date a file.
    with suppress(PermissionError):
        os.utime(path) if mtime_ns is None else os.utime(path, ns=(mtime_ns, mtime_ns))


def write(
    target: Path, content: Content, *, like: Path | None = None, mtime_ns: int | None = None
) -> None:
    """Put a new file at `target` in one step, with the attributes of `like`."""
    temporary = _spare(target, "tmp")
    temporary.unlink(missing_ok=True)
    # Private until it has its model's permissions.
    flags = _WRITE_FLAGS | os.O_CREAT | os.O_EXCL
    try:
        with os.fdopen(os.open(temporary, flags, 0o600 if like else 0o666), "wb") as file:
            _pour(content, file)
        if like:
            _copy_attributes(like, temporary)
        _date(temporary, mtime_ns)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    _sync(target.parent)


def replace(target: Path, content: Content, mtime_ns: int | None) -> None:
    """Give an existing file new content, keeping its attributes and its hard links."""
    target = target.resolve()
    shared = _spare(target, "link")
    if target.stat().st_nlink == 1 and not shared.exists():
        write(target, content, like=target, mtime_ns=mtime_ns)
        return
    # Other names share the old file, so it must itself be overwritten. Meanwhile this name holds
    # a whole copy, and after a crash the spare link lets the next run or an undo finish the job.
    size = len(content) if isinstance(content, bytes) else content.stat().st_size
    if shutil.disk_usage(target.parent).free < 3 * size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if not shared.exists():
        shared.hardlink_to(target)
    with os.fdopen(os.open(shared, _WRITE_FLAGS), "wb") as file:
        write(target, content, like=shared, mtime_ns=mtime_ns)
        _pour(content, file)
    _date(shared, mtime_ns)
    shared.replace(target)
    _sync(target.parent)
