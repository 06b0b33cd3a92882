"""An estimate and the options in, what to apply or why not out. Pure."""

import math
from dataclasses import dataclass, replace

from straighten.decide.belief import (
    CAMERA_PRIOR,
    LEVEL_WITHIN,
    Belief,
    bare_turn_confidence,
    likelihood,
)
from straighten.decide.evidence import Estimate
from straighten.geometry import USUAL_FOCAL_LENGTH, Correction, Region, split_angle
from straighten.options import CAMERA_TILT_CONFIDENCE, Options
from straighten.reasons import Reason, Why
from straighten.results import Basis, Status

# In degrees: an estimate that is less precise says nothing about level.
TELLING_ERROR = 3.0
LEVEL_CONFIDENCE = 0.95


@dataclass(frozen=True)
class Decision:
    estimate: Estimate
    correction: Correction
    status: Status
    confidence: float
    why: Why | None = None
    evidence: tuple[Basis, ...] = ()
    is_print: bool = False  # One that `--split` cuts out.

    def with_remark(self, remark: Why | None) -> "Decision":
        return replace(self, why=self.why.and_also(remark) if self.why else remark)

    def without_tilt(self, obstacle: Why) -> "Decision":
        """For a file that can take the turn alone."""
        correction = replace(self.correction, tilt=0.0, region=None, tilts=(), pitch=0.0)
        status: Status = "straightened" if correction.turn else "skipped"
        why = Why(obstacle.code, f"not tilted: {obstacle.sentence}")
        return replace(self, correction=correction, status=status, why=why)


def obey(
    angle: float,
    options: Options,
    region: Region | None = None,
    pitch: float = 0.0,
    focal_length: float = USUAL_FOCAL_LENGTH,
) -> Decision:
    """The user's own angle needs no evidence."""
    turn, tilt = split_angle(angle)
    estimate = Estimate(turn, tilt, 1.0, 1.0, 0.0)
    if options.only == "turn":
        tilt, region, pitch = 0.0, None, 0.0
    correction = Correction.of(options, 0 if options.only == "tilt" else turn, tilt, region)
    correction = replace(correction, pitch=pitch, focal_length=focal_length)
    changes = correction.turn or correction.resamples
    return Decision(estimate, correction, "straightened" if changes else "level", 1.0)


def _tilt_doubt(estimate: Estimate, wary: Belief | None, options: Options) -> Why | None:
    """Why a photo that is not tilted cannot be called level either."""
    is_small = abs(estimate.tilt) < options.min_tilt
    if wary is None or (
        wary.within(max(LEVEL_WITHIN, options.min_tilt)) >= LEVEL_CONFIDENCE
        and wary.within(max(LEVEL_WITHIN / 2, options.min_tilt)) >= 0.5
    ):
        return None
    if is_small or estimate.tilt_error > TELLING_ERROR or wary.helped_by(estimate.tilt) < 0.6:
        return Why(Reason.NO_EVIDENCE, "too little in the picture shows what is level")
    return Why(Reason.TILT_DOUBTFUL, f"may need {estimate.tilt:+.1f}°, but the evidence is weak")


def _out_of_range(estimate: Estimate, options: Options) -> Why | None:
    is_beyond = abs(estimate.tilt) > options.max_tilt and abs(estimate.tilt) >= options.min_tilt
    if options.max_tilt < 45 and (is_beyond or (estimate.clues and estimate.clues.in_range < 0.2)):
        return Why(Reason.TILT_OUT_OF_RANGE, "it needs more of a tilt than --max-tilt allows")
    return None


def decide(
    estimate: Estimate,
    options: Options,
    region: Region | None = None,
    *,
    wary: Belief | None = None,
    objection: Why | None = None,
    is_unedited: bool = False,
) -> Decision:
    """With a `region`, the tilt comes from the edges of a print, and holds whichever way is up.

    `wary` is what is believed of the tilt without a prior in favour of level.
    """
    turn, tilt = 0, 0.0
    chances: list[float] = []
    doubt = None

    # Level means little in a picture whose top is unknown.
    if options.only != "tilt":
        if estimate.turn_confidence < options.turn_needs:
            doubt = Why(Reason.TOP_UNKNOWN, "cannot tell which way is up")
        elif estimate.turn:
            turn = estimate.turn
            chances.append(estimate.turn_confidence)

    if wary is None and estimate.tilt_error:
        wary = Belief.of(CAMERA_PRIOR * likelihood(estimate.tilt, estimate.tilt_error))
    is_default = is_unedited and options.min_confidence is None
    needed = CAMERA_TILT_CONFIDENCE if is_default else options.tilt_needs
    is_sure = abs(estimate.tilt) >= options.min_tilt and estimate.tilt_confidence >= needed
    bases = estimate.clues.bases if estimate.clues else ()
    obstacle = objection or _out_of_range(estimate, options)
    if options.only == "turn":
        region, wary = None, None
    # A sensor's tilt holds whichever way is up.
    elif region or (is_sure and not obstacle and (not doubt or "sensor" in bases)):
        tilt = round(estimate.tilt, 2)
        chances.append(estimate.tilt_confidence)
    elif is_sure:
        doubt = doubt or obstacle
    elif not doubt and options.tilt_needs > 0:
        doubt = _out_of_range(estimate, options) or _tilt_doubt(estimate, wary, options)

    if turn and not (tilt or region) and estimate.tilt_error:
        chances[0] *= bare_turn_confidence(turn, estimate.tilt, estimate.tilt_error)
        if chances[0] < options.turn_needs:
            turn = 0
            doubt = Why(
                Reason.BETWEEN_TURNS,
                f"may need {estimate.angle:+.0f}°, which a quarter turn does not settle",
            )

    correction = Correction.of(options, turn, tilt, region)
    if turn or correction.resamples:
        return Decision(estimate, correction, "straightened", math.prod(chances), doubt, bases)
    top = 1.0 if options.only == "tilt" else estimate.turn_confidence
    if doubt:
        tilted = 1.0 if options.only == "turn" else estimate.tilt_confidence
        return Decision(estimate, correction, "unsure", top * tilted, doubt, bases)
    level = wary.within(LEVEL_WITHIN) if wary else 1.0
    return Decision(estimate, correction, "level", top * level, None, bases)
