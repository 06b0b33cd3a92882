"""JPEG XL. A quarter turn changes the header alone, and only a tilt codes the pixels anew."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import imagecodecs
from PIL import Image

from straighten.cores import usable_cores
from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats.base import Photo, check_size
from straighten.formats.boxes import box, read_boxes
from straighten.formats.jxl.header import with_orientation
from straighten.formats.metadata.changes import Change, refuse_panorama, updated_exif, updated_xmp
from straighten.formats.pixels import Samples, decoding, preview_of, warped_array
from straighten.geometry import Correction
from straighten.reasons import Reason

Boxes = list[tuple[bytes, bytes]]

_START: Boxes = [(b"JXL ", b"\r\n\x87\n"), (b"ftyp", b"jxl \0\0\0\0jxl ")]
_WHOLE, _PART, _LEVEL, _INDEX = b"jxlc", b"jxlp", b"jxll", b"jxli"
_EXIF, _XMP, _BROTLI, _GAIN_MAP = b"Exif", b"xml ", b"brob", b"jhgm"
_JPEG_RECIPE = b"jbrd"  # Gives back the JPEG that the file was made from, byte for byte.
_MOST_METADATA = 16 << 20
_LINEAR, _SRGB, _P3, _CUSTOM = 8, 13, 11, 2
# A lossy file does not say how it was saved; this is finer than nearly all of them.
_DISTANCE, _EFFORT = 0.6, 3


def _boxes(data: bytes) -> Boxes:
    if data.startswith(b"\xff\x0a"):
        return [(_WHOLE, data)]
    boxes, end = [], 0
    for each in read_boxes(data):
        kind, body, end = each.kind, bytes(each.body), each.end
        if kind == _BROTLI and body[:4] in (_EXIF, _XMP):
            kind, body = body[:4], bytes(imagecodecs.brotli_decode(body[4:], out=_MOST_METADATA))
        boxes.append((kind, body))
    if any(data[end:]):
        raise PhotoError("the JPEG XL file is truncated")
    return boxes


def _codestream(boxes: Boxes) -> bytes:
    return b"".join(body[4 * (kind == _PART) :] for kind, body in boxes if kind in (_WHOLE, _PART))


def _exif_start(body: bytes) -> int:
    return 4 + int.from_bytes(body[:4])


class Jxl(Photo):
    keeps_pixels = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._colours: dict[str, Any] = {}
        with decoding("JPEG XL file"):
            self._boxes = _boxes(data)
            info = imagecodecs.jpegxl_info(data, keeporientation=True)
            # A lossy picture with a profile decodes to linear sRGB, which would band and clip it.
            if info["xyb"] and info["transfer"] == _LINEAR and info["dtype"].kind == "u":
                self._colours = {"transfer": _SRGB} | (
                    {"primaries": _P3} if info["primaries"] else {}
                )
                info = imagecodecs.jpegxl_info(data, keeporientation=True, **self._colours)
        if info["animation"] or info["frames"] > 1:
            raise Skip("it is an animation")
        if any(info["extrachannels"]) or len(info["extrachannels"]) > 1:
            raise Skip("JPEG XL channels besides colour and alpha are not supported")
        self._info, bodies = info, dict(reversed(self._boxes))
        self.size, self.orientation = info["shape"][1::-1], int(info["orientation"])
        check_size(self.size)
        self.pixel_bytes = 4 * info["dtype"].itemsize
        exif = bodies.get(_EXIF, b"")
        self.exif, self.xmp = exif[_exif_start(exif) :], bodies.get(_XMP)
        refuse_panorama(self.xmp)

    @cached_property
    def _samples(self) -> Samples:
        with decoding("JPEG XL file"):
            return imagecodecs.jpegxl_decode(
                self.data, keeporientation=True, numthreads=usable_cores(), **self._colours
            )

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        return preview_of(self._samples, longest, self.orientation)

    def check_tilt(self) -> None:
        if any(_GAIN_MAP in (kind, body[:4]) for kind, body in self._boxes):
            raise CannotTilt("its gain map could not follow the pixels")

    def _encoded(self, samples: Samples, quality: int | None) -> Boxes:
        info = self._info
        options = {name: info[name] for name in ("primaries", "transfer", "whitepoint", "gamma")}
        if info["transfer"] is None or _CUSTOM in (info["primaries"], info["whitepoint"]):
            options = {"iccprofile": info["iccprofile"]}
        if samples.dtype.kind == "u":
            samples = samples.clip(0, (1 << info["bitspersample"]) - 1)
            options["bitspersample"] = info["bitspersample"]
        elif self._samples.min() >= 0:  # Sharp edges ring below zero, which the encoder refuses.
            samples = samples.clip(0)
        # A recompressed JPEG is lossy without being in XYB.
        if info["xyb"] or any(kind == _JPEG_RECIPE for kind, _ in self._boxes):
            options |= {"level": quality} if quality else {"distance": _DISTANCE}
        has_alpha = bool(info["extrachannels"])
        with decoding("JPEG XL file"):
            data = imagecodecs.jpegxl_encode(
                samples, effort=_EFFORT, hasalpha=has_alpha, numthreads=usable_cores(), **options
            )
        return _boxes(bytes(data))

    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        (correction,) = corrections
        change, coded = Change(correction, correction.orientation(self.orientation)), self._boxes
        if correction.resamples or (correction.bake and change.orientation != 1):
            self.check_tilt()
            warp = correction.warp(self.size, self.orientation, upright=True)
            samples = warped_array(self._samples, warp, alpha=bool(self._info["extrachannels"]))
            change, coded = (
                Change(correction, 1, warp, samples),
                self._encoded(samples, correction.quality),
            )
        codestream = _codestream(coded)
        if not change.warp and change.orientation != self.orientation:
            try:
                codestream = with_orientation(codestream, change.orientation)
            except ValueError as obstacle:
                raise Skip(
                    f"not turned: {obstacle}; --bake turns its pixels", Reason.CANNOT_TURN
                ) from None
        bodies = dict(reversed(self._boxes))
        prefix = bodies[_EXIF][: _exif_start(bodies[_EXIF])] if self.exif else bytes(4)
        # The header holds the orientation, so a file without EXIF needs none.
        exif = updated_exif(self.exif, change) if self.exif or correction.write_angle else None
        xmp = updated_xmp(self.xmp, change)
        is_same_size = (len(exif or b""), len(xmp or b"")) == (
            len(self.exif or b""),
            len(self.xmp or b""),
        )
        replaced = {*dict(_START), _WHOLE, _PART, _LEVEL, _INDEX, _EXIF, _XMP}
        replaced |= set() if is_same_size and not change.warp else {_JPEG_RECIPE}
        boxes = [each for each in coded if each[0] == _LEVEL]
        boxes += [
            (kind, body) for kind, body in ((_EXIF, exif and prefix + exif), (_XMP, xmp)) if body
        ]
        boxes += [each for each in self._boxes if each[0] not in replaced]
        if not boxes and self.data.startswith(b"\xff\x0a"):
            return codestream
        return b"".join(box(*each) for each in (*_START, *boxes, (_WHOLE, codestream)))
