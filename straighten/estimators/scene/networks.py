"""The default method: the coarse network, then the fine one with the lines."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image, ImageStat

from straighten.decide import belief
from straighten.decide.evidence import LARGE_TILT, NO_EVIDENCE, Clues, Estimate
from straighten.estimators.scene.calibration import shipped_calibration
from straighten.estimators.scene.runtime import runtime_for
from straighten.estimators.scene.subjects import find_subjects
from straighten.estimators.scene.tilts import TiltEvidence, tilt_evidence
from straighten.estimators.scene.turns import TurnEvidence, turn_evidence
from straighten.estimators.scene.views import FINE
from straighten.geometry import split_angle, wrap
from straighten.options import Options

# In 8-bit levels: a frame that varies less shows only noise.
BLANK_CONTRAST = 1.5
# Under `--only tilt`, a photo is taken to be upright unless it is this surely not.
SURELY_TURNED = 0.99


def first_look(image: Image.Image, options: Options) -> tuple[TurnEvidence, int]:
    """The evidence for the quarter turn, and the turn to go on with."""
    turns = turn_evidence(image, runtime_for(options.device), options.max_tilt)
    rough = turns.angle
    may_be_upright = abs(rough) < FINE.angles[-1] or turns.around(rough)[0] < SURELY_TURNED
    return turns, 0 if options.only == "tilt" and may_be_upright else split_angle(rough)[0]


def second_look(
    image: Image.Image, turns: TurnEvidence, turn: int, options: Options
) -> TiltEvidence:
    upright, runtime = image.rotate(turn, expand=True), runtime_for(options.device)
    return tilt_evidence(upright, runtime, wrap(turns.angle - turn), _tilt_limit(options))


def _tilt_limit(options: Options) -> float:
    """With the whole circle to search, a tilt past 45° just belongs to the next quarter turn."""
    whole_circle = options.max_tilt == 45 and options.only != "tilt"
    return float(FINE.angles[-1]) if whole_circle else options.max_tilt


def concluded(
    turns: TurnEvidence, turn: int, tilts: TiltEvidence | None, options: Options
) -> Estimate:
    calibration = shipped_calibration()
    tilt = error = tilt_confidence = 0.0
    clues = None
    if tilts:
        tilt, doubts = tilts.doubts(calibration.curve_weights)
        error = math.exp(sum(calibration.error_weights[name] * doubts[name] for name in doubts))
        clues = Clues(tilts.bases(tilt), tilts.in_range)
        if _tilt_limit(options) > 45:
            turn, tilt = split_angle(turn + tilt)
        tilt_confidence = belief.tilt_confidence(tilt, error) * tilts.in_range
    likelihoods = np.roll(turns.around(turn + tilt), turn // 90) ** calibration.turn_sharpness
    # A large tilt casts doubt on upright, but must not make a turn easier to earn.
    turn_confidence = float(belief.turn_probabilities(likelihoods, 0 if turn else tilt)[turn // 90])
    return Estimate(turn, tilt, turn_confidence, tilt_confidence, error, clues)


def estimate(image: Image.Image, options: Options) -> Estimate:
    if max(ImageStat.Stat(image.reduce(4)).stddev) < BLANK_CONTRAST:
        return NO_EVIDENCE
    turns, turn = first_look(image, options)
    tilts = second_look(image, turns, turn, options) if _tilt_limit(options) else None
    found = concluded(turns, turn, tilts, options)
    if not (tilts and (clues := found.clues)):
        return found
    # A sensor may add a little to the tilt that the picture shows.
    if abs(found.tilt) > LARGE_TILT - 3 and clues.bases:
        upright = image.rotate(found.turn, expand=True)
        clues = replace(clues, subjects=find_subjects(upright))
    if options.perspective and found.turn == turn and "lines" in clues.bases:
        from straighten.estimators.scene.verticals import find_verticals

        clues = replace(clues, verticals=find_verticals(tilts.segments, found.tilt))
    return replace(found, clues=clues)
