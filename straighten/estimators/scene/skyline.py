"""The horizon at sea or on a plain: one straight edge across the frame, with only sky above it.

Segments miss it, because haze makes it faint and boats and rocks cut it into pieces.
"""

import cv2
import numpy as np
from PIL import Image

from straighten.decide.belief import Floats

# In pixels: the width of a strip, and how far an edge may stray from a straight line.
STRIP = 8
STRAY = 0.45
BINS_PER_PIXEL = 2
# In 8-bit levels a pixel: how much sky changes from side to side.
SKY_ROUGHNESS = 1.0
# JPEG's blocks leave steps in a smooth sky, which follow the frame. They are fainter than this.
FAINTEST = 1.5
NEAR_ROWS = 21
# An edge this close to the frame is a border.
FRAME_MARGIN = 0.03


def _edges_under_sky(image: Image.Image, tilt: float) -> tuple[Floats, Floats, Floats]:
    """Their x, y and weight in upright strips of the tilted image. Brighter above is negative."""
    width, height = image.size
    turn = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), tilt, 1)
    levels = np.asarray(image.convert("L"), np.float32)
    grey = cv2.warpAffine(levels, turn, image.size, borderMode=cv2.BORDER_REPLICATE)
    size = (max(1, width // STRIP), height)
    across, slope = (
        cv2.resize(change / 8, size, interpolation=cv2.INTER_AREA)
        for change in (abs(cv2.Sobel(grey, cv2.CV_32F, 1, 0)), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    )

    above = np.roll(
        np.cumsum(np.asarray(across, np.float32), axis=0) / np.arange(1, height + 1)[:, None],
        4,
        axis=0,
    )
    near = np.roll(cv2.blur(across, (1, NEAR_ROWS)), NEAR_ROWS // 2 + 4, axis=0)
    under_sky = np.exp(-((np.maximum(above, near) / SKY_ROUGHNESS) ** 2))
    steepness = abs(slope)
    distinct = steepness / (cv2.blur(steepness, (1, NEAR_ROWS)) + 0.2)
    weights = under_sky * (distinct / 1.5 - 0.6).clip(0, 1) * (steepness / FAINTEST - 1).clip(0, 1)

    peaks = steepness >= cv2.dilate(steepness, np.ones((5, 1), np.uint8))
    rows, strips = np.nonzero((peaks & (weights > 0.05))[1:-1])
    before, peak, after = (steepness[rows + step, strips] for step in range(3))
    rows += 1
    x = (strips + 0.5) * width / size[0] - 0.5
    y = rows + (after - before) / (2 * (2 * peak - before - after) + 1e-6)
    back = cv2.invertAffineTransform(turn) @ np.stack([x, y, np.ones_like(x)])
    inside = (abs(back.T / image.size - 0.5) < 0.5 - FRAME_MARGIN).all(axis=1)
    signed = (weights * np.sign(slope))[rows, strips] / size[0]
    return x[inside] - width / 2, y[inside], signed[inside]


def spans(image: Image.Image, tilts: Floats) -> Floats:
    """For each of `tilts`, the share of the frame's width that its best skyline crosses."""
    middle = float(tilts.mean())
    x, y, weights = _edges_under_sky(image, middle)
    if not len(x):
        return np.zeros_like(tilts)
    heights = y - np.tan(np.radians(tilts - middle))[:, None] * x
    bins = np.rint((heights - heights.min()) * BINS_PER_PIXEL).astype(int)
    count = bins.max() + 1
    cells = bins + count * np.arange(len(tilts))[:, None]
    sums = np.bincount(cells.ravel(), np.tile(weights, len(tilts)), count * len(tilts))
    kernel = np.exp(-0.5 * (np.arange(-4, 5) / (STRAY * BINS_PER_PIXEL)) ** 2)
    lines = cv2.filter2D(
        sums.reshape(-1, count).astype(np.float32), -1, kernel[None], borderType=cv2.BORDER_CONSTANT
    )
    best: Floats = abs(lines).max(axis=1).astype(np.float64)
    return best
