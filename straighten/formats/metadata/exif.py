"""Edit a TIFF structure, be it an EXIF block or a whole file, without moving any byte of it.

MakerNotes hold offsets that no general reader knows of, so rewriting a block breaks them. Here a
small value is overwritten where it stands, and anything else is appended and pointed to.
"""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from straighten.errors import PhotoError

# A directory's place in the chain, then the pointer tags that lead on from it: (0, EXIF_IFD).
Ifd = tuple[int, ...]

BYTE, SHORT, LONG, RATIONAL, UNDEFINED, LONG8 = 1, 3, 4, 5, 7, 16
EXIF_IFD = 0x8769
ORIENTATION = 0x0112
EMPTY = b"MM\0*\0\0\0\x08\0\0\0\0\0\0"

_INTEGERS = {1: "B", 3: "H", 4: "I", 6: "b", 7: "B", 8: "h", 9: "i", 13: "I", 16: "Q", 18: "Q"}
_CODES = {**_INTEGERS, 2: "c", 5: "II", 10: "ii", 11: "f", 12: "d", 17: "q"}


class BadTags(PhotoError):
    """The structure cannot be read, or cannot take an edit."""


class Entry(NamedTuple):
    tag: int
    kind: int
    length: int  # In values, not in bytes.
    field: bytes  # The value if it fits, or else its offset.


class Directory(NamedTuple):
    offset: int
    entries: list[Entry]
    next: int


class TagEditor:
    """Classic TIFF and BigTIFF, in either byte order. `data` is the structure as edited so far."""

    def __init__(self, data: bytes = EMPTY) -> None:
        if data[:4] not in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"):
            raise BadTags("the tags have no TIFF header")
        self.data = bytearray(data)
        self.order = "<" if data[:2] == b"II" else ">"
        self.is_big = b"+" in data[:4]
        count, word = "QQ" if self.is_big else "HI"
        self._count = struct.Struct(self.order + count)
        self._word = struct.Struct(self.order + word)
        self._entry = struct.Struct(f"{self.order}HH{word}{self._word.size}s")
        self._chain: list[int] = []
        self._free = range(0)
        if len(data) < 2 * self._word.size:
            raise BadTags("the tags are cut short")
        seen = set()
        directory = self._read(self._word.unpack_from(data, self._word.size)[0])
        while directory and directory.offset not in seen:
            seen.add(directory.offset)
            self._chain.append(directory.offset)
            directory = self._read(directory.next)
        if not self._chain:
            raise BadTags("the tags have no directory")

    def entry(self, ifd: Ifd, tag: int) -> Entry | None:
        directory = self._directory(ifd)
        return next((e for e in directory.entries if e.tag == tag), None) if directory else None

    def span(self, ifd: Ifd, tag: int) -> slice | None:
        """Where in `data` a value lies that is too long for its entry."""
        if not (entry := self.entry(ifd, tag)) or _size(entry) <= self._word.size:
            return None
        (start,) = self._word.unpack(entry.field)
        return slice(start, end) if (end := start + _size(entry)) <= len(self.data) else None

    def raw(self, ifd: Ifd, tag: int) -> bytes:
        """A value's bytes; none if it is absent or unreadable."""
        entry = self.entry(ifd, tag)
        if entry and _size(entry) <= self._word.size:
            return entry.field[: _size(entry)]
        return bytes(self.data[span]) if (span := self.span(ifd, tag)) else b""

    def numbers(self, ifd: Ifd, tag: int) -> tuple[int, ...]:
        """A value's whole numbers; none if it is absent or of another type."""
        entry, raw = self.entry(ifd, tag), self.raw(ifd, tag)
        if not entry or not raw or entry.kind not in _INTEGERS:
            return ()
        return struct.unpack(f"{self.order}{entry.length}{_INTEGERS[entry.kind]}", raw)

    def number(self, ifd: Ifd, tag: int, default: int = 0) -> int:
        return (self.numbers(ifd, tag) or (default,))[0]

    def set_numbers(self, ifd: Ifd, tag: int, values: Sequence[int], kind: int = SHORT) -> None:
        """`kind` is widened if the values need it."""
        if kind == SHORT and max(values) > 0xFFFF:
            kind = LONG
        if max(values) > 0xFFFFFFFF:
            kind = LONG8
        raw = struct.pack(f"{self.order}{len(values)}{_INTEGERS[kind]}", *values)
        self.set_raw(ifd, tag, raw, kind)

    def set_raw(self, ifd: Ifd, tag: int, raw: bytes, kind: int = UNDEFINED) -> None:
        """Change or add a tag. A missing sub-directory is made."""
        width = self._word.size
        field = raw.ljust(width, b"\0") if len(raw) <= width else self._word.pack(self.append(raw))
        new = Entry(tag, kind, len(raw) // struct.calcsize("<" + _CODES[kind]), field)
        _, entries, following = directory = self._directory(ifd) or Directory(0, [], 0)
        if any(entry.tag == tag for entry in entries):
            for index, entry in enumerate(entries):
                if entry.tag == tag:
                    self._entry.pack_into(self.data, self._slot(directory.offset, index), *new)
            return
        # Not sorted afresh: readers give up on a directory that opens with zero-filled entries.
        place = next((i for i, e in enumerate(entries) if e.tag > tag or not e.tag), len(entries))
        entries.insert(place, new)
        self._repoint(ifd, self.append(self._packed(entries, following)))

    def remove(self, ifd: Ifd, tag: int) -> None:
        if (directory := self._directory(ifd)) and self.entry(ifd, tag):
            packed = self._packed([e for e in directory.entries if e.tag != tag], directory.next)
            self.data[directory.offset : directory.offset + len(packed)] = packed

    def append(self, value: bytes) -> int:
        """Store bytes at an even offset, in released space if they fit, and return the offset."""
        if len(value) <= len(self._free) and value:
            offset = self._free.start
            self.data[offset : offset + len(value)] = value
            self._free = self._free[len(value) + len(value) % 2 :]
            return offset
        self.data += bytes(len(self.data) % 2)
        if not self.is_big and len(self.data) + len(value) > 0xFFFFFFFF:
            raise BadTags("the result would be above the 4 GB that a TIFF can hold")
        self.data += value
        return len(self.data) - len(value)

    def release(self, offset: int, length: int) -> None:
        """Zero bytes that nothing will point to any more, and let `append` reuse them."""
        if offset < 2 * self._word.size or length <= 0 or offset + length > len(self.data):
            return
        self.data[offset : offset + length] = bytes(length)
        if offset + length == len(self.data):
            del self.data[offset:]
        else:
            freed = range(offset + offset % 2, offset + length)
            self._free = max(self._free, freed, key=len)

    def _slot(self, offset: int, index: int) -> int:
        return offset + self._count.size + index * self._entry.size

    def _read(self, offset: int) -> Directory | None:
        """Of a directory that is cut short, the entries that are whole."""
        first = self._slot(offset, 0)
        if offset < 2 * self._word.size or first > len(self.data):
            return None
        (stated,) = self._count.unpack_from(self.data, offset)
        count = min(stated, (len(self.data) - first) // self._entry.size, 0xFFFE)
        end = self._slot(offset, count)
        entries = [Entry(*fields) for fields in self._entry.iter_unpack(self.data[first:end])]
        is_whole = count == stated and end + self._word.size <= len(self.data)
        following = self._word.unpack_from(self.data, end)[0] if is_whole else 0
        return Directory(offset, entries, following)

    def _directory(self, ifd: Ifd) -> Directory | None:
        if len(ifd) > 1:
            return self._read(self.number(ifd[:-1], ifd[-1]))
        return self._read(self._chain[ifd[0]]) if ifd[0] < len(self._chain) else None

    def _packed(self, entries: list[Entry], following: int) -> bytes:
        body = b"".join(self._entry.pack(*entry) for entry in entries)
        return self._count.pack(len(entries)) + body + self._word.pack(following)

    def _repoint(self, ifd: Ifd, offset: int) -> None:
        if len(ifd) > 1:
            self.set_numbers(ifd[:-1], ifd[-1], [offset], LONG8 if self.is_big else LONG)
            return
        pointer = self._word.size
        if ifd[0]:
            if not (before := self._directory((ifd[0] - 1,))):
                raise BadTags("the chain of directories is broken")
            pointer = self._slot(before.offset, len(before.entries))
        self.data[pointer : pointer + self._word.size] = self._word.pack(offset)
        self._chain[ifd[0] : ifd[0] + 1] = [offset]


def _size(entry: Entry) -> int:
    return entry.length * struct.calcsize("<" + _CODES.get(entry.kind, ""))
