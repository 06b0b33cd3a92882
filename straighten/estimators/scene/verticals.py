"""Where a photo's upright edges meet, which tells how far the camera looked up or down."""

import numpy as np

from straighten.decide.belief import Floats
from straighten.decide.evidence import Verticals
from straighten.estimators.scene.lines import CONVERGENCES, USUAL_LENGTH, Segments
from straighten.geometry import rotation

# In lengths of the longer side: the edges that have to agree, in all and on each side.
LEAST_LENGTH, LEAST_ON_A_SIDE = 1.5, 0.25
# Of all near-upright edges. Trunks, rocks and limbs lean every way.
LEAST_SHARE = 0.4
# How far they lie from their middle, on average. Edges close together cannot show a meeting point.
LEAST_SPREAD = 0.09
SHORTEST = 0.025
FOCALS = np.geomspace(0.4, 2.5, 40)
# How much better than the usual lens another has to explain the level edges.
FOCAL_MARGIN, USUAL_FOCAL = 1.2, 0.8


def _agreement(misses: Floats, precision: Floats) -> Floats:
    return np.exp(-0.5 * (misses / precision) ** 2)


def _focal(
    x: Floats, y: Floats, slope: Floats, weights: Floats, convergence: float
) -> float | None:
    """Walls meet at right angles, and only the true lens makes their edges say so."""
    normals = np.stack([-np.sin(slope), np.cos(slope), x * np.sin(slope) - y * np.cos(slope)])
    headings = np.radians(np.arange(0, 90, 0.5))
    scores = []
    for focal in FOCALS:
        pitch = np.arctan(convergence * focal)
        planes = normals * [[focal], [focal], [1]]
        planes /= np.linalg.norm(planes, axis=0)
        ahead = planes[1] * np.sin(pitch) + planes[2] * np.cos(pitch)
        sines = [
            np.outer(np.cos(each), planes[0]) + np.outer(np.sin(each), ahead)
            for each in (headings, headings + np.pi / 2)
        ]
        first, second = (_agreement(np.degrees(each), np.asarray(0.5)) @ weights for each in sines)
        scores.append(np.sqrt(first * second).max())
    best = int(np.argmax(scores))
    is_clear = scores[best] > max(FOCAL_MARGIN * scores[abs(FOCALS - USUAL_FOCAL).argmin()], 0.5)
    return float(FOCALS[best]) if is_clear and 0 < best < len(FOCALS) - 1 else None


def find_verticals(segments: Segments, tilt: float) -> Verticals | None:
    """None unless many long, straight edges across the frame agree."""
    x, y = rotation(tilt) @ np.stack([segments.x, segments.y])
    lean = (segments.direction - tilt) % 180 - 90
    is_long = segments.length >= SHORTEST
    is_upright, is_level = is_long & (abs(lean) < 25), is_long & (abs(lean) > 45)
    level = x[is_level], y[is_level], np.radians(lean[is_level] + 90), segments.length[is_level]
    x, y, lean, lengths, precision = (
        each[is_upright] for each in (x, y, lean, segments.length, segments.precision)
    )
    if lengths.sum() < LEAST_LENGTH:
        return None

    def agreeing(convergences: Floats) -> Floats:
        expected = -np.degrees(np.arctan2(convergences[:, None] * x, 1 + convergences[:, None] * y))
        return _agreement(lean - expected, precision)

    weights = np.sqrt(lengths / USUAL_LENGTH) / precision
    rough = CONVERGENCES[(agreeing(CONVERGENCES) @ weights).argmax()]
    near = rough + np.linspace(-0.03, 0.03, 31)
    fits = agreeing(near)
    best = int((fits @ weights).argmax())
    support = lengths * (fits[best] > 0.15)
    if support.sum() < max(LEAST_LENGTH, LEAST_SHARE * lengths.sum()):
        return None
    middle = np.average(x, weights=support)
    sides = [support[side * (x - middle) > LEAST_SPREAD].sum() for side in (-1, 1)]
    if min(sides) < LEAST_ON_A_SIDE:
        return None
    return Verticals(float(near[best]), _focal(*level, float(near[best])))
