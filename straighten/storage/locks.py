"""Take turns with other threads and processes, and own a folder for unfinished files."""

import os
import re
import secrets
import shutil
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from straighten.storage import attributes, files

_LOCK = ".straighten-lock"
_SCRATCH = ".straighten-work-"
_POLL_SECONDS = 0.005

_writing = threading.RLock()
# Held for the moment in which files change places, which a sudden exit waits for.
moving = threading.Lock()
_scratch_folders: set[Path] = set()


@contextmanager
def _held(folder: Path, *, wait: bool = True) -> Iterator[None]:
    from filelock import FileLock

    path = folder / _LOCK
    # Whoever may write in the folder must be able to take its lock, which is empty.
    mode = folder.stat().st_mode & 0o666 | 0o600
    with FileLock(path, mode=mode, thread_local=False, blocking=wait, poll_interval=_POLL_SECONDS):
        try:
            yield
        finally:
            # A waiter notices that the file is gone. On Windows, the release removes it.
            with suppress(OSError):
                path.unlink()


@contextmanager
def locked(folders: Iterable[Path]) -> Iterator[None]:
    """Keep other threads, and other processes that write in these folders, waiting."""
    with _writing, ExitStack() as stack:
        for folder in sorted({files.real(folder) for folder in folders}):
            stack.enter_context(_held(folder))
        yield


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Private, and locked while it is in use, which tells it from one that a crash left."""
    folder = parent / f"{_SCRATCH}{secrets.token_hex(8)}"
    with ExitStack() as stack:
        with locked([parent]), moving:
            folder.mkdir(attributes.folder_mode(0o700))
            _scratch_folders.add(folder)
            stack.callback(_scratch_folders.discard, folder)
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(_held(folder))
        yield folder


def sweep(parent: Path) -> None:
    """Remove the unfinished files of runs that were killed."""
    with suppress(OSError):
        names = [each.name for each in parent.iterdir() if each.name.startswith(_SCRATCH)]
        for name in filter(re.compile(rf"{_SCRATCH}[0-9a-f]{{16}}").fullmatch, names):
            with suppress(OSError), locked([parent]):
                with _held(parent / name, wait=False):
                    pass
                shutil.rmtree(parent / name)


def abandon_work() -> None:
    """Before a sudden exit: let a move finish, start no other, and drop what is half made."""
    moving.acquire(timeout=2)
    in_temporary = Path(tempfile.gettempdir()).glob(f"straighten-{os.getpid()}-*")
    for folder in (*_scratch_folders.copy(), *in_temporary):
        shutil.rmtree(folder, ignore_errors=True)
