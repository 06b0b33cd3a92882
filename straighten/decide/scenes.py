"""Weigh what a picture shows, its camera's sensor and its origin into one estimate. Pure."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from straighten.decide.belief import (
    CAMERA_PRIOR,
    CURVES,
    FINISHED_PRIOR,
    UPRIGHT_SHARE,
    Belief,
    likelihood,
)
from straighten.decide.evidence import Capture, Estimate, Origin
from straighten.decide.habits import Habits, against_gravity
from straighten.decide.motion.fusion import consensus
from straighten.geometry import wrap
from straighten.options import Options

# Of a fresh reading, this share is far off, because the camera was moving.
JOLTED = 0.04
# A run in which fewer photos than this are exactly level has not been through an editor.
FEW_LEVEL = 0.35
SCANNED_UPRIGHT = 0.55
# A picture is not called level on a prior's say-so: it has to look level to a wary eye.
_WARY = CAMERA_PRIOR


def joint(scenes: Sequence[Estimate]) -> Estimate:
    """Of one view. Its frames err alike, so they outvote a misfit but add no precision."""
    surest = max(scenes, key=lambda scene: scene.turn_confidence)
    agreeing = [scene for scene in scenes if abs(wrap(scene.angle - surest.angle)) < 45]
    best = min(agreeing, key=lambda scene: scene.tilt_error)
    if len(scenes) == 1 or not best.tilt_error:
        return surest
    offsets, errors = np.array(
        [(wrap(each.angle - best.angle), each.tilt_error) for each in agreeing]
    ).T
    against = sum(each.turn_confidence**4 for each in scenes if each not in agreeing)
    share = 1 - against / (sum(each.turn_confidence**4 for each in scenes) + 1e-9)
    confidence = surest.turn_confidence * (1 if share > 0.8 else share)
    return replace(best, tilt=best.tilt + consensus(offsets, errors), turn_confidence=confidence)


def as_scanned(scene: Estimate) -> Estimate:
    """Paper is laid on a scanner whichever way it fits, so a turn is easier to believe."""
    gain = UPRIGHT_SHARE / (1 - UPRIGHT_SHARE) * (1 - SCANNED_UPRIGHT) / SCANNED_UPRIGHT
    weight = scene.turn_confidence * (gain if scene.turn else 1)
    return replace(scene, turn_confidence=weight / (weight + 1 - scene.turn_confidence))


def origin_of(capture: Capture, options: Options, habits: Habits) -> Origin:
    given = {"camera": Origin.CAMERA, "finished": Origin.FINISHED, "scan": Origin.FINISHED}
    if capture.origin is Origin.UNKNOWN and habits.shares(Origin.UNKNOWN)[0] < FEW_LEVEL:
        return given.get(options.kind, Origin.CAMERA)
    return given.get(options.kind, capture.origin)


def weighed(
    scene: Estimate, capture: Capture, options: Options, habits: Habits
) -> tuple[Estimate, Belief]:
    """The estimate by all the evidence, and what is believed without a prior in favour of level."""
    assert scene.clues
    origin, clues = origin_of(capture, options, habits), scene.clues
    shares = habits.shares(capture.origin if options.kind == "auto" else origin)
    picture = likelihood(scene.tilt, scene.tilt_error)
    weights, wary, by_sensor = picture * (shares @ CURVES), picture * _WARY, 0.0
    if capture.sensor and options.kind in ("auto", "camera"):
        sensor = habits.calibrated(capture.sensor, capture.device)
        picture = likelihood(scene.tilt, against_gravity(scene))
        held = _WARY * likelihood(sensor.tilt, sensor.error)
        fresh = picture * held / held.sum() * (1 - sensor.stale) * (1 - JOLTED)
        jolted = picture * _WARY * (1 - sensor.stale) * JOLTED
        stale = picture * FINISHED_PRIOR * sensor.stale
        weights = wary = fresh + jolted + stale
        by_sensor = fresh.sum() / weights.sum()
    belief, tilt, error = Belief.of(weights), scene.tilt, scene.tilt_error
    # A finished photo is either level or plainly not, so its estimate is not drawn towards level.
    if by_sensor or origin is Origin.CAMERA:
        tilt = belief.quantile(0.5)
        error = (belief.quantile(5 / 6) - belief.quantile(1 / 6)) / 2
    if by_sensor > 0.5:
        clues = replace(clues, bases=(*clues.bases, "sensor"))
    confidence = belief.helped_by(tilt) * clues.in_range
    return replace(
        scene, tilt=tilt, tilt_error=error, tilt_confidence=confidence, clues=clues
    ), Belief.of(wary)
