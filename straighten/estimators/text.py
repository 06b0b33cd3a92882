"""A page of writing: its rows give the tilt, and the shapes of typed Latin letters the way up."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from straighten.decide.belief import Floats
from straighten.estimators.prints.boxes import Box, Mask, Pixels
from straighten.geometry import rotation, split_angle

# In 8-bit levels, and as shares of the page.
DARKEST_PAPER, PAPER_VARIES, LEAST_PAPER = 130, 45, 0.7
LEAST_INK, MOST_INK, LARGEST_MARK = 0.001, 0.25, 0.02
TALLEST_LETTER = 0.03
FEWEST_MARKS, FEWEST_ROWS = 25, 3
# How much sharper the ink's profile is across the rows than in a usual direction.
ROW_CONTRAST = 4.0
MOST_POINTS = 60_000
# In typed Latin, this many times more ink rises above the small letters than hangs below them.
ASCENDING = 1.3
SURE, UNSURE = 0.99, 0.5


@dataclass(frozen=True)
class Writing:
    turn: int
    turn_confidence: float
    box: Box  # Around all ink, at the tilt of the rows.


def _looks_like_paper(preview: Image.Image) -> bool:
    """The quick test that spares photos the search."""
    glimpse = np.asarray(preview.resize((96, 96), Image.Resampling.NEAREST)).reshape(-1, 3)
    paper = np.median(glimpse, axis=0)
    is_paper = abs(glimpse - paper).max(axis=1) < PAPER_VARIES
    return bool(
        paper.max() > DARKEST_PAPER and np.ptp(paper) < 90 and is_paper.mean() > LEAST_PAPER
    )


def _ink(image: Image.Image) -> tuple[Mask, Pixels] | None:
    """And the left, top, width, height and area of each mark. None if there is a picture in it."""
    grey = np.asarray(image.convert("L"))
    small = cv2.resize(grey, None, fx=1 / 4, fy=1 / 4, interpolation=cv2.INTER_AREA)
    window = np.ones((max(small.shape) // 40 | 1,) * 2, np.uint8)
    paper = cv2.blur(cv2.morphologyEx(small, cv2.MORPH_CLOSE, window), window.shape)
    # A scanner's shadows keep to the edge, and a picture does not.
    middle = paper[
        len(paper) // 10 : -len(paper) // 10, paper.shape[1] // 10 : -paper.shape[1] // 10
    ]
    if (middle < 0.75 * np.median(middle)).mean() > LARGEST_MARK:
        return None
    darker = cv2.subtract(cv2.resize(paper, image.size), grey)
    level = max(25.0, 0.4 * float(np.quantile(darker[::4, ::4], 0.998)))
    _, labels, marks, _ = cv2.connectedComponentsWithStats((darker > level).view(np.uint8))
    corners = np.column_stack([marks[:, :2], np.subtract(image.size, marks[:, :2] + marks[:, 2:4])])
    is_edge = (corners.min(axis=1) <= 1) & (marks[:, 2:4].max(axis=1) > 0.1 * max(image.size))
    is_mark = (marks[:, 4] >= 4) & ~is_edge
    is_mark[0] = False
    ink = is_mark[labels]
    return (
        (ink, marks[is_mark])
        if LEAST_INK < ink.mean() < MOST_INK and is_mark.sum() >= FEWEST_MARKS
        else None
    )


def _profile(across: Floats, step: float = 1.0) -> Floats:
    return np.bincount(((across - across.min()) / step).astype(int)).astype(float)


def _sharpness(points: Floats, angles: Floats, step: float) -> Floats:
    profiles = (_profile(points @ rotation(angle)[1], step) for angle in angles)
    return np.array([np.square(np.diff(np.convolve(each, [1, 2, 1]))).sum() for each in profiles])


def _row_angle(points: Floats, longest: int) -> float | None:
    """The correction that lays the rows level, which is one of two."""
    angles = np.arange(-90, 90, 0.75)
    scores = _sharpness(points[:: len(points) // 8000 + 1], angles, longest / 300)
    if scores.max() < ROW_CONTRAST * np.median(scores):
        return None
    best = float(angles[scores.argmax()])
    for reach, step in ((0.9, longest / 800), (0.24, 1.0)):
        angles = best + np.linspace(-reach, reach, 13)
        weights = _sharpness(points, angles, step)
        best = float(np.average(angles, weights=(weights / weights.max()) ** 40))
    return best


def _cores(profile: Floats) -> list[tuple[int, int]]:
    """The band of the small letters in each row."""
    smooth = np.convolve(profile, [1, 2, 1], "same")
    edges = np.diff(smooth > 0.06 * smooth.max(), prepend=False, append=False).nonzero()[0]
    cores = []
    for top, bottom in edges.reshape(-1, 2):
        dense = np.flatnonzero(profile[top:bottom] >= 0.5 * np.quantile(profile[top:bottom], 0.85))
        if len(dense) >= 3:
            cores.append((int(top + dense[0]), int(top + dense[-1]) + 1))
    return cores


def _are_rows_of_letters(level: Floats, marks: Pixels, longest: int) -> bool:
    """Waves and floorboards lie in rows too, but of all heights, and with much between them."""
    profile = _profile(level[:, 1])
    if len(cores := _cores(profile)) < FEWEST_ROWS:
        return False
    height = float(np.median(np.diff(cores)))
    heights, lengths = np.diff(cores)[:, 0] / height, marks[:, 2:4].max(axis=1) / height
    inks = np.array([profile[top:bottom].sum() for top, bottom in cores]) / len(level)
    return bool(
        height < TALLEST_LETTER * longest
        and np.mean((heights >= 0.6) & (heights <= 1.6)) >= 0.6
        and inks[(heights >= 0.5) & (heights <= 2)].sum() >= (0.45 if len(cores) >= 8 else 0.6)
        and marks[(lengths > 0.6) & (lengths < 20), 4].sum() >= 0.8 * marks[:, 4].sum()
    )


def _way_up(level: Floats, marks: Pixels) -> int:
    """1 if the rows are upright, -1 if upside down, or 0 if that is not known."""
    x, y = (level - level.min(axis=0)).T
    profile = _profile(y)
    cores = _cores(profile)
    height = int(np.median([bottom - top for top, bottom in cores]))
    rows = [
        (top, bottom)
        for top, bottom in cores
        if abs(bottom - top - height) <= max(1, 0.25 * height)
    ]
    reach, padded = max(2, round(0.5 * height)), np.pad(profile, 2 * height + 2)
    skip = max(1, round(0.12 * height))
    above, below = (
        np.array(
            [
                (
                    padded[2 * height + 2 + top - reach : 2 * height + 2 + top - skip].sum(),
                    padded[2 * height + 2 + bottom + skip : 2 * height + 2 + bottom + reach].sum(),
                )
                for top, bottom in rows
            ]
        )
        .reshape(-1, 2)
        .T
    )
    lean = int(np.sign(above.sum() - below.sum()))
    is_typed = np.median(marks[:, 2:4].max(axis=1)) < 2.5 * height and len(rows) >= 0.6 * len(cores)
    is_clear = max(above.sum(), below.sum()) > max(
        ASCENDING * min(above.sum(), below.sum()), 0.012 * len(y)
    )
    agreeing = np.mean(np.sign(above - below) == lean) if rows else 0
    # Cyrillic and Greek hang below the line more than they rise, but they too start at the left.
    ends = np.array(
        [np.quantile(x[(y >= top) & (y < bottom)], [0, 1]) for top, bottom in rows]
    ).reshape(-1, 2)
    starts, stops = (
        np.mean(abs(ends - np.median(ends, axis=0)) < height, axis=0) if rows else (0, 0)
    )
    is_contradicted = lean * (starts - stops) < -0.2
    return lean if is_typed and is_clear and agreeing >= 0.65 and not is_contradicted else 0


def find_writing(preview: Image.Image, sharper: Callable[[], Image.Image]) -> Writing | None:
    """Its box is in the pixels of `sharper`'s picture."""
    if not (_looks_like_paper(preview) and _ink(preview) and (found := _ink(image := sharper()))):
        return None
    ink, marks = found
    everywhere = np.column_stack(np.nonzero(ink)[::-1]) + 0.5
    rng = np.random.default_rng(0)
    # Shaken within their pixels, or the grid itself would pass for rows.
    points = rng.permutation(everywhere)[:MOST_POINTS]
    points += rng.uniform(-0.5, 0.5, points.shape)
    if (angle := _row_angle(points, max(image.size))) is None:
        return None
    level = points @ rotation(angle).T
    if not _are_rows_of_letters(level, marks, max(image.size)):
        return None
    way = _way_up(level, marks)
    turn, tilt = split_angle(angle + 180 * (way < 0))
    return Writing(
        turn, SURE if way else UNSURE, Box.around(everywhere, tilt).grown(0.01 * max(image.size))
    )
