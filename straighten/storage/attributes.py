"""A file's owner, permissions, extended attributes and dates."""

import os
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

# COPYFILE_ACL and COPYFILE_XATTR of copyfile(3). Its COPYFILE_STAT would also copy Finder's lock.
_MACOS_ACL_AND_XATTR = 1 | 4


def folder_mode(like: int) -> int:
    """On Windows, mode 0o700 would replace the permissions that a folder inherits."""
    return 0o777 if sys.platform == "win32" else stat.S_IMODE(like) & 0o777 | 0o700


def restrict(target: Path, like: os.stat_result) -> None:
    """Open to those who may read the file `like`, and to no one else."""
    if sys.platform == "win32":  # Its one permission bit would stop the file from being replaced.
        return
    for owner in (like.st_uid, -1):
        with suppress(OSError):
            os.chown(target, owner, like.st_gid)
            break
    mode = stat.S_IMODE(like.st_mode) & 0o777
    if target.stat().st_gid != like.st_gid:
        mode &= 0o707 | (mode & 0o7) << 3
    # Memory cards and some shares have no permissions.
    with suppress(OSError):
        target.chmod(mode)


def restrict_to_all(target: Path, models: Iterable[Path]) -> None:
    """Open only to those who may read every one of `models`, and reach it."""
    mode, group = 0o644, target.stat().st_gid
    for model in models:
        with suppress(OSError):
            for status in (model.stat(), model.parent.stat()):
                others = status.st_mode & 0o4
                mode &= (
                    0o600
                    | others
                    | (status.st_mode & 0o40 if status.st_gid == group else others << 3)
                )
    with suppress(OSError):
        target.chmod(mode)


def inherit(target: Path, model: Path, mtime_ns: int | None) -> None:
    """All that the file system holds about `model`. With no `mtime_ns`, the file's date is now."""
    status = model.stat()
    if sys.platform == "darwin":
        import ctypes

        ctypes.CDLL(None).copyfile(bytes(model), bytes(target), None, _MACOS_ACL_AND_XATTR)
        # A file that is dated before its creation takes that date as its creation too.
        date(target, round(status.st_birthtime * 1e9))
    elif sys.platform == "linux":
        with suppress(OSError):
            shutil.copystat(model, target)
    restrict(target, status)
    date(target, mtime_ns)


def date(path: Path, mtime_ns: int | None) -> None:
    # Only its owner may date a file.
    with suppress(PermissionError):
        os.utime(path) if mtime_ns is None else os.utime(path, ns=(mtime_ns, mtime_ns))
