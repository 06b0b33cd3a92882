"""A HEIF file as a set of items: pictures, their tiles, and metadata. No item is decoded here."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from straighten.errors import PhotoError
from straighten.formats.boxes import Box, Bytes, Cursor, box, full_box, read_boxes

_DAMAGED = "the file's table of contents is damaged"
_MAX_ID = 0xFFFF
# Samsung's trailer gives the place of a Motion Photo's video from the start of the file.
_SAMSUNG_VIDEO = b"MotionPhoto_Datampv2"


class Property(NamedTuple):
    kind: bytes
    body: bytes
    essential: bool = False
    # Its place in the file's list, which is kept: tools report properties in that order.
    place: int = _MAX_ID


class Reference(NamedTuple):
    kind: bytes
    source: int
    targets: tuple[int, ...]


@dataclass
class Item:
    kind: bytes
    data: Bytes = b""
    label: bytes = b"\0"  # The name, then for some kinds a content type.
    hidden: bool = False
    inline: bool = False  # Kept in the table of contents, as a grid's layout is.
    properties: list[Property] = field(default_factory=list)

    def find(self, kind: bytes, prefix: bytes = b"") -> bytes | None:
        bodies = (found.body for found in self.properties if found.kind == kind)
        return next((body for body in bodies if body.startswith(prefix)), None)

    def drop(self, *kinds: bytes) -> None:
        self.properties = [kept for kept in self.properties if kept.kind not in kinds]


class Items:
    """Every box and item that is not changed is written back as it was."""

    def __init__(self, data: bytes) -> None:
        self._data = memoryview(data)
        self._top = list(read_boxes(data))
        self._meta = list(read_boxes(_body(self._top, b"meta")[4:]))
        self.items: dict[int, Item] = {}
        self.references: list[Reference] = []
        self.groups: list[Reference] = []
        self._extents: list[tuple[int, int]] = []
        cursor, version = _versioned(_body(self._meta, b"pitm"))
        self.primary = cursor.number(4 if version else 2)
        self._read_names()
        self._read_data()
        self._read_properties()
        self._read_links()
        if self.primary not in self.items:
            raise PhotoError(_DAMAGED)

    @property
    def is_sequence(self) -> bool:
        return any(found.kind == b"moov" for found in self._top)

    def targets(self, kind: bytes, source: int) -> list[int]:
        links = (link for link in self.references if link[:2] == (kind, source))
        return [target for link in links for target in link.targets]

    def sources(self, kind: bytes, target: int) -> list[int]:
        links = (link for link in self.references if link.kind == kind)
        return [link.source for link in links if target in link.targets]

    def add(self, item: Item) -> int:
        # Groups take their numbers from the same range.
        number = max([*self.items, *(group.source for group in self.groups)]) + 1
        self.items[number] = item
        return number

    def link(self, kind: bytes, source: int, targets: list[int]) -> None:
        if targets:
            self.references.insert(0, Reference(kind, source, tuple(targets)))

    def remove(self, numbers: Iterable[int]) -> None:
        gone = set(numbers)
        self.items = {number: item for number, item in self.items.items() if number not in gone}
        links = (
            link._replace(targets=tuple(n for n in link.targets if n not in gone))
            for link in self.references
            if link.source not in gone
        )
        self.references = [link for link in links if link.targets]

    def alone(self, number: int, without: Iterable[bytes]) -> bytes:
        """A file of one picture and its tiles, less some properties, for a decoder to read."""
        items = {number: replace(self.items[number], hidden=False)}
        items[number].drop(*without)
        links = [link for link in self.references if link.kind == b"dimg"]
        for _ in range(2):  # A derived picture may be made from a grid, which is made of tiles.
            used = [link for link in links if link.source in items]
            inputs = (n for link in used for n in link.targets if n != number)
            items |= {n: replace(self.items[n], hidden=True) for n in inputs}
        # A decoder that sees this brand insists on the gain map.
        brands = box(b"ftyp", bytes(_body(self._top, b"ftyp")).replace(b"tmap", b"mif1"))
        handler = {b"hdlr": box(b"hdlr", _body(self._meta, b"hdlr"))}
        start = len(brands) + len(_meta_box(handler, number, items, used, 0)) + 8
        stored = (item.data for item in items.values() if not item.inline)
        return brands + _meta_box(handler, number, items, used, start) + box(b"mdat", *stored)

    def to_bytes(self) -> bytes:
        others = [found for found in self._top if found.kind not in (b"ftyp", b"meta", b"mdat")]
        brands = box(b"ftyp", _body(self._top, b"ftyp"))
        # The key only has to tell the rebuilt boxes from those that may come twice.
        kept = {
            found.kind + bytes(found.body[:16] if found.kind == b"uuid" else b""): box(
                found.kind, found.body
            )
            for found in self._meta
        }
        contents = (kept, self.primary, self.items, self.references)
        start = len(brands) + len(_meta_box(*contents, 0)) + 8
        stored = [item.data for item in self.items.values() if not item.inline]
        stored += self._unclaimed()
        end = start + sum(map(len, stored))
        parts: list[Bytes] = [brands, _meta_box(*contents, start), box(b"mdat", *stored)]
        moves = []
        for found in others:
            parts.append(self._data[found.start : found.end])
            moves.append((found, end - found.start))
            end += found.end - found.start
        tail = bytearray().join([*parts[3:], self._data[self._top[-1].end :]])
        if (mark := tail.rfind(_SAMSUNG_VIDEO)) >= 0:
            place = slice(mark + len(_SAMSUNG_VIDEO), mark + len(_SAMSUNG_VIDEO) + 4)
            video = int.from_bytes(tail[place])
            for found, distance in moves:
                if found.start <= video < found.end:
                    tail[place] = (video + distance).to_bytes(4)
        return b"".join([*parts[:3], tail])

    def _unclaimed(self) -> list[Bytes]:
        """Stored bytes that belong to no item. Some program may know what they are."""
        pieces: list[Bytes] = []
        for found in self._top:
            if found.kind == b"mdat":
                position = found.end - len(found.body)
                for start, end in sorted([*self._extents, (found.end, found.end)]):
                    if position < start <= found.end:
                        pieces.append(self._data[position:start])
                    position = max(position, end)
        return pieces

    def _item(self, number: int) -> Item:
        if number not in self.items:
            raise PhotoError(_DAMAGED)
        return self.items[number]

    def _read_names(self) -> None:
        cursor, version = _versioned(_body(self._meta, b"iinf"))
        cursor.take(4 if version else 2)
        for entry in read_boxes(cursor.rest()):
            fields, version = _versioned(entry.body)
            number = fields.number(4 if version > 2 else 2)
            if version < 2 or fields.number(2):
                raise PhotoError("the file is encrypted or damaged")
            kind, label = bytes(fields.take(4)), bytes(fields.rest())
            self.items[number] = Item(kind, label=label, hidden=bool(entry.body[3] & 1))

    def _read_data(self) -> None:
        cursor, version = _versioned(_body(self._meta, b"iloc"))
        offset_size, length_size = divmod(cursor.number(1), 16)
        base_size, index_size = divmod(cursor.number(1), 16)
        # Items may share bytes, but not so often that writing each out would flood the memory.
        allowance = 16 * len(self._data)
        for _ in range(cursor.number(4 if version > 1 else 2)):
            item = self._item(cursor.number(4 if version > 1 else 2))
            method = cursor.number(2 if version else 0) & 15
            if cursor.number(2) or method > 1:
                raise PhotoError("part of the picture is stored outside the file")
            item.inline = method == 1
            store = Cursor(_body(self._meta, b"idat") if item.inline else self._data)
            base, pieces = cursor.number(base_size), []
            for _ in range(cursor.number(2)):
                cursor.take(index_size if version else 0)
                store.position = start = base + cursor.number(offset_size)
                length = cursor.number(length_size)
                pieces.append(store.take(length) if length else store.rest())
                allowance -= len(pieces[-1]) + 16
                if allowance < 0:
                    raise PhotoError(_DAMAGED)
                if not item.inline:
                    self._extents.append((start, store.position))
            item.data = pieces[0] if len(pieces) == 1 else b"".join(pieces)

    def _read_properties(self) -> None:
        parts = list(read_boxes(_body(self._meta, b"iprp")))
        known = [(found.kind, bytes(found.body)) for found in read_boxes(_body(parts, b"ipco"))]
        for table in (part.body for part in parts if part.kind == b"ipma"):
            cursor, version = _versioned(table)
            width = 1 + (table[3] & 1)
            for _ in range(cursor.number(4)):
                item = self._item(cursor.number(4 if version else 2))
                for _ in range(cursor.number(1)):
                    essential, index = divmod(cursor.number(width), 1 << 8 * width - 1)
                    if index > len(known):
                        raise PhotoError(_DAMAGED)
                    if index:
                        item.properties.append(Property(*known[index - 1], bool(essential), index))

    def _read_links(self) -> None:
        for parent in self._meta:
            if parent.kind == b"iref":
                cursor, version = _versioned(parent.body)
                width = 4 if version else 2
                for link in read_boxes(cursor.rest()):
                    fields = Cursor(link.body)
                    source = fields.number(width)
                    targets = tuple(fields.number(width) for _ in range(fields.number(2)))
                    if self.items.keys() >= {source, *targets}:
                        self.references.append(Reference(link.kind, source, targets))
            elif parent.kind == b"grpl":
                for group in read_boxes(parent.body):
                    fields, _ = _versioned(group.body)
                    number = fields.number(4)
                    members = tuple(fields.number(4) for _ in range(fields.number(4)))
                    self.groups.append(Reference(group.kind, number, members))


def _body(boxes: list[Box], kind: bytes) -> memoryview:
    for found in boxes:
        if found.kind == kind:
            return found.body
    raise PhotoError("the file is damaged or cut short")


def _versioned(body: Bytes) -> tuple[Cursor, int]:
    cursor = Cursor(body)
    return cursor, cursor.take(4)[0]


def _meta_box(
    kept: dict[bytes, bytes],
    primary: int,
    items: dict[int, Item],
    references: list[Reference],
    start: int,
) -> bytes:
    """The table of contents, for items that are stored in order from the offset `start`."""
    wide = int(max(items) > _MAX_ID)
    width = 2 + 2 * wide
    count = len(items).to_bytes(width)
    names, places, associations = [], [], []
    listed = {(p.place, p.kind, p.body) for item in items.values() for p in item.properties}
    indices = {key: index for index, key in enumerate(sorted(listed), 1)}
    many = int(len(indices) > 127)
    positions = [start, 0]
    version = 2 if wide else int(any(item.inline for item in items.values()))
    for number, item in items.items():
        name = number.to_bytes(width)
        names.append(
            full_box(b"infe", 2 + wide, name, bytes(2), item.kind, item.label, flags=item.hidden)
        )
        extent = positions[item.inline].to_bytes(4) + len(item.data).to_bytes(4)
        places += [name, item.inline.to_bytes(2) if version else b"", bytes(2)]
        places.append(b"\0\1" + extent if item.data else bytes(2))
        positions[item.inline] += len(item.data)
    for number in sorted(number for number, item in items.items() if item.properties):
        codes = (
            (essential << 7 + 8 * many | indices[place, kind, body]).to_bytes(1 + many)
            for kind, body, essential, place in items[number].properties
        )
        total = len(items[number].properties).to_bytes(1)
        associations.append(b"".join([number.to_bytes(width), total, *codes]))
    links = [
        box(
            kind,
            source.to_bytes(width),
            len(targets).to_bytes(2),
            *(target.to_bytes(width) for target in targets),
        )
        for kind, source, targets in references
    ]
    inline = [item.data for item in items.values() if item.inline]
    rebuilt = {
        b"pitm": full_box(b"pitm", wide, primary.to_bytes(width)),
        b"iloc": full_box(b"iloc", version, b"\x44\0", count, *places),
        b"iinf": full_box(b"iinf", wide, count, *names),
        b"iref": full_box(b"iref", wide, *links) if links else b"",
        b"iprp": box(
            b"iprp",
            box(b"ipco", *(box(kind, body) for _, kind, body in indices)),
            full_box(b"ipma", wide, len(associations).to_bytes(4), *associations, flags=many),
        ),
        b"idat": box(b"idat", *inline) if inline else b"",
    }
    return full_box(b"meta", 0, *(kept | rebuilt).values())
