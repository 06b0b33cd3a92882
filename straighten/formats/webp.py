"""WebP: the pixels themselves are turned, since browsers ignore its orientation tag."""

import io
import struct
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from PIL import Image

from straighten.errors import PhotoError, Skip
from straighten.formats.base import Photo, check_size
from straighten.formats.metadata.changes import (
    Change,
    orientation_in,
    refuse_panorama,
    updated_exif,
    updated_xmp,
)
from straighten.formats.pixels import Samples, decoding, moving_warp, preview_of, warped_array
from straighten.geometry import Correction, Size

Chunk = tuple[bytes, bytes]

_LOSSY, _LOSSLESS, _EXTENDED, _EXIF, _XMP = b"VP8 ", b"VP8L", b"VP8X", b"EXIF", b"XMP "
_PIXEL_CHUNKS = (b"ALPH", _LOSSY, _LOSSLESS)
_FLAGS = {b"ICCP": 0x20, b"ALPH": 0x10, _EXIF: 0x08, _XMP: 0x04}
_EXIF_PREFIX = b"Exif\0\0"
_LONGEST_SIDE = 16383
# A lossy file does not say what quality it was saved at; this is above nearly all of them.
_QUALITY = 95


class Webp(Photo):
    keeps_pixels = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._chunks, self._trailer = _parse(data)
        self._bodies = dict(reversed(self._chunks))
        if b"ANMF" in self._bodies:
            raise Skip("it is an animation")
        self.size = _size(self._bodies)
        check_size(self.size)
        self._exif = self._bodies.get(_EXIF, b"").removeprefix(_EXIF_PREFIX)
        refuse_panorama(self._bodies.get(_XMP))
        self.orientation = orientation_in(self._exif)
        self.exif, self.xmp = self._exif, self._bodies.get(_XMP)

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        return preview_of(self._samples, longest, self.orientation)

    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        (correction,) = corrections
        change, chunks = Change(correction, self.orientation), self._chunks
        if warp := moving_warp(correction, self.size, self.orientation):
            if max(warp.size) > _LONGEST_SIDE:
                raise PhotoError(f"the result would be wider than WebP's {_LONGEST_SIDE} pixels")
            samples = self._samples
            samples = warped_array(samples, warp, alpha=samples.shape[2] == 4)
            change = Change(correction, 1, warp, samples)
            # Only lossless coding turns a lossy picture without costing it quality.
            coded = _encoded(
                samples, correction.quality, lossless=_LOSSLESS in self._bodies or warp.is_exact
            )
            first = next(i for i, (name, _) in enumerate(chunks) if name in _PIXEL_CHUNKS)
            chunks = (
                chunks[:first] + coded + [c for c in chunks[first:] if c[0] not in _PIXEL_CHUNKS]
            )
        prefix = _EXIF_PREFIX if self._bodies.get(_EXIF, b"").startswith(_EXIF_PREFIX) else b""
        block, packet = (
            updated_exif(self._exif, change),
            updated_xmp(self._bodies.get(_XMP), change),
        )
        metadata = {_EXIF: block and prefix + block, _XMP: packet}
        chunks = [(name, metadata.pop(name, None) or body) for name, body in chunks]
        chunks += [(name, body) for name, body in metadata.items() if body]
        return _packed(chunks) + self._trailer

    @cached_property
    def _samples(self) -> Samples:
        import imagecodecs

        with decoding("WebP"):
            bare = _packed([chunk for chunk in self._chunks if chunk[0] in _PIXEL_CHUNKS])
            return np.asarray(imagecodecs.webp_decode(bare))


def _parse(data: bytes) -> tuple[list[Chunk], bytes]:
    """The chunks, and whatever follows the container."""
    end = 8 + int.from_bytes(data[4:8], "little")
    # Some writers count a last byte of padding that they do not write.
    if end > len(data) + 1:
        raise PhotoError("the WebP is truncated")
    chunks, position = [], 12
    while position + 8 <= min(end, len(data)):
        name, length = struct.unpack_from("<4sI", data, position)
        position += 8
        if position + length > len(data):
            raise PhotoError("the WebP is truncated")
        chunks.append((name, data[position : position + length]))
        position += length + length % 2
    return chunks, data[max(end, position) :]


def _size(bodies: dict[bytes, bytes]) -> Size:
    if len(body := bodies.get(_LOSSLESS, b"")) >= 5:
        bits = int.from_bytes(body[1:5], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if len(body := bodies.get(_LOSSY, b"")) >= 10:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", body, 6))
        if width and height:
            return width, height
    raise PhotoError("the WebP is damaged (it has no pixels)")


def _encoded(samples: Samples, quality: int | None, *, lossless: bool) -> list[Chunk]:
    # For lossless coding `quality` is the effort, and more of it buys photos very little.
    quality, method = (25, 2) if lossless else (quality or _QUALITY, 4)
    file = io.BytesIO()
    Image.fromarray(samples).save(
        file, "WEBP", lossless=lossless, quality=quality, method=method, exact=True
    )
    return [chunk for chunk in _parse(file.getvalue())[0] if chunk[0] in _PIXEL_CHUNKS]


def _packed(chunks: list[Chunk]) -> bytes:
    """The container, with a header chunk that is true of the others."""
    chunks = [chunk for chunk in chunks if chunk[0] != _EXTENDED]
    if len(chunks) > 1:
        bodies = dict(reversed(chunks))
        flags = sum(flag for name, flag in _FLAGS.items() if name in bodies)
        if _LOSSLESS in bodies:
            flags |= bodies[_LOSSLESS][4] & _FLAGS[b"ALPH"]  # Its own header has the same bit.
        sides = b"".join((side - 1).to_bytes(3, "little") for side in _size(bodies))
        chunks.insert(0, (_EXTENDED, flags.to_bytes(4, "little") + sides))
    content = b"".join(
        struct.pack("<4sI", name, len(body)) + body + bytes(len(body) % 2) for name, body in chunks
    )
    return struct.pack("<4sI4s", b"RIFF", len(content) + 4, b"WEBP") + content
