"""The pixels of one TIFF directory: decoded, moved, and stored again in the same way."""

import io
import logging
import re
from collections.abc import Callable

import imagecodecs
import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION as Compression
from tifffile import PHOTOMETRIC as Photometric

from straighten.cores import side_by_side
from straighten.errors import PhotoError, Skip
from straighten.formats.base import check_size
from straighten.formats.metadata.exif import LONG
from straighten.formats.pixels import (
    Samples,
    decoding,
    eight_bit,
    opened_jpeg,
    warped_array,
    warped_indices,
)
from straighten.formats.tiff.tree import (
    BITS,
    COMPRESSION,
    HEIGHT,
    PHOTOMETRIC,
    STRIPS,
    TILES,
    WIDTH,
    Directory,
    Tag,
    Tree,
)
from straighten.geometry import Warp

_FILL_ORDER, DESCRIPTION, _SAMPLES, _ROWS_PER_STRIP, _PLANAR = 266, 270, 277, 278, 284
_T4_OPTIONS, _PREDICTOR, _COLOUR_MAP = 292, 317, 320
_TILE_WIDTH, _TILE_HEIGHT, _EXTRA_SAMPLES, _JPEG_TABLES, _SUBSAMPLING = 322, 323, 338, 347, 530
_ASSOCIATED_ALPHA, _ALPHA = 1, 2
_FAX = {2: "tiff_ccitt", 3: "group3", 4: "group4"}
_LOSSLESS = {
    Compression.NONE,
    Compression.LZW,
    Compression.ADOBE_DEFLATE,
    Compression.DEFLATE,
    Compression.PACKBITS,
    Compression.LZMA,
    Compression.ZSTD,
    *_FAX,
}
# Each colour model's black, as fractions of the largest sample.
_BLACK: dict[int, tuple[float, ...]] = {
    Photometric.MINISWHITE: (1,),
    Photometric.MINISBLACK: (0,),
    Photometric.RGB: (0, 0, 0),
    Photometric.PALETTE: (0,),
    Photometric.MASK: (0,),
    Photometric.SEPARATED: (0, 0, 0, 1),
    Photometric.YCBCR: (0, 0.5, 0.5),
    Photometric.CIELAB: (0, 0, 0),
}
_MODES: dict[int, str] = {Photometric.SEPARATED: "CMYK", Photometric.CIELAB: "LAB"}
_MAX_CHANNELS = 16
_STRIP_BYTES = 1 << 18
_MEAN_JPEG_STEP = 57.625  # Of the standard luminance table, which is quality 50.
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

# tifffile logs each odd tag, which would otherwise land on stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_lossless(directory: Directory) -> bool:
    return directory.number(COMPRESSION, 1) in _LOSSLESS


def can_store(directory: Directory) -> bool:
    return is_lossless(directory) or directory.number(COMPRESSION) == Compression.JPEG


class Raster:
    """`samples` is rows × columns × channels. JPEG's YCbCr is held as RGB."""

    def __init__(self, data: bytes, directory: Directory) -> None:
        self.directory = directory
        self.bits = directory.number(BITS, 1)
        self.compression = directory.number(COMPRESSION, 1)
        self.model = directory.number(PHOTOMETRIC)
        self.is_planar = directory.number(_PLANAR) == 2
        self.tile = directory.number(_TILE_WIDTH), directory.number(_TILE_HEIGHT)
        if self.compression == Compression.JPEG and self.model == Photometric.YCBCR:
            self.model = Photometric.YCBCR if self.is_planar else Photometric.RGB
        check_size(directory.size)
        check_size(self.tile)
        channels = directory.number(_SAMPLES, 1)
        if (
            self.model not in _BLACK
            or not len(_BLACK[self.model]) <= channels <= _MAX_CHANNELS
            or len(set(directory.numbers(BITS))) > 1
            or (self.compression in _FAX and self.bits * channels != 1)
            or self.compression not in tifffile.TIFF.DECOMPRESSORS
            or (self.model == Photometric.YCBCR and directory.number(_SUBSAMPLING, 2) != 1)
        ):
            raise Skip("this TIFF's colour model or compression is not supported")
        # A TiffFile is a reference cycle, and would keep the bytes of a stream that stays open.
        with decoding("TIFF"), io.BytesIO(data) as stream, tifffile.TiffFile(stream) as file:
            file.filehandle.seek(directory.offset)
            page = tifffile.TiffPage(file, index=0)
            if (*page.shaped[1:4], page.samplesperpixel) != (1, *directory.size[::-1], channels):
                raise PhotoError("the TIFF is not a flat picture of the size that it states")
            if len(page.dataoffsets) < np.prod(page.chunked):
                raise PhotoError("the TIFF is damaged: part of the picture is missing")
            planes = page.asarray(squeeze=False)[:, 0]
            samples = np.moveaxis(planes[..., 0], 0, -1) if len(planes) > 1 else planes[0]
        if samples.dtype.kind == "c":
            raise Skip("a TIFF of complex numbers is not a photo")
        self.samples: Samples = samples

    def picture(self, samples: Samples) -> Image.Image:
        """In 8 bits, and in a mode that Pillow can convert to RGB."""
        count = len(_BLACK[self.model])
        colours = samples[..., :count]
        if self.model == Photometric.PALETTE:
            return Image.fromarray(self._palette().take(colours[..., 0], axis=0, mode="clip"))
        if self.model == Photometric.MINISWHITE:
            colours = ~colours if colours.dtype == bool else self._peak() - colours
        if 1 < self.bits < 8:
            colours = colours * np.uint8(255 // self._peak())
        if mode := (_MODES | {Photometric.YCBCR: "YCbCr"}).get(self.model):
            is_float = colours.dtype.kind == "f"
            top = colours.clip(0, 1) * 255 if is_float else colours >> max(self.bits - 8, 0)
            image = Image.frombytes(mode, colours.shape[1::-1], top.astype(np.uint8).tobytes())
            return image.convert("RGB")
        image = eight_bit(colours)
        if self.directory.number(_EXTRA_SAMPLES) in (_ASSOCIATED_ALPHA, _ALPHA):
            image.putalpha(eight_bit(samples[..., min(count, samples.shape[2] - 1)]))
        return image

    def warped(self, warp: Warp) -> Samples:
        samples = self.samples
        if self.model == Photometric.PALETTE and self.bits > 1:
            indices = warped_indices(samples[..., 0], self._palette(), warp)[..., None]
            extras = [warped_array(samples[..., 1:], warp)] if samples.shape[2] > 1 else []
            return np.dstack([indices, *extras])
        fills = [round(share * self._peak()) for share in _BLACK[self.model]]
        if self.bits == 1:
            is_palette = self.model == Photometric.PALETTE
            white = self._palette()[:2].sum(axis=1).argmax() if is_palette else not fills[0]
            return warped_array(samples, warp, fill=int(white))
        is_lab = self.model == Photometric.CIELAB and samples.dtype.kind == "u"
        if any(fills) or is_lab:
            planes = []
            for channel, fill in enumerate(fills + [0] * (samples.shape[2] - len(fills))):
                # Lab's two colour axes are signed.
                kind = f"i{samples.itemsize}" if is_lab and channel in (1, 2) else samples.dtype
                plane = warped_array(samples[..., channel].view(kind), warp, fill=fill)
                planes.append(plane.view(samples.dtype))
            result = np.dstack(planes)
        else:
            has_alpha = self.directory.numbers(_EXTRA_SAMPLES) == (_ALPHA,)
            result = warped_array(samples, warp, alpha=has_alpha and samples.shape[2] > 1)
        is_narrow = samples.dtype.kind == "u" and self.bits < 8 * samples.itemsize
        return result.clip(0, self._peak()) if is_narrow else result

    def store(self, samples: Samples, target: Directory, quality: int | None) -> None:
        """Put new pixels in a copy of this raster's directory."""
        height, width, channels = samples.shape
        planes = np.split(samples, channels, axis=2) if self.is_planar else [samples]
        is_tiled = TILES in target.stored and all(self.tile)
        across, down = self.tile if is_tiled else (width, self._strip_rows(samples))
        encode = self._encoder(target, quality)

        def segment(piece: Samples) -> bytes:
            if is_tiled:
                missing = (0, down - piece.shape[0]), (0, across - piece.shape[1]), (0, 0)
                piece = np.pad(piece, missing, "edge")
            encoded = bytes(encode(np.ascontiguousarray(piece)))
            is_reversed = target.number(_FILL_ORDER) == 2 and is_lossless(target)
            return encoded.translate(_REVERSED_BITS) if is_reversed else encoded

        pieces = [
            plane[top : top + down, left : left + across]
            for plane in planes
            for top in range(0, height, down)
            for left in range(0, width, across)
        ]
        with decoding("TIFF"):
            target.stored = {TILES if is_tiled else STRIPS: side_by_side(segment, pieces)}
        if not is_tiled:
            target.set_numbers(_ROWS_PER_STRIP, [down], LONG)
        self._describe(samples, target)

    def _describe(self, samples: Samples, target: Directory) -> None:
        target.set_numbers(WIDTH, [samples.shape[1]], LONG)
        target.set_numbers(HEIGHT, [samples.shape[0]], LONG)
        # tifffile notes an array's shape here, and trusts it when it reads the file.
        if (description := target.raw(DESCRIPTION)).startswith(b'{"shape": ['):
            old, new = (b"%d, %d" % array.shape[:2] for array in (self.samples, samples))
            description = re.sub(rb"\b%s(?=(, \d+)?\])" % old, new, description, count=1)
            target.tags[DESCRIPTION] = Tag(target.tags[DESCRIPTION].kind, description)

    def _peak(self) -> int:
        kind = self.samples.dtype.kind
        return 1 if kind == "f" else (1 << self.bits - (kind == "i")) - 1

    def _palette(self) -> Samples:
        levels = np.array(self.directory.numbers(_COLOUR_MAP))
        if len(levels) < 6 or len(levels) % 3 or self.samples.dtype.kind not in "bu":
            raise PhotoError("the TIFF's palette is damaged")
        # Some writers give 8-bit levels where 16 are due.
        levels = levels >> 8 if levels.max() > 255 else levels
        return levels.reshape(3, -1).T[: 1 << self.bits].astype(np.uint8)

    def _strip_rows(self, samples: Samples) -> int:
        rows = self.directory.number(_ROWS_PER_STRIP)
        if 0 < rows < len(self.samples) and (is_lossless(self.directory) or rows % 16 == 0):
            return rows
        if self.bits == 1:  # Fax programs expect a page in one strip.
            return len(samples)
        return min(len(samples), 16 * max(1, _STRIP_BYTES // (16 * samples[0].nbytes)))

    def _encoder(
        self, target: Directory, quality: int | None
    ) -> Callable[[Samples], bytes | bytearray]:
        if self.compression in _FAX:
            return self._fax
        if self.compression == Compression.JPEG:
            return self._jpeg_encoder(target, quality)
        return self._lossless

    def _lossless(self, piece: Samples) -> bytes | bytearray:
        rows = len(piece)
        predictor = self.directory.number(_PREDICTOR, 1)
        if self.bits == 1:
            piece = np.packbits(piece.reshape(rows, -1), axis=1)
        elif self.bits < 8 * piece.itemsize:
            if piece.dtype.kind != "u" or predictor != 1:
                raise Skip(f"this kind of {self.bits}-bit TIFF cannot be written")
            bits = piece.reshape(rows, -1, 1) >> np.arange(self.bits, dtype=np.uint8)[::-1] & 1
            piece = np.packbits(bits.reshape(rows, -1), axis=1)
        else:
            if predictor == 2:
                piece = imagecodecs.delta_encode(piece.view(f"u{piece.itemsize}"), axis=1)
            if predictor > 2:  # The floating-point predictors fix their own byte order.
                piece = tifffile.TIFF.PREDICTORS[predictor](piece, axis=1)
            else:
                piece = piece.astype(self.directory.order + piece.dtype.char, copy=False)
        if self.compression == Compression.PACKBITS:  # No run may cross the end of a row.
            return bytes(
                imagecodecs.packbits_encode(piece.reshape(rows, -1).view(np.uint8), axis=-1)
            )
        encoded: bytes = tifffile.TIFF.COMPRESSORS[self.compression](piece.tobytes())
        return encoded

    def _fax(self, piece: Samples) -> bytes:
        options = {_ROWS_PER_STRIP: len(piece)}
        if self.compression == Compression.CCITTFAX3:
            options[_T4_OPTIONS] = self.directory.number(_T4_OPTIONS)
        file = io.BytesIO()
        image = Image.fromarray(piece[..., 0])
        image.save(file, "TIFF", compression=_FAX[self.compression], tiffinfo=options)
        return b"".join(Tree(file.getvalue()).chain[0].stored[STRIPS])

    def _jpeg_encoder(
        self, target: Directory, quality: int | None
    ) -> Callable[[Samples], bytes | bytearray]:
        """Each new segment carries its own tables, which are about as fine as the old ones."""
        first = bytes(next(iter(self.directory.stored.values()))[0])
        tables = self.directory.raw(_JPEG_TABLES)
        with decoding("TIFF"):
            header = opened_jpeg(tables[:-2] + first[2:] if tables else first)
            scale = 100 * np.mean(header.quantization[0]) / _MEAN_JPEG_STEP
        quality = quality or max(75, round(100 - scale / 2))
        target.tags.pop(_JPEG_TABLES, None)
        is_ycbcr = self.model != self.directory.number(PHOTOMETRIC)
        sampling = {(1, 1): "444", (2, 1): "422", (1, 2): "440"}.get(header.layer[0][1:3], "420")

        def encode(piece: Samples) -> bytes | bytearray:
            space = {1: "GRAYSCALE", 3: "RGB", 4: "CMYK"}[piece.shape[2]]
            encoded: bytes = imagecodecs.jpeg8_encode(
                piece,
                quality,
                colorspace=space,
                outcolorspace="YCBCR" if is_ycbcr else space,
                subsampling=sampling if is_ycbcr else "444",
                optimize=True,
            )
            return encoded

        return encode
