"""A video's rotation flag: the 3 × 3 matrix of fixed-point numbers that MP4 and FFmpeg share."""

import numpy as np
from numpy.typing import NDArray

from straighten.errors import Skip
from straighten.geometry import Size, display_matrix

_ONE = 1 << 16


def flag_for(orientation: int, size: Size = (0, 0)) -> list[int]:
    """Apple's players need the shift that brings a turned picture of this `size` back in view."""
    display = display_matrix(orientation)
    shift = -np.minimum(display * size, 0).sum(axis=1)
    rows = np.column_stack([np.vstack([display.T, shift]) * _ONE, (0, 0, 1 << 30)])
    return [round(number) for number in rows.flat]


def flagged_orientation(flag: NDArray[np.int32]) -> int:
    display = flag.reshape(3, 3)[:2, :2].T.astype(float)
    if not display.any():
        return 1
    display /= np.maximum(np.hypot(*display), 1)
    for orientation in range(1, 9):
        if np.allclose(display, display_matrix(orientation), atol=0.01):
            return orientation
    raise Skip("its rotation flag is not a quarter turn")
