"""The few numbers that turn evidence into probabilities, fitted by models.training.calibrate."""

import functools
import json
from dataclasses import dataclass

from straighten.estimators.shipped import MODELS


@dataclass(frozen=True)
class Calibration:
    turn_sharpness: float  # The power to which the coarse network's odds are raised.
    curve_weights: dict[str, float]  # For each of `tilts.CURVES`.
    error_weights: dict[str, float]  # For each of `TiltEvidence.doubts`.


@functools.cache
def shipped_calibration() -> Calibration:
    return Calibration(**json.loads((MODELS / "calibration.json").read_bytes()))
