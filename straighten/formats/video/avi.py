"""The recording date in an AVI file's header, which FFmpeg reads but does not write."""

import re
from pathlib import Path

_HEADER_BYTES = 1 << 17


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
    return head[: 20 + int.from_bytes(head[16:20], "little")]


def copy_date(source: Path, target: Path) -> None:
    """Into the padding that FFmpeg leaves in the header, so that nothing moves."""
    old = _header(source)
    if not (date := re.search(rb"IDIT(.)\0\0\0", old, re.DOTALL)):
        return
    chunk = old[date.start() : date.end() + date[1][0]] + bytes(date[1][0] % 2)
    *_, padding = re.finditer(rb"JUNK(..\0\0)", _header(target), re.DOTALL)
    if (left := int.from_bytes(padding[1], "little") - len(chunk)) >= 0:
        with target.open("r+b") as file:
            file.seek(padding.start())
            file.write(chunk + b"JUNK" + left.to_bytes(4, "little") + bytes(left))
