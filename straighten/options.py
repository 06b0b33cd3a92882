"""What the user can ask for. Light to import, so that `--help` is quick."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

Crop = Literal["aspect", "max", "none"]
Device = Literal["auto", "cuda", "cpu"]
Kind = Literal["auto", "camera", "finished", "scan"]
Method = Literal["net", "hough-var", "hough-pow", "fourier", "som"]
Only = Literal["turn", "tilt"]

# Without --min-confidence. A wrong turn ruins a photo, while a wrong tilt costs a degree or two.
TURN_CONFIDENCE, TILT_CONFIDENCE = 0.9, 0.8
# Nobody has chosen the tilt of a frame that comes straight from a camera.
CAMERA_TILT_CONFIDENCE = 0.7
# An eighth of a 24 MP photo, which a JPEG decodes to directly.
PREVIEW_PIXELS = 750


@dataclass(frozen=True, kw_only=True)
class Options:
    """Each field is the command-line option of the same name."""

    output: Path | None = None
    inplace: bool = False
    backup: bool = True
    dry_run: bool = False
    write_angle: bool = False
    only: Only | None = None
    max_tilt: float = 45.0
    min_tilt: float = 0.5
    min_confidence: float | None = None
    angle: float | None = None
    crop: Crop = "aspect"
    bake: bool = False
    sidecar: bool = False
    split: bool = False
    method: Method = "net"
    kind: Kind = "auto"
    separately: bool = False
    perspective: bool = False
    keep_size: bool = False
    quality: int | None = None
    recursive: bool = False
    jobs: int | None = None
    device: Device = "auto"

    @property
    def turn_needs(self) -> float:
        return TURN_CONFIDENCE if self.min_confidence is None else self.min_confidence

    @property
    def tilt_needs(self) -> float:
        return TILT_CONFIDENCE if self.min_confidence is None else self.min_confidence

    def __post_init__(self) -> None:
        rules = {
            "--inplace and --output exclude each other": not (self.inplace and self.output),
            "--no-backup needs --inplace": self.backup or self.inplace,
            "--sidecar leaves the pixels alone, so it excludes --bake and --split": not (
                self.sidecar and (self.bake or self.split)
            ),
            "--split finds each print's angle, so it excludes --angle": not (
                self.split and self.angle is not None
            ),
            "--max-tilt must be from 0 to 45": 0 <= self.max_tilt <= 45,
            "--min-tilt must be from 0 to 45": 0 <= self.min_tilt <= 45,
            "--min-confidence must be from 0 to 1": 0 <= self.turn_needs <= 1,
            "--angle must be a finite number": self.angle is None or math.isfinite(self.angle),
            "--jobs must be at least 1": self.jobs is None or self.jobs >= 1,
            "--quality must be from 1 to 100": self.quality is None or 1 <= self.quality <= 100,
            "--kind must be auto, camera, finished or scan": self.kind in get_args(Kind),
            "--only must be turn or tilt": self.only in (None, *get_args(Only)),
            "--crop must be aspect, max or none": self.crop in get_args(Crop),
            f"--method must be one of {get_args(Method)}": self.method in get_args(Method),
            "--device must be auto, cuda or cpu": self.device in get_args(Device),
        }
        for message, holds in rules.items():
            if not holds:
                raise ValueError(message)
