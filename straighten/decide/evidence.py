"""What the estimators and the tags say of one picture."""

from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import TYPE_CHECKING

from straighten.decide.belief import UPRIGHT_SHARE, Floats
from straighten.geometry import Size, wrap
from straighten.results import Basis

if TYPE_CHECKING:
    from straighten.decide.motion.evidence import Survey
    from straighten.decide.paper import Paper

# In degrees. A larger tilt crops away over a third of a photo, and is often meant.
LARGE_TILT = 10.0


@dataclass(frozen=True)
class Subjects:
    """For points all over the upright picture, in fractions of it, the probability of each."""

    points: Floats
    heads: Floats
    bodies: Floats  # Of a person or an animal.


@dataclass(frozen=True)
class Verticals:
    """Upright edges that meet in one point."""

    convergence: float  # One over its distance above the centre, in lengths of the longer side.
    focal: float | None  # In those lengths, where level edges tell it.


@dataclass(frozen=True)
class Clues:
    """What lies behind an estimate of the default method."""

    bases: tuple[Basis, ...]  # The kinds of evidence that each point to its tilt by themselves.
    in_range: float = 1.0  # The probability that the tilt is within the range searched.
    subjects: Subjects | None = field(default=None, repr=False)  # Only for a large tilt.
    verticals: Verticals | None = None  # Only under `--perspective`.


@dataclass(frozen=True)
class Estimate:
    """The best guess at a photo's correction, in degrees counter-clockwise, and its doubts."""

    turn: int
    tilt: float
    turn_confidence: float  # The probability that `turn` is the right quarter turn.
    tilt_confidence: float  # The probability that applying `tilt` leaves it closer to level.
    tilt_error: float  # The true tilt is this close to `tilt` about two times in three.
    clues: Clues | None = field(default=None, compare=False, repr=False)

    @property
    def angle(self) -> float:
        return wrap(self.turn + self.tilt)


NO_EVIDENCE = Estimate(0, 0.0, UPRIGHT_SHARE, 0.0, 45.0)


class Origin(StrEnum):
    CAMERA = auto()  # The whole frame, as it was taken.
    FINISHED = auto()  # Edited or published, and so probably as its maker wants it.
    UNKNOWN = auto()


@dataclass(frozen=True)
class Sensor:
    """A camera's own level."""

    tilt: float  # The correction by it, within ±45°, before the device's offset.
    error: float
    stale: float  # The probability that the pixels have been levelled since.


@dataclass(frozen=True)
class Capture:
    """How a photo was taken, as far as its tags tell."""

    device: str | None = None  # Make, model and serial number.
    time: float | None = None  # In seconds, by the camera's clock.
    exposure: float | None = None  # In seconds.
    focal_length: float | None = None  # In millimetres.
    focal_length_35: float | None = None  # The same on a 36 × 24 mm frame.
    origin: Origin = Origin.UNKNOWN
    from_camera: bool = False  # Edited or not, it is no scan.
    from_scanner: bool = False
    sensor: Sensor | None = None
    levelled: bool = False  # Its tags say that this tool has tilted it.


@dataclass(frozen=True)
class Evidence:
    """All that a decision needs of one picture: it is a scene, paper, or a clip."""

    size: Size  # Of its preview, as displayed.
    capture: Capture
    scene: Estimate | None = None
    paper: "Paper | None" = None
    survey: "Survey | None" = None
    overlay: str | None = None  # What lies squarely over the picture, if a tilt is in question.
    levelled: bool = False  # It is a result that this tool has tilted.

    def __str__(self) -> str:
        capture, parts = self.capture, [f"origin {self.capture.origin}"]
        if scene := self.scene:
            parts += [f"turn {scene.turn}° ({scene.turn_confidence:.1%})"]
            bases = ", ".join(scene.clues.bases) if scene.clues else ""
            parts += [f"picture {scene.tilt:+.2f}° ± {scene.tilt_error:.2f}° ({bases or 'weak'})"]
        if sensor := capture.sensor:
            parts += [
                f"sensor {sensor.tilt:+.2f}° ± {sensor.error:.2f}° ({sensor.stale:.0%} stale)"
            ]
        if self.paper:
            tilts = ", ".join(f"{sheet.estimate.angle:+.2f}°" for sheet in self.paper.sheets)
            parts += [f"paper at {tilts or 'no angle'}"]
        if self.survey:
            parts += [
                f"{len(self.survey.estimates)} of {len(self.survey.motions)} frames estimated"
            ]
        parts += [f"{self.overlay} over it"] * bool(self.overlay) + [
            "levelled before"
        ] * self.levelled
        return "; ".join(parts)
