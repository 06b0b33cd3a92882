"""One picture in a HEIC or AVIF: how it is displayed, and how its pixels are coded."""

import io
import struct
from functools import cached_property
from types import ModuleType

import numpy as np
from PIL import Image

from straighten.cores import usable_cores
from straighten.errors import PhotoError, needs_extra
from straighten.formats.base import check_size
from straighten.formats.boxes import Cursor
from straighten.formats.heif.av1 import (
    IDENTITY,
    UNSPECIFIED,
    Colour,
    colour_of,
    marked_limited_range,
)
from straighten.formats.heif.items import Item, Items, Property
from straighten.formats.pixels import Samples, decoding, opened_jpeg, warped_array
from straighten.geometry import Size, Warp, mirror_and_turn, orientation_of, rotation
from straighten.reasons import Reason

AV1, HEVC, JPEG = b"av01", b"hvc1", b"jpeg"
_TRANSFORMS = (b"clap", b"irot", b"imir")
# What describes the coded pixels, and so goes when they do.
_CODING = (b"ispe", b"clap", b"hvcC", b"av1C", b"jpgC", b"a1lx", b"a1op", b"lsel")
_AV1_QUALITY, _AV1_SPEED = 90, 8
_HEVC_QUALITY, _HEVC_PRESET = 64, "veryfast"
_BT601 = 6
# The shares of red and blue in luma, for each matrix that differs from BT.601.
_LUMA = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}
_MAX_TILES = 256


def _pillow_heif() -> ModuleType:
    try:
        import pillow_heif
    except ImportError as error:
        raise PhotoError(str(needs_extra("HEIC", "heif")), Reason.NEEDS_EXTRA) from error
    module: ModuleType = pillow_heif
    return module


class Picture:
    """`size` and `samples` are of the stored pixels, within the clean aperture."""

    def __init__(self, items: Items, number: int) -> None:
        self.items, self.number, self.item = items, number, items.items[number]
        self.tiles = items.targets(b"dimg", number)
        self._coded = (
            items.items[self.tiles[0]] if self.item.kind == b"grid" and self.tiles else self.item
        )
        self.codec = self._coded.kind
        self.coded_size = self.size = _stated_size(self.item)
        self.has_orientation = any(self.item.find(kind) for kind in (b"irot", b"imir"))
        self._aperture_offset = np.zeros(2)
        mirrored, turn = False, 0
        for kind, body, *_ in self.item.properties:
            if kind == b"irot":
                turn += 90 * (Cursor(body).number(1) & 3)
            elif kind == b"imir":  # 1 swaps left and right; 0, top and bottom.
                mirrored, turn = not mirrored, 180 * (1 - Cursor(body).number(1) % 2) - turn
            elif kind == b"clap":
                self._read_aperture(body, mirrored, turn)
        self.orientation = orientation_of(mirrored, turn)

    def _read_aperture(self, body: bytes, mirrored: bool, turn: int) -> None:
        """It belongs before any turn, but is not always written there."""
        cursor = Cursor(body)
        pairs = ((cursor.number(4, signed=True), cursor.number(4)) for _ in range(4))
        width, height, *offset = (above / (below or 1) for above, below in pairs)
        size = (round(height), round(width)) if turn % 180 else (round(width), round(height))
        if all(0 < kept <= whole for kept, whole in zip(size, self.coded_size, strict=True)):
            self.size = size
            self._aperture_offset = rotation(-turn) @ offset * (-1 if mirrored else 1, 1)

    def orient(self, orientation: int) -> None:
        mirrored, turn = mirror_and_turn(orientation)
        kinds = [found.kind for found in self.item.properties if found.kind in _TRANSFORMS]
        if b"clap" in kinds[1:]:
            width, height = self.size
            across, down = (round(2 * offset) for offset in self._aperture_offset)
            body = struct.pack(">8i", width, 1, height, 1, across, 2, down, 2)
            self.item.drop(b"clap")
            self.item.properties.append(Property(b"clap", body, True))
        self.item.drop(b"irot", b"imir")
        if turn or b"irot" in kinds:
            quarters = (-turn if mirrored else turn) // 90 % 4
            self.item.properties.append(Property(b"irot", bytes([quarters]), True))
        if mirrored:
            self.item.properties.append(Property(b"imir", b"\1", True))

    def state_size(self, size: Size) -> None:
        self.item.drop(b"ispe", b"clap")
        self.item.properties.insert(0, Property(b"ispe", struct.pack(">3I", 0, *size)))

    @cached_property
    def _format(self) -> tuple[int, str]:
        """Bits for each sample, and chroma subsampling."""
        if self.codec == AV1:
            flags = Cursor(self._coded.find(b"av1C") or b"").take(3)[2]
            chroma = "400" if flags & 16 else {0: "444", 8: "422"}.get(flags & 12, "420")
            return 12 if flags & 32 else 10 if flags & 64 else 8, chroma
        if self.codec == HEVC:
            chroma_format, depth = Cursor(self._coded.find(b"hvcC") or b"").take(18)[16:]
            return 8 + (depth & 7), ("400", "420", "422", "444")[chroma_format & 3]
        return 8, "420"

    @property
    def bits(self) -> int:
        return self._format[0]

    @cached_property
    def samples(self) -> Samples:
        """Grey or RGB, at the file's own depth."""
        check_size(self.coded_size)
        check_size(_stated_size(self._coded))
        with decoding("AVIF" if self.codec == AV1 else "HEIC"):
            samples = self._decoded()
        if samples.shape[1::-1] != self.coded_size:
            raise PhotoError("the picture is not of the size that the file states")
        spare = np.subtract(self.coded_size, self.size)
        left, top = np.clip(np.floor(spare / 2 + self._aperture_offset), 0, spare).astype(int)
        return samples[top : top + self.size[1], left : left + self.size[0]]

    def eight_bit(self, samples: Samples) -> Samples:
        return samples if self.bits == 8 else (samples >> self.bits - 8).astype(np.uint8)

    def warped(self, warp: Warp) -> Samples:
        samples = warped_array(self.samples, warp)
        return samples if self.bits == 8 else samples.clip(0, (1 << self.bits) - 1)

    def _decoded(self) -> Samples:
        if self.codec == JPEG and not self.tiles:
            stream = (self.item.find(b"jpgC") or b"") + self.item.data
            return np.asarray(opened_jpeg(stream))
        file = self.items.alone(self.number, without=(*_TRANSFORMS, b"auxC"))
        if self.codec == AV1:
            import imagecodecs

            return imagecodecs.avif_decode(file, numthreads=usable_cores())
        heif = _pillow_heif().open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        picture = heif[heif.primary_index]
        # The array that pillow-heif gives takes in each row's padding.
        return np.asarray(picture)[:, : picture.size[0]]

    def store(self, samples: Samples, quality: int | None = None) -> None:
        """Replace the coded pixels, keeping the item's number, links and other properties."""
        samples = np.ascontiguousarray(samples)
        if self.codec == JPEG:
            Image.fromarray(samples).save(file := io.BytesIO(), "JPEG", quality=quality or 90)
            self.item.drop(*_CODING)
            self.item.kind, self.item.data, self.item.inline = JPEG, file.getvalue(), False
            self.items.remove(self.tiles)
            self.state_size((samples.shape[1], samples.shape[0]))
            return
        with decoding("picture"):
            fresh = (self._as_av1 if self.codec == AV1 else self._as_hevc)(samples, quality)
        # The profile may be on the grid, on its tiles, or on both.
        colours = [found for found in self._coded.properties if found.kind == b"colr"]
        numbers = []
        for number in fresh.targets(b"dimg", fresh.primary):
            tile = fresh.items[number]
            tile.drop(b"colr")
            tile.properties[:0], tile.hidden = colours, True
            numbers.append(self.items.add(tile))
        self.items.remove(self.tiles)
        self.items.link(b"dimg", self.number, numbers)
        new = fresh.items[fresh.primary]
        self.item.drop(*_CODING)
        kept = self.item.properties
        kept += [c for c in colours if not numbers and not self.item.find(b"colr", c.body[:4])]
        coding = [found for found in new.properties if found.kind in _CODING]
        self.item.properties = sorted(coding + kept, key=lambda found: found.kind in _TRANSFORMS)
        self.item.kind, self.item.data, self.item.inline = new.kind, new.data, new.inline

    def _colour(self) -> Colour:
        body = self.item.find(b"colr", b"nclx") or self._coded.find(b"colr", b"nclx")
        if body:
            cursor = Cursor(body[4:])
            primaries, transfer, matrix = (cursor.number(2) for _ in range(3))
            return Colour(primaries, transfer, matrix, cursor.number(1) >= 128)
        if self.codec == AV1:
            return colour_of(self._coded.data)
        return Colour(UNSPECIFIED, UNSPECIFIED, _BT601, True)

    def _as_av1(self, samples: Samples, quality: int | None) -> Items:
        import imagecodecs

        colour, (bits, chroma) = self._colour(), self._format
        is_lossless = colour.matrix == IDENTITY and chroma == "444" and colour.full_range
        if (
            samples.ndim == 2
        ):  # imagecodecs codes a single channel without loss, at thrice the size.
            samples = np.dstack([samples] * 3)
        if not colour.full_range:
            samples = _squeezed(samples, bits, colour.matrix)
        file = imagecodecs.avif_encode(
            samples,
            100 if is_lossless else quality or _AV1_QUALITY,
            speed=_AV1_SPEED,
            bitspersample=bits,
            pixelformat=f"yuv{chroma}",
            primaries=colour.primaries,
            transfer=colour.transfer,
            matrix=_BT601 if chroma == "400" else colour.matrix,
            numthreads=usable_cores(),
        )
        fresh = Items(bytes(file))
        if not colour.full_range:
            item = fresh.items[fresh.primary]
            item.data = marked_limited_range(item.data)
        return fresh

    def _as_hevc(self, samples: Samples, quality: int | None) -> Items:
        colour, (bits, chroma) = self._colour(), self._format
        height, width = samples.shape[:2]
        # Hardware decoders need a large picture in tiles.
        side = 512
        while -(-width // side) * -(-height // side) > _MAX_TILES:
            side *= 2
        mode = ("L" if samples.ndim == 2 else "RGB") + (f";{bits}" if bits > 8 else "")
        _pillow_heif().encode(
            mode.replace("L;", "I;"),
            (width, height),
            samples.tobytes(),
            file := io.BytesIO(),
            quality=-1 if colour.matrix == IDENTITY else quality or _HEVC_QUALITY,
            chroma=None if chroma == "400" else chroma,
            enc_params={"preset": _HEVC_PRESET, "x265:log-level": "none"},
            tile_size=side if len(self.tiles) > 1 else 0,
            color_primaries=colour.primaries,
            transfer_characteristics=colour.transfer,
            matrix_coefficients=colour.matrix,
            full_range_flag=int(colour.full_range),
        )
        return Items(file.getvalue())


def _stated_size(item: Item) -> Size:
    cursor = Cursor((item.find(b"ispe") or bytes(12))[4:])
    return cursor.number(4), cursor.number(4)


def _squeezed(samples: Samples, bits: int, matrix: int) -> Samples:
    """imagecodecs only codes full range. These colours come out of it as limited range would."""
    red, blue = _LUMA.get(matrix, (0.299, 0.114))
    weights = np.eye(3) if matrix == IDENTITY else np.tile([red, 1 - red - blue, blue], (3, 1))
    step = 1 << bits - 8
    mix = ((224 * np.eye(3) - 5 * weights) * step / ((1 << bits) - 1)).astype(np.float32)
    result = np.empty_like(samples)
    for top in range(0, len(samples), 64):
        result[top : top + 64] = samples[top : top + 64] @ mix.T + (16 * step + 0.5)
    return result
