"""Rotate and crop with Pillow, in one bicubic resampling, a tile at a time on all cores."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from straighten.cores import side_by_side
from straighten.geometry import Correction, Warp, projective

Box = tuple[int, int, int, int]
Fill = float | tuple[int, ...] | None

TILE = 512
# Bicubic interpolation reads two pixels to each side.
_REACH = 3


def _each_tile(warp: Warp, work: Callable[[Box, Box, Callable[..., Image.Image]], None]) -> None:
    """Call `work` with each tile's box, the source box that it shows, and the transform between."""
    resample = Image.Resampling.NEAREST if warp.is_exact else Image.Resampling.BICUBIC

    def tile(corner: tuple[int, int]) -> None:
        left, top = corner
        right, bottom = min(left + TILE, warp.size[0]), min(top + TILE, warp.size[1])
        corners = np.array([(left, top), (right, top), (left, bottom), (right, bottom)])
        shown = warp.source_points(corners)
        low = np.clip(shown.min(axis=0) - _REACH, 0, np.subtract(warp.source_size, 1)).astype(int)
        high = np.clip(shown.max(axis=0) + _REACH, low + 1, warp.source_size).astype(int)
        local = projective(offset=-low) @ warp.homography @ projective(offset=corner)
        numbers = (local / local[2, 2]).ravel().tolist()
        method = Image.Transform.AFFINE if warp.is_affine else Image.Transform.PERSPECTIVE

        def transform(piece: Image.Image, fill: Fill) -> Image.Image:
            size = (right - left, bottom - top)
            return piece.transform(size, method, numbers, resample, fillcolor=fill)

        work((left, top, right, bottom), (*low.tolist(), *high.tolist()), transform)

    width, height = warp.size
    side_by_side(tile, [(x, y) for y in range(0, height, TILE) for x in range(0, width, TILE)])


def warped(image: Image.Image, warp: Warp, fill: Fill = None) -> Image.Image:
    """For modes that Pillow interpolates well: L, LA, RGB, RGBA, CMYK, YCbCr, I and F.

    `fill` shows where the result reaches past the source; the default is zero in every band.
    """
    image.load()
    result = Image.new(image.mode, warp.size, None)

    def work(box: Box, source: Box, transform: Callable[..., Image.Image]) -> None:
        result.paste(transform(image.crop(source), fill), box)

    _each_tile(warp, work)
    return result


def warped_samples(samples: NDArray[Any], warp: Warp, fill: float = 0) -> NDArray[Any]:
    """For depths that Pillow has no mode for: rows × columns (× channels) of any number type."""
    planes = np.atleast_3d(samples)
    result = np.empty((*warp.size[::-1], planes.shape[2]), samples.dtype)

    def work(box: Box, source: Box, transform: Callable[..., Image.Image]) -> None:
        piece = planes[source[1] : source[3], source[0] : source[2]]
        for channel in range(planes.shape[2]):
            plane = Image.fromarray(piece[..., channel].astype(np.float32))
            values = np.asarray(transform(plane, fill))
            if samples.dtype.kind == "b":
                values = values >= 0.5
            elif samples.dtype.kind in "iu":
                values = values.round().clip(
                    np.iinfo(samples.dtype).min, np.iinfo(samples.dtype).max
                )
            result[box[1] : box[3], box[0] : box[2], channel] = values

    _each_tile(warp, work)
    return result if samples.ndim == 3 else result[..., 0]


def shown_corrected(image: Image.Image, correction: Correction) -> Image.Image:
    """Apply a correction to pixels that are already as a viewer displays them."""
    return warped(image, correction.warp(image.size, 1, upright=True))
