"""What follows a JPEG's main picture, and the offsets and lengths that lead to it.

Gain maps, stereo views and large previews are listed by the Multi-Picture Format (MPF) or by
Google's XMP container. Videos and Samsung's data are found from the file's end, so they can move.
"""

import struct
from contextlib import suppress
from dataclasses import dataclass
from itertools import product

from straighten.formats.jpeg.metadata import EXIF, xmp_of
from straighten.formats.jpeg.segments import APP1, APP2, START, Segment, Stream, payload_start
from straighten.formats.metadata.changes import Change, read_xmp
from straighten.formats.metadata.exif import EXIF_IFD, BadTags, TagEditor
from straighten.formats.metadata.previews import previews_in, redrawn
from straighten.formats.metadata.xmp import Xmp
from straighten.formats.video.embedded import clip_in

_MPF = b"MPF\0"
_MP_ENTRIES, _MAKER_NOTE = 0xB002, 0x927C
_MOST_PICTURES = 256


@dataclass(frozen=True)
class Attachment:
    """A JPEG behind the main one."""

    start: int
    length: int  # As it is listed.
    kind: int = 0  # The MPF class: 1 for a preview, 2 for another view, else a map of some sort.


def attachments(data: bytes, main: Stream) -> list[Attachment]:
    """Editors often drop the pictures and keep the list, so only those that exist count."""
    listed = _container_items(len(data), main.segments)
    if index := _mpf_index(main.segments):
        place, order, positions = index
        base = payload_start(main.segments, place) + len(_MPF)
        for position in positions:
            kind, length, offset = struct.unpack_from(
                order + "3I", main.segments[place].payload, position
            )
            start = base + offset
            if offset and not data.startswith(START, start):
                # An editor left the offsets stale, but the last picture ends the file.
                start = len(data) - length
            listed.append(Attachment(start if offset else 0, length, kind >> 16 & 0xFF))
    found = {a.start: a for a in listed if a.start >= main.end and data.startswith(START, a.start)}
    return [found[start] for start in sorted(found)][:_MOST_PICTURES]


def redrawn_outside_clip(trailer: bytes, change: Change) -> bytes:
    """Cameras and archiving programs leave previews and whole copies behind the picture."""
    clip = clip_in(trailer) or slice(0, 0)
    before, after = trailer[: clip.start], trailer[clip.stop :]
    return redrawn(before, change.thumbnail) + trailer[clip] + redrawn(after, change.thumbnail)


def set_container_lengths(xmp: Xmp, lengths: dict[int, int]) -> None:
    """`lengths` gives the new length for each old one."""
    for node in xmp.find("Item:Length"):
        mime = node.parent.fields().get("Item:Mime") if node.parent else None
        if mime and mime.value == "image/jpeg":
            xmp.set_node(node, {str(k): v for k, v in lengths.items()}.get(node.value, node.value))


def relist(
    old: list[Segment], new: list[Segment], main_length: int, moves: dict[Attachment, Attachment]
) -> None:
    """Write the pictures' new places into the MPF segment of `new`."""
    old_index, new_index = _mpf_index(old), _mpf_index(new)
    if not old_index or not new_index:
        return
    place, order, positions = new_index
    old_base = payload_start(old, old_index[0]) + len(_MPF)
    base = payload_start(new, place) + len(_MPF)
    payload = bytearray(new[place].payload)
    by_start = {before.start: after for before, after in moves.items()}
    by_length = {before.length: after for before, after in moves.items()}
    for position in positions:
        length, offset = struct.unpack_from(order + "2I", payload, position + 4)
        if not offset:
            length = main_length if position == positions[0] else length
        elif moved := by_start.get(old_base + offset) or by_length.get(length):
            length, offset = moved.length, moved.start - base
        struct.pack_into(order + "2I", payload, position + 4, length, offset)
    new[place] = new[place].holding(bytes(payload))


class MakerNotePointers:
    """The offsets by which some MakerNotes reach a preview behind the main picture.

    Their layouts are the makers' own, so a pointer is known by its value alone.
    """

    def __init__(self, data: bytes, segments: list[Segment], trailer_start: int) -> None:
        self._found: dict[int, tuple[str, bool]] = {}
        place = _exif_place(segments)
        note = None
        if place is not None and trailer_start < len(data):
            with suppress(BadTags):
                note = TagEditor(segments[place].payload[6:]).span((0, EXIF_IFD), _MAKER_NOTE)
        if place is None or not note:
            return
        block, header = segments[place].payload[6:], payload_start(segments, place) + 6
        previews = [trailer_start + start for start, _ in previews_in(data[trailer_start:])][:1]
        # Sony points to a header of 32 bytes before the preview.
        targets = {trailer_start, *previews, *(start - 32 for start in previews)}
        # Too few bytes tell a small number from any other value.
        targets = {target for target in targets if target > header + 0xFFFF}
        bases = (0, header, header + note.start, header + note.start + 10)
        for target, base, order in product(targets, bases, "<>"):
            position = block.find(struct.pack(order + "I", target - base), note.start, note.stop)
            if position >= 0 and position % 2 == note.start % 2:
                self._found[position] = order, base == 0
        self._header = header

    def shift(self, segments: list[Segment], distance: int) -> None:
        """Follow a trailer that has moved by `distance` bytes in the file."""
        place = _exif_place(segments)
        if place is None or not self._found:
            return
        payload = bytearray(segments[place].payload)
        header_moved = payload_start(segments, place) + 6 - self._header
        for position, (order, is_absolute) in self._found.items():
            if position + 10 <= len(payload):
                (offset,) = struct.unpack_from(order + "I", payload, position + 6)
                offset += distance - (0 if is_absolute else header_moved)
                struct.pack_into(order + "I", payload, position + 6, offset % 2**32)
        segments[place] = segments[place].holding(bytes(payload))


def _exif_place(segments: list[Segment]) -> int | None:
    return next((i for i, segment in enumerate(segments) if segment.has(APP1, EXIF)), None)


def _mpf_index(segments: list[Segment]) -> tuple[int, str, range] | None:
    """Which segment lists the pictures, its byte order, and where in it each entry starts."""
    for place, segment in enumerate(segments):
        if segment.has(APP2, _MPF):
            with suppress(BadTags):
                tags = TagEditor(segment.payload[len(_MPF) :])
                if span := tags.span((0,), _MP_ENTRIES):
                    first, last = span.start + len(_MPF), span.stop + len(_MPF) - 16
                    return place, tags.order, range(first, last + 1, 16)
    return None


def _container_items(file_length: int, segments: list[Segment]) -> list[Attachment]:
    packet = xmp_of(segments)
    xmp = read_xmp(packet) if packet and b"/container/" in packet else None
    items, start = [], file_length
    for node in reversed(xmp.find("Item:Length") if xmp else []):
        with suppress(ValueError):
            start -= int(node.value)
            items.append(Attachment(start, int(node.value)))
    return [item for item in items if item.length > 0]
