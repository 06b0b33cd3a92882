"""One pass through a clip: track every frame, and estimate a few."""

import math
from array import array
from dataclasses import replace

import numpy as np
from PIL import Image

from straighten.decide.belief import Floats
from straighten.decide.evidence import Estimate
from straighten.decide.motion.evidence import Footage, Motion, Pixels, Survey
from straighten.estimators.methods import estimate_scene
from straighten.estimators.motion.tracking import TRACKED_PIXELS, Tracker
from straighten.estimators.prints import has_border
from straighten.options import PREVIEW_PIXELS, Options

# A clip gets this many estimates, within these gaps in seconds, and more when its view changes.
ESTIMATES = 10
SHORTEST_GAP, USUAL_GAP, LONGEST_GAP = 0.15, 0.5, 2.0
NEW_VIEW = 0.1  # In lengths of the frame.
BLACK = 12  # In 8-bit levels.


def estimate_frame(pixels: Pixels, options: Options) -> Estimate:
    """In the full range: an estimate held at `max_tilt` would contradict the tracker."""
    return estimate_scene(Image.fromarray(pixels), replace(options, max_tilt=45))


def _has_bars(pixels: Pixels) -> bool:
    """Whether black bars with a straight edge fill two opposite sides."""
    lit = pixels.max(axis=2) > BLACK

    def ends_a_bar(shares: Floats) -> bool:
        width = int((shares > 0.02).argmax())
        return width >= 0.02 * len(shares) and bool(shares[width : width + 3].max() > 0.6)

    return any(ends_a_bar(rows) and ends_a_bar(rows[::-1]) for rows in (lit.mean(1), lit.mean(0)))


def survey(footage: Footage, options: Options) -> Survey:
    gap = min(max(footage.seconds / ESTIMATES or USUAL_GAP, SHORTEST_GAP), LONGEST_GAP)
    tracker, motions = Tracker(), array("d")
    estimates: dict[int, Estimate] = {}
    bordered, last, shift, new_shot = 0, -math.inf, np.zeros(2), False
    for index, frame in enumerate(footage.frames):
        motion = tracker.follow(frame.grey(TRACKED_PIXELS))
        motions.extend(motion)
        shift += motion.right, motion.down
        new_shot |= motion.cut
        changed = new_shot or math.hypot(*shift) >= NEW_VIEW
        if frame.time - last >= (SHORTEST_GAP if changed else gap):
            pixels = frame.colour(PREVIEW_PIXELS)
            estimates[index] = estimate_frame(pixels, options)
            bordered += _has_bars(pixels) or has_border(Image.fromarray(pixels))
            last, shift, new_shot = frame.time, np.zeros(2), False
    rows = np.frombuffer(motions).reshape(-1, len(Motion._fields))
    return Survey(rows, estimates, 2 * bordered > len(estimates))
