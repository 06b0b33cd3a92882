"""What every estimator returns."""

from dataclasses import dataclass

from straighten.decide.belief import UPRIGHT_SHARE
from straighten.geometry import wrap


@dataclass(frozen=True)
class Estimate:
    """The best guess at a photo's correction, in degrees counter-clockwise, and its doubts."""

    turn: int
    tilt: float
    turn_confidence: float  # The probability that `turn` is the right quarter turn.
    tilt_confidence: float  # The probability that applying `tilt` leaves it closer to level.
    tilt_error: float  # The true tilt is this close to `tilt` about two times in three.

    @property
    def angle(self) -> float:
        return wrap(self.turn + self.tilt)


NO_EVIDENCE = Estimate(0, 0.0, UPRIGHT_SHARE, 0.0, 45.0)
