"""An estimate and the options in, what to apply or why not out. Pure."""

import math
from dataclasses import dataclass, replace

from straighten.decide.belief import bare_turn_confidence, level_confidence
from straighten.decide.evidence import Estimate
from straighten.geometry import USUAL_FOCAL_LENGTH, Correction, Region, split_angle
from straighten.options import Options
from straighten.reasons import Reason, Why
from straighten.results import Basis, Status

# A photo is called level only if the estimate could have told it from one this far off.
LEVEL_ERROR = 3.0
LEVEL_CONFIDENCE = 0.75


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


def decide(estimate: Estimate, options: Options, region: Region | None = None) -> Decision:
    """With a `region`, the tilt comes from the edges of a print, and holds whichever way is up."""
    needed = options.tilt_needs
    turn, tilt = 0, 0.0
    chances: list[float] = []
    doubt = None

    # Level means little in a picture whose top is unknown.
    knows_top = estimate.turn_confidence >= options.turn_needs
    if options.only != "tilt":
        if not knows_top:
            doubt = Why(Reason.TOP_UNKNOWN, "cannot tell which way is up")
        elif estimate.turn:
            turn = estimate.turn
            chances.append(estimate.turn_confidence)

    level = level_confidence(estimate.tilt, estimate.tilt_error) if estimate.tilt_error else 1.0
    if options.only == "turn":
        region, level = None, 1.0
    elif region or (
        not doubt and abs(estimate.tilt) >= options.min_tilt and estimate.tilt_confidence >= needed
    ):
        tilt = round(estimate.tilt, 2)
        chances.append(estimate.tilt_confidence)
    elif not doubt and needed > 0:
        if estimate.tilt_error > LEVEL_ERROR:
            doubt = Why(Reason.NO_EVIDENCE, "too little in the picture shows what is level")
        elif abs(estimate.tilt) >= options.min_tilt and level < LEVEL_CONFIDENCE:
            doubt = Why(
                Reason.TILT_DOUBTFUL,
                f"may need {estimate.tilt:+.1f}°, but only {estimate.tilt_confidence:.0%} sure",
            )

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
        return Decision(estimate, correction, "straightened", math.prod(chances), doubt)
    top = 1.0 if options.only == "tilt" else estimate.turn_confidence
    if doubt:
        tilted = 1.0 if options.only == "turn" else estimate.tilt_confidence
        return Decision(estimate, correction, "unsure", top * tilted, doubt)
    return Decision(estimate, correction, "level", top * level)
