"""Redraw the small JPEGs that hide in metadata, so that none shows what was cropped away.

Each new one takes exactly the room of the old, which keeps every offset and length around it true.
"""

import io
import re
import struct
from collections.abc import Callable, Iterator
from itertools import islice

from PIL import Image

from straighten.errors import PhotoError
from straighten.formats.jpeg.segments import Stream, parse
from straighten.formats.pixels import fitted

Draw = Callable[[int], Image.Image]  # The new picture, at most so many pixels a side.

# Some cameras overwrite a preview's first byte.
_START = re.compile(rb"\xd8\xff+[\xc0-\xc2\xc4\xdb\xdd\xe0-\xef\xfe]")
_SEGMENT = re.compile(rb"\xff+([\xc0-\xfe])(..)", re.DOTALL)
_MOST_PREVIEWS, _MOST_SEGMENTS = 64, 256
_PHOTOSHOP_HEADER = struct.Struct(">6I2H")


def small_jpeg(image: Image.Image, room: int) -> bytes:
    """A JPEG that fits in `room` bytes, shrunk if need be, or failing that the smallest."""
    while True:
        for quality in (85, 70, 50):
            image.save(file := io.BytesIO(), "JPEG", quality=quality, optimize=quality < 85)
            # Thumbnails may hold no JFIF segment, which is the 18 bytes after the first marker.
            jpeg = file.getvalue()[:2] + file.getvalue()[20:]
            if len(jpeg) <= room:
                return jpeg
        if max(image.size) <= 8:
            return jpeg
        image = image.resize(fitted(image.size, max(image.size) * 3 // 4))


def _leads_to_a_scan(data: bytes, start: int) -> bool:
    """Whether an unbroken chain of segments starts here, as it never does by chance."""
    position = start + 2
    for _ in range(_MOST_SEGMENTS):
        if not (found := _SEGMENT.match(data, position)) or found[1] == b"\xda":
            return bool(found)
        position = found.start(2) + int.from_bytes(found[2])
    return False


def previews_in(data: bytes) -> Iterator[tuple[int, Stream]]:
    done = 0
    starts = (found.start() - 1 for found in _START.finditer(data, 1))
    likely = (start for start in starts if start >= done and _leads_to_a_scan(data, start))
    for start in islice(likely, _MOST_PREVIEWS):
        try:
            if (stream := parse(data, start)).is_closed:
                done = stream.end
                yield start, stream
        except PhotoError:
            continue


def redrawn(data: bytes, draw: Draw) -> bytes:
    result = bytearray(data)
    for start, stream in previews_in(data):
        room = stream.end - start
        jpeg = small_jpeg(draw(max(stream.size)), room)
        kept = jpeg[1:] if len(jpeg) <= room else b""
        result[start + 1 : stream.end] = kept.ljust(room - 1, b"\0")
        header = start - _PHOTOSHOP_HEADER.size
        if header >= 0 and data.startswith(struct.pack(">3I", 1, *stream.size), header):
            width, height = parse(jpeg).size
            row = (width * 3 + 3) // 4 * 4
            sizes = (width, height, row, row * height, room)
            _PHOTOSHOP_HEADER.pack_into(result, header, 1, *sizes, 24, 1)
    return bytes(result)
