"""What the estimators and the tags say of one picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from straighten.decide.belief import UPRIGHT_SHARE
from straighten.geometry import Size, wrap

if TYPE_CHECKING:
    from straighten.decide.motion.evidence import Survey
    from straighten.decide.paper import Paper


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


@dataclass(frozen=True)
class Capture:
    """How a photo was taken, as far as its tags tell."""

    device: str | None = None  # Make, model and serial number.
    time: float | None = None  # In seconds, by the camera's clock.
    exposure: float | None = None  # In seconds.
    focal_length: float | None = None  # In millimetres.
    focal_length_35: float | None = None  # The same on a 36 × 24 mm frame.
    sensor: None = None


@dataclass(frozen=True)
class Evidence:
    """All that a decision needs of one picture: it is a scene, paper, or a clip."""

    size: Size  # Of its preview, as displayed.
    capture: Capture
    scene: Estimate | None = None
    paper: "Paper | None" = None
    survey: "Survey | None" = None
    has_border: bool = False
    levelled: bool = False  # It is a result that this tool has tilted.
