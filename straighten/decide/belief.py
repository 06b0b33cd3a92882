"""Weigh evidence against what real folders hold: mostly upright photos, mostly level."""

import math

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

UPRIGHT_SHARE = 0.85
# That share holds for photos within about this many degrees of level.
USUAL_TILT = 15.0
# (share, standard deviation in degrees): careful photos, snapshots, crooked ones, the rest.
TILT_MIXTURE = ((0.50, 0.35), (0.28, 1.5), (0.17, 6.0), (0.05, 20.0))
LEVEL_WITHIN = 2.0
# Errors follow Student's t: now and then an estimator is far more wrong than usual.
ERROR_DEGREES_OF_FREEDOM = 4.0

_TILTS = np.linspace(-60, 60, 4801)
_TILT_PRIOR = sum(
    share / spread * np.exp(-0.5 * (_TILTS / spread) ** 2) for share, spread in TILT_MIXTURE
)


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def log_error_density(errors: Floats, scale: Floats | float) -> Floats:
    """Up to a constant."""
    freedom = ERROR_DEGREES_OF_FREEDOM
    density: Floats = -(freedom + 1) / 2 * np.log1p((errors / scale) ** 2 / freedom) - np.log(scale)
    return density


def _tilt_posterior(tilt: float, error: float) -> Floats:
    return softmax(np.log(_TILT_PRIOR) + log_error_density(_TILTS - tilt, error))


def tilt_confidence(tilt: float, error: float) -> float:
    """The probability that applying `tilt`, good to ±`error`, brings a photo closer to level."""
    return float(_tilt_posterior(tilt, error)[abs(_TILTS - tilt) < abs(_TILTS)].sum())


def level_confidence(tilt: float, error: float) -> float:
    """The probability that the photo is within `LEVEL_WITHIN` degrees of level as it is."""
    return float(_tilt_posterior(tilt, error)[abs(_TILTS) <= LEVEL_WITHIN].sum())


def bare_turn_confidence(turn: int, tilt: float, error: float) -> float:
    """The probability that `turn` without its tilt still brings a photo closer to upright."""
    # The prior on tilts is left out: halfway between two turns, it pulls towards both alike.
    shares = softmax(log_error_density(_TILTS - tilt, error))
    return 1 - float(shares[abs(turn + _TILTS) <= 45].sum())


def turn_probabilities(likelihoods: Floats, tilt: float = 0.0) -> Floats:
    """From the evidence for corrections of 0°, 90°, 180° and 270° to their probabilities.

    Floor tiles lie at any angle, so a picture far off level is not presumed to be upright.
    """
    prior = np.array([UPRIGHT_SHARE, *[(1 - UPRIGHT_SHARE) / 3] * 3])
    weighted = likelihoods * prior ** math.exp(-0.5 * (tilt / USUAL_TILT) ** 2)
    probabilities: Floats = weighted / weighted.sum()
    return probabilities
