"""Take one JPEG stream apart into its segments and its coded pixels."""

import re
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from straighten.errors import PhotoError
from straighten.geometry import Size

START, END = b"\xff\xd8", b"\xff\xd9"
APP0, APP1, APP2, APP11, APP13, APP14 = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE
MAX_PAYLOAD = 0xFFFF - 2

_SCAN, _END, _COMMENT = 0xDA, 0xD9, 0xFE
_FRAMES = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_BETWEEN_SCANS = {0xC4, 0xCC, _SCAN, 0xDB, 0xDC, 0xDD, *range(0xE0, 0xF0), _COMMENT}
# Not a stuffed byte, a restart or padding.
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")


class Segment(NamedTuple):
    marker: int
    payload: bytes
    padding: bytes = b""  # Whatever stood between the previous segment and this one.

    @property
    def is_metadata(self) -> bool:
        return APP0 <= self.marker <= 0xEF or self.marker == _COMMENT

    def has(self, marker: int, prefix: bytes) -> bool:
        return self.marker == marker and self.payload.startswith(prefix)

    def holding(self, payload: bytes) -> Segment:
        return self._replace(payload=payload)


class Component(NamedTuple):
    name: int
    sampling: int  # Horizontal and vertical, in one hexadecimal digit each.
    table: int


@dataclass(frozen=True)
class Stream:
    segments: list[Segment]  # Those before the first scan.
    scans: memoryview  # From the first scan to the end marker, if there is one.
    later: list[Segment]  # The headers and segments within `scans`.
    is_closed: bool  # Whether there is an end marker.
    end: int  # Where in the file the stream stops.
    process: int  # The frame's marker: baseline, progressive and so on.
    bits: int
    size: Size
    components: list[Component]

    @property
    def is_progressive(self) -> bool:
        return self.process in (0xC2, 0xCA)

    @property
    def scan_headers(self) -> list[bytes]:
        return [segment.payload for segment in self.later if segment.marker == _SCAN]


def packed(segments: Iterable[Segment]) -> bytes:
    """The start of a stream."""
    return START + b"".join(
        padding + struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload
        for marker, payload, padding in segments
    )


def payload_start(segments: list[Segment], index: int) -> int:
    return len(packed(segments[: index + 1])) - len(segments[index].payload)


def parse(data: bytes, start: int = 0) -> Stream:
    segments: list[Segment] = []
    later: list[Segment] = []
    position, scans_start, is_closed, end = start + 2, 0, False, len(data)
    while found := _MARKER.search(data, position):
        marker, at = found[0][1], found.start()
        if marker == _END or (later and marker not in _BETWEEN_SCANS):
            is_closed = marker == _END
            end = found.end() if is_closed else at
            break
        if marker == START[1]:
            position = found.end()
            continue
        after = at + 2 + max(2, int.from_bytes(data[at + 2 : at + 4]))
        if after > len(data):
            end = at
            break
        if later or marker == _SCAN:
            scans_start = scans_start or at
            later.append(Segment(marker, data[at + 4 : after]))
        else:
            segments.append(Segment(marker, data[at + 4 : after], data[position:at]))
        position = after
    frame = next((segment for segment in segments if segment.marker in _FRAMES), None)
    if not later or not frame or len(frame.payload) < 9:
        raise PhotoError("the JPEG is damaged or truncated (it ends before its pixels)")
    bits, height, width, count = struct.unpack_from(">BHHB", frame.payload)
    if not width * height * count or len(frame.payload) < 6 + 3 * count:
        raise PhotoError("the JPEG is damaged (its frame header is malformed)")
    components = [Component(*frame.payload[6 + 3 * i : 9 + 3 * i]) for i in range(count)]
    scans = memoryview(data)[scans_start:end]
    size = width, height
    return Stream(segments, scans, later, is_closed, end, frame.marker, bits, size, components)
