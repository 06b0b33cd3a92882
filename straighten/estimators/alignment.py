"""How far the camera moved between two pictures, which may be exposed or focused differently."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

SIDE = 384
CORNERS = 200
# Of the corners: those that have to move as one. The rest may be clipped, blurred or walking by.
LEAST_SHARE, FEWEST = 0.2, 12
# In 8-bit levels: local contrast below this is noise.
NOISE = 2.0


@dataclass(frozen=True)
class Movement:
    rotation: float  # In degrees.
    shift: float  # Of the centre, in lengths of the frame.
    zoom: float


def thumbnail_of(preview: Image.Image) -> Image.Image:
    scale = SIDE / max(preview.size)
    size = max(1, round(preview.width * scale)), max(1, round(preview.height * scale))
    return preview.convert("L").resize(size, Image.Resampling.BILINEAR)


def _detail(thumbnail: Image.Image, size: tuple[int, int]) -> NDArray[np.uint8]:
    """The middle of it, with the same contrast everywhere, whatever the exposure."""
    left, top = (thumbnail.width - size[0]) // 2, (thumbnail.height - size[1]) // 2
    grey = np.asarray(thumbnail, np.float32)[top : top + size[1], left : left + size[0]]
    detail = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.blur(grey, (13, 13))
    evened = detail / (cv2.blur(abs(detail), (13, 13)) + NOISE)
    return np.asarray((128 + 60 * evened).clip(0, 255), np.uint8)


def movement(one: Image.Image, other: Image.Image) -> Movement | None:
    """For two thumbnails. None if they do not show the same view."""
    size = min(one.width, other.width), min(one.height, other.height)
    before, after = _detail(one, size), _detail(other, size)
    corners = cv2.goodFeaturesToTrack(before, CORNERS, 0.02, SIDE / 32)
    if corners is None or len(corners) < FEWEST:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before, after, corners, corners.copy(), winSize=(17, 17)
    )
    back, returned, _ = cv2.calcOpticalFlowPyrLK(
        after, before, moved, moved.copy(), winSize=(17, 17)
    )
    followed = (found & returned == 1) & (np.linalg.norm(back - corners, axis=2) < 0.5)
    needed = max(FEWEST, LEAST_SHARE * len(corners))
    if followed.sum() < needed:
        return None
    start, end = (points[followed] - np.divide(size, 2) for points in (corners, moved))
    fit, agreeing = cv2.estimateAffinePartial2D(start, end, ransacReprojThreshold=0.7)
    if fit is None or agreeing.sum() < needed:
        return None
    (cos, sin), shift = fit[:, 0], math.hypot(*fit[:, 2]) / SIDE
    return Movement(math.degrees(math.atan2(sin, cos)), shift, math.hypot(cos, sin))
