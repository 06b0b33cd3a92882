"""PNG: the pixels themselves are turned, at their own depth, and the other chunks stay."""

import re
import struct
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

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
from straighten.formats.pixels import Samples, moving_warp, preview_of, warped_array, warped_indices
from straighten.formats.png.pixels import PALETTE, SIGNATURE, Header, chunk, decoded, encoded
from straighten.geometry import Correction, Warp

_XMP_KEY = b"XML:com.adobe.xmp"
# ImageMagick writes metadata as hexadecimal text.
_PROFILES = {
    b"Raw profile type exif": "exif",
    b"Raw profile type APP1": "exif",
    b"Raw profile type xmp": "xmp",
}
_MOST_TEXT = 64 * 2**20
_CHUNK_ROOM = 2**20


class Chunk(NamedTuple):
    name: bytes
    whole: memoryview  # With its length, name and checksum.

    @property
    def body(self) -> bytes:
        return bytes(self.whole[8:-4])


class Held(NamedTuple):
    """EXIF or XMP, and how to make its chunk again."""

    kind: str
    content: bytes
    wrap: Callable[[bytes], bytes]


class Png(Photo):
    keeps_pixels = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._chunks = _chunks(data)
        names = [name for name, _ in self._chunks]
        if b"acTL" in names:
            raise Skip("it is an animation")
        if b"CgBI" in names or b"gdAT" in names:
            raise Skip("PNGs with a gain map or in Apple's iOS variant are not supported")
        if names[:1] != [b"IHDR"] or b"IDAT" not in names:
            raise PhotoError("the PNG is damaged or truncated (it ends before its pixels)")
        self._header = Header.read(self._body(b"IHDR"))
        self.size = self._header.width, self._header.height
        check_size(self.size)
        self.pixel_bytes = self._header.channels * max(1, self._header.depth // 8)
        self._held = {i: held for i, one in enumerate(self._chunks) if (held := _held(one))}
        exif, xmp = (self._content(kind) for kind in ("exif", "xmp"))
        refuse_panorama(xmp)
        self.orientation = orientation_in(exif)
        self.exif, self.xmp = exif, xmp

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        return preview_of(self._visible(self._samples), longest, self.orientation)

    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        (correction,) = corrections
        change = Change(correction, self.orientation)
        replaced: dict[bytes, bytes] = {}
        if warp := moving_warp(correction, self.size, self.orientation):
            samples = self._warped(self._samples, warp)
            change = Change(correction, 1, warp, self._visible(samples))
            replaced = self._new_chunks(samples, change)
        added = b""
        if self._content("exif") is None and (block := updated_exif(None, change)):
            added += chunk(b"eXIf", block)
        if self._content("xmp") is None and (packet := updated_xmp(None, change)):
            added += _xmp_chunk(packet)
        pieces: list[bytes | memoryview] = [SIGNATURE]
        for index, (name, whole) in enumerate(self._chunks):
            if name == b"IDAT":
                pieces.append(added)
                added = b""
            if held := self._held.get(index):
                update = updated_exif if held.kind == "exif" else updated_xmp
                content = update(held.content, change) or b""
                pieces.append(whole if content == held.content else held.wrap(content))
            else:
                pieces.append(replaced.get(name, whole))
                if name in replaced:
                    replaced[name] = b""
        if self._chunks[-1].name != b"IEND":
            return b"".join([*pieces, chunk(b"IEND", b"")])
        end = len(SIGNATURE) + sum(len(whole) for _, whole in self._chunks)
        return b"".join([*pieces, self.data[end:]])

    def _body(self, name: bytes) -> bytes:
        return next((one.body for one in self._chunks if one.name == name), b"")

    def _content(self, kind: str) -> bytes | None:
        return next((held.content for held in self._held.values() if held.kind == kind), None)

    @cached_property
    def _samples(self) -> Samples:
        return decoded(self._header, [whole for name, whole in self._chunks if name == b"IDAT"])

    def _palette(self) -> Samples:
        colours, opacity = self._body(b"PLTE"), self._body(b"tRNS")
        count = min(len(colours) // 3, 2**self._header.depth)
        if not count:
            raise PhotoError("the PNG is damaged (it has no palette)")
        alpha = np.frombuffer(opacity.ljust(count, b"\xff"), np.uint8, count)
        return np.column_stack([np.frombuffer(colours, np.uint8, count * 3).reshape(-1, 3), alpha])

    def _visible(self, samples: Samples) -> Image.Image | Samples:
        if self._header.colour == PALETTE:
            image = Image.fromarray(samples[..., 0])
            palette = self._palette()
            mode = "RGBA" if palette[:, 3].min() < 255 else "RGB"
            image.putpalette(palette[:, : len(mode)].tobytes(), mode)
            return image
        depth = self._header.depth
        return samples * np.uint8(255 // (2**depth - 1)) if depth < 8 else samples

    def _warped(self, samples: Samples, warp: Warp) -> Samples:
        header = self._header
        if header.colour == PALETTE:
            return warped_indices(samples[..., 0], self._palette(), warp)[..., None]
        scale = 255 // (2**header.depth - 1) or 1
        key = self._body(b"tRNS")
        # A file without alpha may name one colour as transparent.
        is_keyed = not header.has_alpha and len(key) == 2 * header.channels
        colour = np.frombuffer(key if is_keyed else b"", ">u2").astype(samples.dtype)
        full = samples * np.uint8(scale) if scale > 1 else samples
        if is_keyed:
            opacity = (samples != colour).any(axis=2) * np.iinfo(samples.dtype).max
            full = np.dstack([full, opacity.astype(samples.dtype)])
        result = warped_array(full, warp, alpha=header.has_alpha or is_keyed)
        is_clear = result[..., -1:] <= np.iinfo(samples.dtype).max // 2 if is_keyed else False
        result = result[..., : header.channels]
        if scale > 1:
            result = (result / np.float32(scale)).round().astype(np.uint8)
        if is_keyed:
            # An interpolated pixel that happens on that colour must stay visible.
            result = np.where((result == colour).all(axis=2, keepdims=True), result ^ 1, result)
            result = np.where(is_clear, colour, result)
        return result

    def _new_chunks(self, samples: Samples, change: Change) -> dict[bytes, bytes]:
        header = self._header._replace(width=samples.shape[1], height=samples.shape[0])
        stream = encoded(header, samples)
        starts = range(0, len(stream), _CHUNK_ROOM)
        chunks = {
            b"IHDR": header.chunk(),
            b"IDAT": b"".join(chunk(b"IDAT", stream[i : i + _CHUNK_ROOM]) for i in starts),
            b"iDOT": b"",  # Apple's index into the old pixel data.
        }
        if change.swaps_sides and len(density := self._body(b"pHYs")) == 9:
            chunks[b"pHYs"] = chunk(b"pHYs", density[4:8] + density[:4] + density[8:])
        return chunks


def _chunks(data: bytes) -> list[Chunk]:
    chunks: list[Chunk] = []
    position = len(SIGNATURE)
    while position + 12 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        whole = memoryview(data)[position : position + length + 12]
        if len(whole) < length + 12:
            raise PhotoError("the PNG is truncated")
        if name[:1].isupper() and zlib.crc32(whole[4:-4]) != int.from_bytes(whole[-4:]):
            raise PhotoError("the PNG is damaged (a checksum is wrong)")
        chunks.append(Chunk(name, whole))
        position += len(whole)
        if name == b"IEND":
            break
    return chunks


def _xmp_chunk(packet: bytes) -> bytes:
    return chunk(b"iTXt", _XMP_KEY + bytes(5) + packet)


def _held(one: Chunk) -> Held | None:
    if one.name == b"eXIf":
        return Held("exif", one.body.removeprefix(b"Exif\0\0"), lambda new: chunk(b"eXIf", new))
    if one.name not in (b"tEXt", b"zTXt", b"iTXt"):
        return None
    key, _, text = one.body.partition(b"\0")
    if key != _XMP_KEY and key not in _PROFILES:
        return None
    with suppress(ValueError, IndexError, zlib.error):
        is_compressed = one.name == b"zTXt" or (one.name == b"iTXt" and text[0])
        if one.name != b"tEXt":
            text = text[1:] if one.name == b"zTXt" else text[2:].split(b"\0", 2)[2]
        if is_compressed:
            text = zlib.decompressobj().decompress(text, _MOST_TEXT)
        if key == _XMP_KEY:
            return Held("xmp", text, _xmp_chunk)
        label, _, digits = text.split(maxsplit=2)
        content = bytes.fromhex(digits.decode())
        prefix = b"Exif\0\0" if content.startswith(b"Exif\0\0") else b""

        def wrap(new: bytes) -> bytes:
            lines = re.sub(rb".{72}", rb"\g<0>\n", (prefix + new).hex().encode()).rstrip()
            profile = b"\n%s\n%8d\n%s\n" % (label, len(prefix + new), lines)
            return chunk(b"zTXt", key + b"\0\0" + zlib.compress(profile))

        return Held(_PROFILES[key], content[len(prefix) :], wrap)
    return None
