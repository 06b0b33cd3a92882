"""One pass through a clip: track every frame, and estimate a few."""

import math
from array import array
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from straighten.decide.belief import Floats
from straighten.decide.evidence import Estimate
from straighten.estimators.methods import PREVIEW_PIXELS, estimate_scene
from straighten.estimators.motion.tracking import TRACKED_PIXELS, Motion, Tracker
from straighten.estimators.prints import has_border
from straighten.formats.video.decoding import Picture, Pixels, Shrinker, time_of
from straighten.options import Options

if TYPE_CHECKING:
    from av import VideoFrame

# A clip gets this many estimates, within these gaps in seconds, and more when its view changes.
ESTIMATES = 10
SHORTEST_GAP, LONGEST_GAP = 0.15, 2.0
NEW_VIEW = 0.1  # In lengths of the frame.
BLACK = 12  # In 8-bit levels.


@dataclass(frozen=True)
class Survey:
    motions: Floats  # A row for each frame, of `Motion`'s fields.
    estimates: dict[int, Estimate]  # By frame.
    has_border: bool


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


def survey(
    frames: Iterable["VideoFrame"], picture: Picture, seconds: float, options: Options
) -> Survey:
    grey = Shrinker(picture, TRACKED_PIXELS, "gray")
    preview = Shrinker(picture, PREVIEW_PIXELS, "rgb24")
    gap = min(max(seconds / ESTIMATES, SHORTEST_GAP), LONGEST_GAP)
    tracker, motions = Tracker(), array("d")
    estimates: dict[int, Estimate] = {}
    bordered, last, shift, new_shot = 0, -math.inf, np.zeros(2), False
    for index, frame in enumerate(frames):
        picture.check_shape(frame)
        motion = tracker.follow(grey(frame))
        motions.extend(motion)
        shift += motion.right, motion.down
        new_shot |= motion.cut
        changed = new_shot or math.hypot(*shift) >= NEW_VIEW
        if time_of(frame) - last >= (SHORTEST_GAP if changed else gap):
            pixels = preview(frame)
            estimates[index] = estimate_frame(pixels, options)
            bordered += _has_bars(pixels) or has_border(Image.fromarray(pixels))
            last, shift, new_shot = time_of(frame), np.zeros(2), False
    rows = np.frombuffer(motions).reshape(-1, len(Motion._fields))
    return Survey(rows, estimates, 2 * bordered > len(estimates))
