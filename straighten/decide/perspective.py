"""How much of the lean of upright edges to take out. Pure."""

import math
from dataclasses import replace

from straighten.decide.evidence import Capture, Verticals
from straighten.decide.policy import Decision
from straighten.geometry import USUAL_FOCAL_LENGTH, Size, focal_pixels
from straighten.reasons import Reason, Why

# In degrees. Less is not seen, and more is a view up a tower, which is meant to converge.
LEAST_PITCH, STEEPEST = 0.7, 28.0
LEAST_KEPT = 0.6


def upright(decision: Decision, verticals: Verticals, capture: Capture, size: Size) -> Decision:
    """`size` is as displayed. The tilt is applied with the pitch, however small it is."""
    unit = focal_pixels(1, size) / max(size)
    by_lines = verticals.focal / unit if verticals.focal else None
    focal_length = round(capture.focal_length_35 or by_lines or USUAL_FOCAL_LENGTH, 1)
    pitch = math.degrees(math.atan(verticals.convergence * focal_length * unit))
    if not LEAST_PITCH <= abs(pitch) <= STEEPEST:
        return decision
    tilt = decision.correction.tilt or round(decision.estimate.tilt, 2)
    for percent in range(100, 0, -5):
        taken = round(pitch * percent / 100, 2)
        correction = replace(decision.correction, tilt=tilt, pitch=taken, focal_length=focal_length)
        try:
            if (
                replace(
                    correction, crop="max" if correction.crop == "none" else correction.crop
                ).kept(size)
                >= LEAST_KEPT
            ):
                break
        except ValueError:
            continue
    else:
        return decision
    sentence = f"{percent}% of the lean taken out, since more would crop too much"
    remark = Why(Reason.PERSPECTIVE_LIMITED, sentence) if percent < 100 else None
    confidence = (
        decision.confidence if decision.correction.tilt else decision.estimate.turn_confidence
    )
    return replace(
        decision, correction=correction, status="straightened", confidence=confidence, why=remark
    )
