"""Rotate and crop frames plane by plane, so that their colours are never converted."""

from dataclasses import replace
from typing import Any

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange
from numpy.typing import NDArray

from straighten.decide.belief import Floats
from straighten.formats.video.decoding import Picture
from straighten.geometry import Correction, Matrix, Region, Size, cropped_size
from straighten.options import Crop

COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")


def common_crop(size: Size, tilts: Floats, crop: Crop) -> Size:
    """One rectangle for every tilt, with the even sides that encoders need."""
    cos, sin = abs(np.cos(np.radians(tilts))), abs(np.sin(np.radians(tilts)))

    def spanned(width: float, height: float) -> Floats:
        return np.array([(width * cos + height * sin).max(), (width * sin + height * cos).max()])

    if crop == "none":
        halves = np.ceil(spanned(*size) / 2 - 1e-9)
    else:
        shape = size if crop == "aspect" else cropped_size(size, float(abs(tilts).max()), crop)
        halves = np.floor(np.multiply(shape, min(size / spanned(*shape))) / 2 + 1e-9)
    return max(2, 2 * int(halves[0])), max(2, 2 * int(halves[1]))


def _samples(plane: VideoPlane, bits: int) -> NDArray[Any]:
    rows = np.frombuffer(memoryview(plane), np.uint8, plane.height * plane.line_size)
    return rows.reshape(plane.height, -1).view("u1" if bits == 8 else "<u2")[:, : plane.width]


def _by_index(matrix: Matrix, offset: Matrix) -> Matrix:
    """OpenCV counts from the first pixel's centre."""
    return np.column_stack([matrix, offset + matrix.sum(axis=1) / 2 - 0.5])


class Warper:
    """Gives frame after frame its tilt, in one bicubic resampling."""

    def __init__(self, picture: Picture, correction: Correction, *, upright: bool) -> None:
        tilts = np.array(correction.tilts or [correction.tilt])
        width, height = common_crop(picture.shown_size, tilts, correction.crop)
        unit = picture.shown_size[0]
        self._correction = replace(
            correction, tilts=(), region=Region(0.5, 0.5, width / unit, height / unit)
        )
        self._picture, self._upright, self._tilts = picture, upright, tilts
        self._done, self.quality = 0, correction.quality
        width, height = self._correction.warp(
            picture.size, picture.orientation, upright=upright
        ).size
        self.size = width - width % 2, height - height % 2
        self.orientation = 1 if upright else correction.orientation(picture.orientation)

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        """For planar frames of 8 or 10 bits."""
        self._picture.check_shape(frame)
        # A single tilt stands for all frames.
        tilt = float(self._tilts[min(self._done, len(self._tilts) - 1)])
        self._done += 1
        warp = replace(self._correction, tilt=tilt).warp(
            self._picture.size, self._picture.orientation, upright=self._upright
        )
        result = av.VideoFrame(*self.size, frame.format.name)
        for name in (*COLOUR_TAGS, "pts", "time_base"):
            setattr(result, name, getattr(frame, name))
        bits = frame.format.components[0].bits
        full_range = frame.color_range == ColorRange.JPEG
        black = (0, 0, 0) if frame.format.is_rgb else (0 if full_range else 16, 128, 128)
        border = cv2.BORDER_CONSTANT if self._correction.crop == "none" else cv2.BORDER_REPLICATE
        for source, target, fill in zip(frame.planes, result.planes, black, strict=False):
            coarser = np.round(
                np.divide((frame.width, frame.height), (source.width, source.height))
            )
            scale = np.divide((frame.width, frame.height), self._picture.size) / coarser
            cv2.warpAffine(
                _samples(source, bits),
                _by_index(scale[:, None] * warp.matrix * coarser, scale * warp.offset),
                (target.width, target.height),
                _samples(target, bits),
                cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP,
                border,
                (fill << bits - 8,),
            )
            if bits > 8:  # Cubic interpolation overshoots.
                _samples(target, bits).clip(0, (1 << bits) - 1, out=_samples(target, bits))
        return result
