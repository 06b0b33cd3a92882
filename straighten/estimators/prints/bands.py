"""Bands along a scan's sides that are no part of the bed: the scanner's housing, or padding."""

import numpy as np

from straighten.estimators.prints import ground
from straighten.estimators.prints.boxes import Floats, Pixels

_EVEN = 14  # In 8-bit levels.
_LEAST_BED = 0.15


def _band(pixels: Pixels) -> int:
    """How many rows at the top are all of one colour."""
    first = pixels[min(1, len(pixels) - 1)]
    if np.mean(abs(first - np.median(first, axis=0)).max(axis=1) <= _EVEN) < 0.9:
        return 0
    alike = (ground.distance(pixels[1:], np.median(first, axis=0)) <= _EVEN).mean(axis=1) > 0.9
    return 0 if alike.all() else int(alike.argmin()) + 2


def bed_within(glimpse: Pixels) -> Floats | None:
    """Left, top, right and bottom in fractions, if even bands hem in a bed of another colour."""
    views = [np.ascontiguousarray(np.rot90(glimpse, turns)) for turns in (-1, 0, 1, 2)]
    depths = [_band(view) for view in views]
    colours = [np.median(view[1], axis=0) for view in views]
    height, width = glimpse.shape[:2]
    for colour in (each for each, depth in zip(colours, depths, strict=True) if depth):
        left, top, right, bottom = cuts = [
            depth * bool(abs(own - colour).max() <= _EVEN)
            for own, depth in zip(colours, depths, strict=True)
        ]
        bed = glimpse[top : height - bottom, left : width - right]
        if all(cuts) or bed.size < _LEAST_BED * glimpse.size:
            continue
        sides = (bed[:, 0], bed[0], bed[:, -1], bed[-1])
        rim = np.median(np.vstack(sides), axis=0)
        is_even = all(np.mean(abs(side - rim).max(axis=1) <= _EVEN) > 0.6 for side in sides)
        if is_even and ground.is_neutral(rim) and abs(rim - colour).max() > _EVEN:
            return np.asarray(
                np.divide([left, top, width - right, height - bottom], (width, height) * 2)
            )
    return None
