"""What happened to one photo."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from straighten.geometry import Region
from straighten.reasons import Reason

Status = Literal["straightened", "level", "unsure", "skipped", "restored", "error"]
Basis = Literal["network", "lines", "horizon", "sensor", "edges", "text"]
ORDER = ("applied", "region", "pages", "page_regions", "pitch", "focal_length")


@dataclass(frozen=True)
class Result:
    """The fields of the JSON record. Angles are corrections, in degrees counter-clockwise."""

    path: Path
    status: Status
    angle: float | None = None  # The best estimate, `turn` + `tilt`, even when unsure.
    turn: int | None = None
    tilt: float | None = None
    confidence: float | None = None
    applied: float = 0.0  # What was done, or would be done in a dry run.
    output: Path | None = None
    reason: str | None = None
    sha256: str | None = None  # Of the file as it was read.
    region: Region | None = None  # The print on a scanner bed that the result shows.
    part: int | None = None  # Which print of a split page, from 1.
    pages: tuple[float, ...] | None = None  # `applied` for each page of a multi-page file.
    backup_bytes: int = 0
    page_regions: tuple[Region | None, ...] | None = None  # `region` for each, if any has one.
    code: Reason | None = None  # `reason` as a stable word.
    shot: str | None = None  # The same for files that were corrected together.
    evidence: tuple[Basis, ...] = ()  # What the tilt rests on.
    kept: float | None = None  # The share of the picture that the crop keeps.
    pitch: float | None = None  # What `--perspective` took out.
    turn_confidence: float | None = None
    tilt_confidence: float | None = None
    focal_length: float | None = None  # That `pitch` is for, in millimetres on a 36 × 24 frame.
    page: int | None = None  # That a print was cut from, in a file with several.
    subfolder: str | None = None  # In a decisions file: where below `--output` the result goes.
    # Not in the record: for a photo whose sidecar holds its correction already, that correction.
    planned: "Result | None" = None

    @property
    def order(self) -> dict[str, Any]:
        """The fields that say what was done, as a decisions file has them."""

        def without_empty(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {name: value for name, value in pairs if value is not None}

        every = asdict(replace(self, planned=None), dict_factory=without_empty)
        order: dict[str, Any] = json.loads(
            json.dumps({name: every[name] for name in ORDER if name in every})
        )
        return order
