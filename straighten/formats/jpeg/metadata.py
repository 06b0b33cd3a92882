"""Find the EXIF, XMP and previews among a JPEG's segments, and bring them up to date."""

import hashlib
import re
import struct
from collections.abc import Callable

from straighten.errors import Skip
from straighten.formats.jpeg.segments import APP0, APP1, APP2, APP11, APP13, MAX_PAYLOAD, Segment
from straighten.formats.metadata.changes import Change, orientation_in, updated_exif, updated_xmp
from straighten.formats.metadata.exif import BadTags, TagEditor
from straighten.formats.metadata.previews import redrawn
from straighten.formats.metadata.xmp import Xmp

EXIF = b"Exif\0"  # And one more byte, which is not always zero.
_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = b"http://ns.adobe.com/xmp/extension/\0"
_EXIF_ROOM = MAX_PAYLOAD - 6
_GUID_END = len(_EXTENDED_XMP) + 32
_EXTENDED_HEADER = _GUID_END + 8


def exif_of(segments: list[Segment]) -> bytes | None:
    return next((s.payload[6:] for s in segments if s.has(APP1, EXIF)), None)


def xmp_of(segments: list[Segment]) -> bytes | None:
    return next((s.payload[len(_XMP) :] for s in segments if s.has(APP1, _XMP)), None)


def extended_xmp_of(segments: list[Segment]) -> bytes:
    """The overflow packet whose digest the main one names."""
    parts = sorted(segments[index].payload for index in _extended_places(segments))
    return b"".join(part[_EXTENDED_HEADER:] for part in parts)


def updated(
    segments: list[Segment], change: Change, also: Callable[[Xmp], None] | None = None
) -> list[Segment]:
    """Raises `BadTags` if a full EXIF segment has no room for an orientation."""
    segments = list(segments)
    if change.pixels is not None:
        _redraw_previews(segments, change)
    _update_exif(segments, change)
    _update_xmp(segments, change, also)
    if change.warp:
        _update_extended_xmp(segments, change)
    return segments


def _places(segments: list[Segment], marker: int, prefix: bytes) -> list[int]:
    return [index for index, segment in enumerate(segments) if segment.has(marker, prefix)]


def _extended_places(segments: list[Segment]) -> list[int]:
    packet = xmp_of(segments) or b""
    return [
        index
        for index in _places(segments, APP1, _EXTENDED_XMP)
        if segments[index].payload[len(_EXTENDED_XMP) : _GUID_END] in packet
    ]


def _is_readable(block: bytes) -> bool:
    try:
        TagEditor(block)
    except BadTags:
        return False
    return True


def _replace(segments: list[Segment], places: list[int], payloads: list[bytes]) -> None:
    first = segments[places[0]]
    for index in reversed(places):
        del segments[index]
    segments[places[0] : places[0]] = [first.holding(payload) for payload in payloads]


def _update_exif(segments: list[Segment], change: Change) -> None:
    places = _places(segments, APP1, EXIF)
    blocks = [segments[index].payload[6:] for index in places]
    if not blocks or not _is_readable(blocks[0]):
        # Readers take the first block, so an unreadable one can stay behind the new one.
        if block := updated_exif(None, change):
            after_jfif = next(i for i, segment in enumerate(segments) if segment.marker != APP0)
            segments.insert(min([after_jfif, *places]), Segment(APP1, EXIF + b"\0" + block))
    elif len(blocks) > 1 and len(blocks[0]) > 65000 and not _is_readable(blocks[1]):
        # One block that runs on through several segments, of which viewers read the first.
        block = updated_exif(b"".join(blocks), change) or b""
        if orientation_in(block[:_EXIF_ROOM]) != change.orientation:
            raise BadTags("the EXIF block cannot take an orientation")
        starts = range(0, len(block), _EXIF_ROOM)
        _replace(segments, places, [EXIF + b"\0" + block[i : i + _EXIF_ROOM] for i in starts])
    else:
        for index, block in zip(places, blocks, strict=True):
            if _is_readable(block):
                block = updated_exif(block, change, _EXIF_ROOM) or b""
                segments[index] = segments[index].holding(segments[index].payload[:6] + block)


def _update_xmp(
    segments: list[Segment], change: Change, also: Callable[[Xmp], None] | None
) -> None:
    places = _places(segments, APP1, _XMP)
    if not places and (packet := updated_xmp(None, change)):
        after_exif = next(i for i, s in enumerate(segments) if s.marker not in (APP0, APP1))
        segments.insert(after_exif, Segment(APP1, _XMP + packet))
    for index in places:
        for attempt in (change, change.unrecorded):
            payload = _XMP + (updated_xmp(xmp_of([segments[index]]), attempt, also) or b"")
            if len(payload) > MAX_PAYLOAD:
                payload = re.sub(rb">\s+(?=<[^/])", b">", payload)
            if len(payload) <= MAX_PAYLOAD:
                segments[index] = segments[index].holding(payload)
                break
        else:
            raise Skip("its XMP is too full to be brought up to date")


def _update_extended_xmp(segments: list[Segment], change: Change) -> None:
    old = extended_xmp_of(segments)
    if not (new := updated_xmp(old, change.unrecorded)) or new == old:
        return
    places = _extended_places(segments)
    old_guid = segments[places[0]].payload[len(_EXTENDED_XMP) : _GUID_END]
    guid = hashlib.md5(new, usedforsecurity=False).hexdigest().upper().encode()
    room = MAX_PAYLOAD - _EXTENDED_HEADER
    payloads = [
        _EXTENDED_XMP + guid + struct.pack(">II", len(new), start) + new[start : start + room]
        for start in range(0, len(new), room)
    ]
    _replace(segments, places, payloads)
    for index in _places(segments, APP1, _XMP):
        segments[index] = segments[index].holding(segments[index].payload.replace(old_guid, guid))


def _redraw_previews(segments: list[Segment], change: Change) -> None:
    """A preview may run through several segments of one kind, each with a header of its own."""
    groups: dict[tuple[int, int], list[int]] = {}
    for index, segment in enumerate(segments):
        if segment.has(APP0, b"JFIF\0") and len(segment.payload) >= 14:
            # Its thumbnail, if any, is uncompressed and goes.
            head, across, down = segment.payload[:8], segment.payload[8:10], segment.payload[10:12]
            density = down + across if change.swaps_sides else across + down
            rest = segment.payload[12:] if segment.payload[12:14] == b"\0\0" else b"\0\0"
            segments[index] = segment.holding(head + density + rest)
        elif segment.has(APP2, b"FPXR\0"):
            groups.setdefault((APP2, 13), []).append(index)
        elif segment.has(APP13, b"Photoshop 3.0\0"):
            groups.setdefault((APP13, 14), []).append(index)
        elif segment.has(APP2, b"ICC_PROFILE\0") or segment.has(APP2, b"MPF\0"):
            continue
        elif segment.is_metadata and segment.marker not in (APP1, APP11):
            groups.setdefault((APP0, 0), []).append(index)
    for (_, header), places in groups.items():
        joined = b"".join(segments[index].payload[header:] for index in places)
        joined, done = redrawn(joined, change.thumbnail), 0
        for index in places:
            old = segments[index].payload
            end = done + len(old[header:])
            segments[index] = segments[index].holding(old[:header] + joined[done:end])
            done = end
