"""Straight lines give the last degree: how well does each tilt explain a photo's line segments?

Upright things meet in one vanishing point, straight above or below the centre of a level photo.
Horizontal segments count for less, because all but the horizon may be receding.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from straighten.decide.belief import Floats

# Files already run side by side.
cv2.setNumThreads(1)

STEP = 0.05
# One over the vanishing point's distance from the centre, in lengths of the longer side.
CONVERGENCES = np.linspace(-1.2, 1.2, 121)
# Segments are grouped by how precise their direction is, in degrees.
PRECISIONS = np.array([0.3, 0.5, 0.9, 1.6])
PITCH_PENALTY = 0.15
# A segment of this length has one vote. Longer ones get more, but not in proportion.
USUAL_LENGTH = 0.1
SHORTEST = 12
FRAME_MARGIN = 0.025


@dataclass(frozen=True)
class Segments:
    """Positions and lengths are in units of the longer side, from the centre."""

    x: Floats
    y: Floats
    direction: Floats  # The correction that would make it horizontal, in [-90, 90).
    length: Floats
    precision: Floats


def find_segments(image: Image.Image) -> Segments:
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD).detect(np.asarray(image.convert("L")))
    ends = np.empty((0, 2, 2)) if found[0] is None else found[0].reshape(-1, 2, 2).astype(float)
    size, longest = np.array(image.size), max(image.size)
    ends -= (size - 1) / 2
    run = ends[:, 1] - ends[:, 0]
    pixels = np.hypot(run[:, 0], run[:, 1])
    # A line that hugs the frame is a border, which says nothing about the scene.
    hugging = (abs(ends) > size * (0.5 - FRAME_MARGIN)).all(axis=1)
    parallel = abs(run) < 0.01 * pixels[:, None]
    kept = (pixels >= SHORTEST) & ~(hugging & parallel).any(axis=1)
    middle = ends[kept].mean(axis=1) / longest
    direction = (np.degrees(np.arctan2(run[kept, 1], run[kept, 0])) + 90) % 180 - 90
    precision = np.hypot(0.28, 22 / pixels[kept])
    return Segments(middle[:, 0], middle[:, 1], direction, pixels[kept] / longest, precision)


def _histogram(tilts: Floats, voted: Floats, weights: Floats, precisions: Floats) -> Floats:
    """Each row of `voted` holds every segment's vote, which is spread by its precision."""
    bins = np.rint((voted - tilts[0]) / STEP).astype(int)
    inside = (bins >= 0) & (bins < len(tilts))
    cells = bins + np.arange(len(voted))[:, None] * len(tilts)
    group = abs(np.log(precisions[:, None] / PRECISIONS)).argmin(axis=1)
    total = np.zeros((len(voted), len(tilts)))
    for index, precision in enumerate(PRECISIONS):
        chosen = inside & (group == index)
        chosen_weights = np.broadcast_to(weights, voted.shape)[chosen]
        counts = np.bincount(cells[chosen], chosen_weights, total.size).astype(np.float32)
        offsets = np.arange(-3 * precision, 3 * precision + STEP / 2, STEP)
        kernel = np.exp(-0.5 * (offsets / precision) ** 2) / np.sqrt(precision)
        total += cv2.filter2D(
            counts.reshape(total.shape), -1, kernel[None], borderType=cv2.BORDER_CONSTANT
        )
    return total


def tilts_near(tilt: float, reach: float) -> Floats:
    return tilt + STEP * np.arange(-round(reach / STEP), round(reach / STEP) + 1)


def votes(segments: Segments, tilts: Floats) -> Floats:
    """How much line agrees with each of `tilts`, in four rows.

    They count upright segments that converge, upright ones that are parallel, level ones, and
    level ones again with the long favoured, as a horizon is.
    """
    middle = tilts.mean()
    from_level = (segments.direction - middle + 90) % 180 - 90
    upright = abs(from_level) > 45

    lengths = segments.length / USUAL_LENGTH

    lean = middle + from_level[upright] % 180 - 90
    radians = np.radians(lean)
    offset = segments.x[upright] * np.cos(radians) + segments.y[upright] * np.sin(radians)
    # The tilt at which each segment's line passes through each vanishing point.
    voted = lean + np.degrees(np.arcsin((CONVERGENCES[:, None] * offset).clip(-1, 1)))
    vertical = _histogram(tilts, voted, np.sqrt(lengths[upright]), segments.precision[upright])
    converging = (vertical * np.exp(-PITCH_PENALTY * abs(CONVERGENCES))[:, None]).max(axis=0)

    voted = np.tile(middle + from_level[~upright], (2, 1))
    weights = np.stack([np.sqrt(lengths[~upright]), lengths[~upright] ** 2 / 2])
    level = _histogram(tilts, voted, weights, segments.precision[~upright])
    return np.vstack([converging, vertical[len(CONVERGENCES) // 2], level]).clip(min=0)
