"""The two views on a stereo card, which are one print."""

import cv2
import numpy as np

from straighten.estimators.prints.boxes import Box, Pixels, normals

_SIDE, _MARGIN = 64, 13
_ALIKE = 0.7


def _small(pixels: Pixels, box: Box) -> Pixels:
    grid = np.float32([(2 * _SIDE, 2 * _SIDE), (0, 2 * _SIDE), (0, 0)])
    matrix = cv2.getAffineTransform(box.corners[:3].astype(np.float32), grid)
    grey = cv2.warpAffine(pixels, matrix, (2 * _SIDE, 2 * _SIDE)).mean(axis=2, dtype=np.float32)
    grey = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    # Any two landscapes agree on a bright sky, so only detail counts.
    return np.asarray(cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 6))


def are_a_pair(pixels: Pixels, one: Box, other: Box) -> bool:
    apart = abs(normals(one.tilt)[:2] @ (one.centre - other.centre)) / one.sides
    is_beside = apart.min() < 0.06 and apart.max() < 1.12
    if (
        not is_beside
        or abs(one.tilt - other.tilt) > 1
        or abs(one.sides / other.sides - 1).max() > 0.08
    ):
        return False
    inner = _small(pixels, one)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    return bool(
        cv2.matchTemplate(_small(pixels, other), inner, cv2.TM_CCOEFF_NORMED).max() > _ALIKE
    )
