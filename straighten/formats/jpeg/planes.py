"""Resample a JPEG's colour at the size at which it is stored, which is most often a quarter."""

from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from straighten.cores import side_by_side
from straighten.correct.resampling import warped_plane
from straighten.formats.pixels import Samples
from straighten.geometry import Size, Warp, projective

_ROWS_AT_ONCE = 64
_BLACK = (0, 128, 128)


def _reduced(size: Size, factors: Size) -> Size:
    return -(-size[0] // factors[0]), -(-size[1] // factors[1])


def _apart(image: Image.Image, coarser: Size) -> list[Samples]:
    planes = [
        np.empty(_reduced(image.size, each)[::-1], np.uint8) for each in ((1, 1), coarser, coarser)
    ]

    def work(top: int) -> None:
        bands = image.crop((0, top, image.width, min(image.height, top + _ROWS_AT_ONCE))).split()
        planes[0][top : top + _ROWS_AT_ONCE] = np.asarray(bands[0])
        for plane, band in zip(planes[1:], bands[1:], strict=True):
            plane[top // coarser[1] :][: _ROWS_AT_ONCE // coarser[1]] = np.asarray(
                band.reduce(coarser)
            )

    side_by_side(work, range(0, image.height, _ROWS_AT_ONCE))
    return planes


def _together(planes: list[Samples], coarser: Size) -> Image.Image:
    """Each colour sample is repeated, so that the encoder's averaging gives it back."""
    height, width = planes[0].shape
    image = Image.new("YCbCr", (width, height), None)

    def work(top: int) -> None:
        bands = [luma := planes[0][top : top + _ROWS_AT_ONCE]]
        for plane in planes[1:]:
            small = plane[top // coarser[1] :][: _ROWS_AT_ONCE // coarser[1]]
            large = cv2.resize(
                small, None, fx=coarser[0], fy=coarser[1], interpolation=cv2.INTER_NEAREST
            )
            bands.append(large[: len(luma), :width])
        image.paste(Image.merge("YCbCr", [Image.fromarray(band) for band in bands]), (0, top))

    side_by_side(work, range(0, height, _ROWS_AT_ONCE))
    return image


def warped_ycbcr(image: Image.Image, warp: Warp, coarser: Size) -> Image.Image:
    """Closes `image`, to free its memory. `coarser` is how many pixels share a colour sample."""
    planes = _apart(image, coarser)
    image.close()
    scaling = projective(np.diag(coarser))
    homography = np.linalg.inv(scaling) @ warp.homography @ scaling
    small = Warp.of(_reduced(warp.source_size, coarser), _reduced(warp.size, coarser), homography)
    small = replace(small, has_ground=warp.has_ground)
    for index, own in enumerate((warp, small, small)):
        planes[index] = warped_plane(planes[index], own, _BLACK[index])
    return _together(planes, coarser)
