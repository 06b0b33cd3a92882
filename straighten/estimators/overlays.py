"""What has been laid squarely over a picture, and would be left askew by a tilt."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from straighten.estimators.prints import has_border

Bytes = NDArray[np.uint8]
Boxes = NDArray[np.int32]  # Left, top, width, height and area.

# In 8-bit levels, and as shares of the frame's side.
EDGE_CONTRAST, FLAT = 8, 3
BAR_SPAN, SEAM_SPAN = 0.6, 0.8
LETTER_CONTRAST, DATE_WARMTH = 32, 90
SMALLEST_LETTER, LARGEST_LETTER = 6, 0.12  # In pixels, and as a share of the shorter side.
FEWEST_LETTERS = 5
# Stamps and watermarks keep to this share of the frame at its top or bottom, unless they are long.
MARGIN, LONG_ROW = 0.16, 10
# Gravel and leaves go on above and below any row of them, and letters do not.
CLUTTER = 0.25


def _is_ruled_at(rows: NDArray[np.int16]) -> bool:
    """`rows` are the nine around an edge."""
    steps = abs(np.diff(rows, axis=0)).max(axis=2)
    peaks = steps[3:5].max(axis=0)
    is_ruled = (peaks > EDGE_CONTRAST) & (peaks > 2 * steps[[0, 1, 6, 7]].max(axis=0))
    if is_ruled.mean() < BAR_SPAN:
        return False
    above, below = rows[1][is_ruled], rows[7][is_ruled]
    if any(
        (abs(side - np.median(side, axis=0)).max(axis=1) <= FLAT).mean() > 0.9
        for side in (above, below)
    ):
        return True
    # Between two pictures, the step is of every size and sign.
    return bool(
        is_ruled.mean() > SEAM_SPAN and (above - below).std(axis=0).mean() > 4 * EDGE_CONTRAST
    )


def _has_ruled_edge(pixels: Bytes, grey: Bytes) -> bool:
    """A bar's or a collage's edge, which keeps to one row of pixels across the frame."""
    spans = (cv2.absdiff(grey[5:-3], grey[3:-5]) > EDGE_CONTRAST).mean(axis=1)
    tops = [top for top in np.argsort(-spans)[:12] if spans[top] > BAR_SPAN]
    return any(_is_ruled_at(pixels[top : top + 9].astype(np.int16)) for top in tops)


def _is_lettering(boxes: Boxes, marks: Bytes, tilt: float, is_date: bool) -> bool:
    """`boxes` are marks from left to right that stand on one row."""
    left, top, wide, tall, area = boxes.T
    in_margin = not MARGIN < (top[0] + tall[0] / 2) / len(marks) < 1 - MARGIN
    if len(boxes) < (FEWEST_LETTERS if in_margin else LONG_ROW):
        return False
    start, end, size, foot = left[0], left[-1] + wide[-1], tall.max(), (top + tall).max()
    slope = math.degrees(np.polyfit(left + wide / 2, top + tall, 1)[0])
    # Windows and fence posts are solid, and all alike.
    has_strokes = np.median(area / (wide * tall)) < 0.7 and (
        is_date or wide.std() > 0.08 * wide.mean()
    )
    inked = marks[:, start:end].mean(axis=1)
    around = np.r_[
        inked[max(0, foot - size * 3 // 2) : foot - size], inked[foot : foot + size // 2]
    ]
    return bool(
        has_strokes
        and end - start > 3 * np.median(tall)
        and wide.sum() > (0.35 if is_date else 0.5) * (end - start)
        and around.sum() < CLUTTER * inked[foot - size : foot].sum()
        and abs(slope) < min(0.6, max(0.15, abs(tilt) / 3))
    )


def _has_row_of_letters(marks: Bytes, tilt: float, is_date: bool) -> bool:
    boxes = np.asarray(cv2.connectedComponentsWithStats(marks)[2], np.int32)
    wide, tall = boxes[:, 2], boxes[:, 3]
    boxes = boxes[
        (tall >= SMALLEST_LETTER)
        & (tall <= LARGEST_LETTER * min(marks.shape))
        & (wide <= 2.5 * tall)
    ]
    boxes = boxes[boxes[:, 0].argsort()]
    feet = boxes[:, 1] + boxes[:, 3]
    for foot in np.flatnonzero(
        np.convolve(np.bincount(feet, minlength=2), [1, 1])[1:] >= FEWEST_LETTERS
    ):
        row = boxes[(feet == foot) | (feet == foot + 1)]
        gaps, heights = row[1:, 0] - row[:-1, 0] - row[:-1, 2], row[:, 3]
        breaks = (gaps > 1.6 * heights[1:]) | (abs(np.diff(np.log(heights))) > 0.55)
        if len(row) - breaks.sum() >= FEWEST_LETTERS and any(
            len(run) >= FEWEST_LETTERS and _is_lettering(run, marks, tilt, is_date)
            for run in np.split(row, np.flatnonzero(breaks) + 1)
        ):
            return True
    return False


def _has_lettering(pixels: Bytes, tilt: float) -> bool:
    red, green, blue = cv2.split(pixels)
    kernel = np.ones((min(pixels.shape[:2]) // 50 | 1,) * 2, np.uint8)
    # White, black, and a camera's orange date, which may be no brighter than what lies under it.
    warmth = cv2.subtract(red, blue)
    for plane in (cv2.max(red, green), cv2.bitwise_not(cv2.max(green, blue)), warmth):
        strokes = cv2.morphologyEx(plane, cv2.MORPH_TOPHAT, kernel)
        # Half of the nearest peak follows a letter's outline, however faint or bold it is.
        marks = (strokes > LETTER_CONTRAST) & (strokes > cv2.dilate(strokes, kernel) // 2)
        if plane is warmth:
            is_lit = marks & (warmth > DATE_WARMTH)
            # Its digits may be made of separate segments.
            marks = cv2.morphologyEx(
                is_lit.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 1), np.uint8)
            )
        if _has_row_of_letters(marks.view(np.uint8), tilt, plane is warmth):
            return True
    return False


def find_overlay(preview: Image.Image, turn: int, tilt: float) -> str | None:
    """Its name, for a sentence. `tilt` is what the scene under it needs."""
    if has_border(preview):
        return "border"
    pixels, grey = np.asarray(preview), np.asarray(preview.convert("L"))
    if _has_ruled_edge(pixels, grey) or _has_ruled_edge(pixels.swapaxes(0, 1), grey.T.copy()):
        return "bar or frame"
    # A camera stamps along its own long side, however it is held.
    ways = [pixels] + [np.rot90(pixels, turn // 90).copy()] * bool(turn)
    return "lettering" if any(_has_lettering(each, tilt) for each in ways) else None
