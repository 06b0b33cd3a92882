"""PNG's pixel data, to and from samples that are neither scaled nor looked up in the palette."""

import io
import logging
import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from straighten.cores import side_by_side
from straighten.errors import PhotoError
from straighten.formats.pixels import Samples, decoding, packed_rows

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, PALETTE = 0, 3

# The channels and the depths of each colour type.
_LAYOUTS = {
    GREY: (1, (1, 2, 4, 8, 16)),
    2: (3, (8, 16)),
    PALETTE: (1, (1, 2, 4, 8)),
    4: (2, (8, 16)),
    6: (4, (8, 16)),
}
# The first row and column of each interlaced pass, and the steps between them.
_ADAM7 = (
    (0, 0, 8, 8),
    (0, 4, 8, 8),
    (4, 0, 8, 4),
    (0, 2, 4, 4),
    (2, 0, 4, 2),
    (0, 1, 2, 2),
    (1, 0, 2, 1),
)
_PAETH = 4
_BYTES_AT_ONCE = 2**18

# libpng's remarks on a sound file, such as an interlaced one, would otherwise land on stderr.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), name) + body + zlib.crc32(name + body).to_bytes(4)


class Header(NamedTuple):
    width: int
    height: int
    depth: int
    colour: int
    interlace: int

    @classmethod
    def read(cls, body: bytes) -> Header:
        header = cls(*struct.unpack(">IIBBxxB", body[:13].ljust(13, b"\0")))
        _, depths = _LAYOUTS.get(header.colour, (0, ()))
        if header.depth not in depths or not header.width * header.height or header.interlace > 1:
            raise PhotoError("the PNG is damaged (its header is malformed)")
        return header

    @property
    def channels(self) -> int:
        return _LAYOUTS[self.colour][0]

    @property
    def has_alpha(self) -> bool:
        return self.channels in (2, 4)

    def chunk(self) -> bytes:
        return chunk(b"IHDR", struct.pack(">IIBBxxB", *self))


def decoded(header: Header, data_chunks: Sequence[memoryview]) -> Samples:
    """Rows × columns × channels."""
    # Read as grey, a palette image gives its indices.
    bare = header._replace(colour=GREY) if header.colour == PALETTE else header
    data = b"".join([SIGNATURE, bare.chunk(), *data_chunks, chunk(b"IEND", b"")])
    with decoding("PNG"):
        if header.depth == 16 and header.channels > 1:
            import imagecodecs

            return np.asarray(imagecodecs.png_decode(data))
        # The class itself, as `Image.open` refuses sizes that phones shoot.
        image = PngImageFile(io.BytesIO(data))
        samples = np.atleast_3d(np.asarray(image.convert("L") if header.depth == 1 else image))
    return samples // np.uint8(255 // (2**header.depth - 1)) if header.depth < 8 else samples


def encoded(header: Header, samples: Samples) -> bytes:
    """The content of the IDAT chunks."""
    import imagecodecs

    passes = _ADAM7 if header.interlace else ((0, 0, 1, 1),)
    parts = [samples[top::down, left::across] for top, left, down, across in passes]
    lines = [_filtered(header, part).data for part in parts if part.size]
    return bytes(imagecodecs.deflate_encode(b"".join(lines), level=6))


def _filtered(header: Header, samples: Samples) -> Samples:
    """Each row behind its filter's number: Paeth's predictor, or none where values are labels."""
    rows = packed_rows(samples.reshape(len(samples), -1), header.depth)
    lines = np.zeros((len(rows), 1 + rows.shape[1]), np.uint8)
    if header.colour == PALETTE or header.depth < 8:
        lines[:, 1:] = rows
        return lines
    lines[:, 0] = _PAETH
    step = header.channels * header.depth // 8
    height = max(1, _BYTES_AT_ONCE // rows.shape[1])

    def predict(top: int) -> None:
        strip = rows[max(0, top - 1) : top + height].astype(np.int16)
        strip = np.pad(strip, ((0 if top else 1, 0), (step, 0)))
        left, above, corner = strip[1:, :-step], strip[:-1, step:], strip[:-1, :-step]
        from_left, from_above = abs(above - corner), abs(left - corner)
        from_corner = abs(left + above - 2 * corner)
        other = corner + (above - corner) * (from_above <= from_corner)
        guess = other + (left - other) * (from_left <= np.minimum(from_above, from_corner))
        lines[top : top + height, 1:] = strip[1:, step:] - guess

    side_by_side(predict, range(0, len(rows), height))
    return lines
