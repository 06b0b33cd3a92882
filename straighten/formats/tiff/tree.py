"""A TIFF file as a tree of directories, which can be written out with no dead space in it."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from straighten.errors import PhotoError
from straighten.formats.boxes import Bytes
from straighten.formats.metadata.exif import EXIF_IFD, LONG, LONG8, SHORT

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
SUBFILE_TYPE, WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 254, 256, 257, 258, 259, 262
STRIPS, TILES, SUB_IFDS, JPEG_THUMBNAIL, MAKER_NOTE = 273, 324, 330, 513, 0x927C

# Tags that give the offsets of stored data, and those that give its lengths.
_LENGTHS = {STRIPS: 279, TILES: 325, JPEG_THUMBNAIL: 514}
_FREE_SPACE = (288, 289)
_POINTERS = (SUB_IFDS, 400, EXIF_IFD, 0x8825, 0xA005)
_IFD_KINDS = (13, 18)
_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1)) | {16: 8, 17: 8, 18: 8, 129: 1}
_UNSIGNED = {1: "B", 3: "H", 4: "I", 8: "H", 9: "I", 13: "I", 16: "Q", 18: "Q"}
_MAX_DEPTH = 4
_MOST_TAGS = 200
_LOST_ZEROS = 32


class Tag(NamedTuple):
    kind: int
    raw: Bytes


@dataclass(eq=False)
class Directory:
    order: str
    offset: int = 0  # In the file that it was read from.
    tags: dict[int, Tag] = field(default_factory=dict)
    children: dict[int, list[Directory]] = field(default_factory=dict)
    stored: dict[int, Sequence[Bytes]] = field(default_factory=dict)  # Strips, tiles or a JPEG.
    stored_offset: int = 0  # Where the first of those lay.
    note_offset: int = 0  # Where its MakerNote lay.

    @property
    def size(self) -> tuple[int, int]:
        return self.number(WIDTH), self.number(HEIGHT)

    def raw(self, code: int) -> bytes:
        return bytes(self.tags[code].raw) if code in self.tags else b""

    def numbers(self, code: int) -> tuple[int, ...]:
        kind, raw = self.tags.get(code, (0, b""))
        if kind not in _UNSIGNED:
            return ()
        return struct.unpack(f"{self.order}{len(raw) // _SIZES[kind]}{_UNSIGNED[kind]}", raw)

    def number(self, code: int, default: int = 0) -> int:
        return (self.numbers(code) or (default,))[0]

    def ratio(self, code: int) -> float:
        """Zero if the tag is absent or no fraction."""
        if len(raw := self.raw(code)) != 8:
            return 0
        above, below = struct.unpack(f"{self.order}II", raw)
        return float(above / below) if below else 0

    def set_numbers(self, code: int, values: Sequence[int], kind: int = SHORT) -> None:
        raw = struct.pack(f"{self.order}{len(values)}{_UNSIGNED[kind]}", *values)
        self.tags[code] = Tag(kind, raw)

    def walk(self) -> Iterator[Directory]:
        yield self
        for children in self.children.values():
            for child in children:
                yield from child.walk()


class _Layout:
    def __init__(self, signature: bytes) -> None:
        self.signature = signature
        self.order = "<" if signature[:2] == b"II" else ">"
        self.is_big = b"+" in signature
        count, word = "QQ" if self.is_big else "HI"
        self.count = struct.Struct(self.order + count)
        self.word = struct.Struct(self.order + word)
        self.entry = struct.Struct(f"{self.order}HH{word}{self.word.size}s")


class Tree(_Layout):
    """Tags that cannot be read are left out, so that they do not stop a picture that displays."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data[:4])
        self._data = memoryview(data)
        # Values that are shared stay one object, and are written once.
        self._spans: dict[tuple[int, int], memoryview] = {}
        self._allowance = 16 * len(data)
        self.chain = self._read_chain(self._word_at(self.word.size), 0)

    @property
    def unclaimed(self) -> int:
        """About how many of the file's bytes nothing known points to."""
        return len(self._data) - sum(map(len, self._spans.values()))

    def to_bytes(self, chain: Sequence[Directory]) -> bytes:
        notes = {d.note_offset: d for top in chain for d in top.walk() if MAKER_NOTE in d.tags}
        starts = sorted({start for start, _ in self._spans} | {len(self._data)})
        pinned: dict[int, Bytes] = {}
        end = 2 * self.word.size
        for start in sorted(notes):
            if start >= end:
                # A MakerNote may use the bytes behind it, up to whatever is known to come next.
                note = notes[start].raw(MAKER_NOTE)
                end = next(following for following in starts if following >= start + len(note))
                pinned[start] = note + self._data[start + len(note) : end]
        try:
            return _Writer(self.signature, pinned).file(chain)
        except struct.error as error:
            raise PhotoError("the result would be above the 4 GB that a TIFF can hold") from error

    def _word_at(self, offset: int) -> int:
        raw = self._data[offset : offset + self.word.size]
        return int.from_bytes(raw, "little" if self.order == "<" else "big")

    def _spend(self, length: int) -> None:
        self._allowance -= length
        if self._allowance < 0:
            raise PhotoError("the TIFF is damaged: its parts overlap")

    def _span(self, start: int, length: int) -> memoryview:
        if (start, length) not in self._spans:
            self._spans[start, length] = self._data[start : start + length]
            self._spend(len(self._spans[start, length]))
        self._spend(8)
        return self._spans[start, length]

    def _read_chain(self, offset: int, depth: int) -> list[Directory]:
        found: dict[int, Directory] = {}
        while 8 <= offset <= len(self._data) - self.count.size and offset not in found:
            length = self.count.unpack_from(self._data, offset)[0] * self.entry.size
            first = offset + self.count.size
            if not length or first + length > len(self._data):
                break
            self._span(offset, self.count.size + length)
            self._spend(length)
            found[offset] = self._read(offset, self._data[first : first + length], depth)
            offset = self._word_at(first + length)
        # The outermost chain is the last to finish.
        self.is_cut_short = offset >= 8 and offset not in found and self._is_lost(offset)
        return list(found.values())

    def _is_lost(self, offset: int) -> bool:
        """Whether a directory lay here, in a part that is now missing or zeros."""
        rest = self._data[offset : offset + _LOST_ZEROS]
        if len(rest) < self.count.size:
            return True
        # Some writers end the chain with an empty directory, or with a pointer into other data.
        count = self.count.unpack_from(rest)[0]
        return count < _MOST_TAGS if count else len(rest) == _LOST_ZEROS and not any(rest)

    def _read(self, offset: int, entries: memoryview, depth: int) -> Directory:
        directory = Directory(self.order, offset)
        for code, kind, count, value in self.entry.iter_unpack(entries):
            if kind not in _SIZES or code in directory.tags or code in _FREE_SPACE:
                continue
            length, (start,) = count * _SIZES[kind], self.word.unpack(value)
            if length <= len(value):
                directory.tags[code] = Tag(kind, value[:length])
            elif 8 <= start <= len(self._data) - length:
                directory.tags[code] = Tag(kind, self._span(start, length))
                if code == MAKER_NOTE:
                    directory.note_offset = start
        for code, tag in list(directory.tags.items()):
            if code in _LENGTHS:
                places = zip(
                    directory.numbers(code), directory.numbers(_LENGTHS[code]), strict=False
                )
                if pieces := [self._span(*place) for place in places]:
                    directory.stored[code] = pieces
                    directory.stored_offset = directory.number(code)
                    del directory.tags[code], directory.tags[_LENGTHS[code]]
            elif code in _POINTERS or tag.kind in _IFD_KINDS:
                starts = directory.numbers(code) if depth < _MAX_DEPTH else ()
                # Only pictures are chained; what follows an EXIF directory is often junk.
                chains = (self._read_chain(start, depth + 1) for start in starts)
                kept = slice(None if code == SUB_IFDS else 1)
                children = {child.offset: child for chain in chains for child in chain[kept]}
                del directory.tags[code]
                if children:
                    directory.children[code] = list(children.values())
        return directory


def exif_block(directory: Directory) -> bytes:
    return _Writer(SIGNATURES[directory.order == ">"], {}).file([directory])


class _Writer(_Layout):
    """MakerNotes hold offsets that no general reader knows of, so `pinned` bytes do not move."""

    def __init__(self, signature: bytes, pinned: dict[int, Bytes]) -> None:
        super().__init__(signature)
        self._pinned = pinned
        self._ahead = sorted(pinned, reverse=True)
        self._header = bytearray(signature + struct.pack(f"{self.order}HH", 8, 0) * self.is_big)
        self._header += bytes(self.word.size)
        self._pieces: list[Bytes | bytearray] = [self._header]
        self._length = len(self._header)
        self._placed: dict[int, int] = {}

    def file(self, chain: Sequence[Directory]) -> bytes:
        before = self._header
        for directory in chain:
            table = self._table(directory)
            before[-self.word.size :] = self.word.pack(self._place(table))
            before = table
        while self._ahead:
            self._pass_pin()
        return b"".join(self._pieces)

    def _append(self, piece: Bytes | bytearray, offset: int) -> None:
        self._pieces += [bytes(offset - self._length), piece]
        self._length = offset + len(piece)

    def _pass_pin(self) -> None:
        offset = self._ahead.pop()
        self._append(self._pinned[offset], offset)

    def _place(self, piece: Bytes | bytearray, alignment: int = 2) -> int:
        if id(piece) not in self._placed:
            while self._ahead and self._length + len(piece) + alignment > self._ahead[-1]:
                self._pass_pin()
            self._placed[id(piece)] = offset = self._length + self._length % alignment
            self._append(piece, offset)
        return self._placed[id(piece)]

    def _table(self, directory: Directory) -> bytearray:
        """Store all that a directory points to, and return its entries."""
        written = Directory(self.order, tags=dict(directory.tags))
        wide = LONG8 if self.is_big else LONG
        for code, pieces in directory.stored.items():
            written.set_numbers(code, [self._place(p, 1) if p else 0 for p in pieces], wide)
            written.set_numbers(_LENGTHS[code], [len(piece) for piece in pieces], wide)
        for code, children in directory.children.items():
            offsets = [self._place(self._table(child)) for child in children]
            known = wide if code in _POINTERS else _IFD_KINDS[self.is_big]
            written.set_numbers(code, offsets, known)
        table = bytearray(self.count.pack(len(written.tags)))
        for code, (kind, raw) in sorted(written.tags.items()):
            if len(raw) <= self.word.size:
                value = bytes(raw)
            elif code == MAKER_NOTE and directory.note_offset in self._pinned:
                value = self.word.pack(directory.note_offset)
            else:
                value = self.word.pack(self._place(raw))
            table += self.entry.pack(code, kind, len(raw) // _SIZES[kind], value)
        return table + bytes(self.word.size)
