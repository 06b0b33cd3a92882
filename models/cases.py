"""Pictures whose right correction is known, for calibration and evaluation alike."""

import csv
import functools
import io
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from models import panoramas
from models.photos import load
from straighten.cores import side_by_side
from straighten.correct.resampling import shown_corrected
from straighten.geometry import Correction, split_angle, wrap
from straighten.options import PREVIEW_PIXELS

Draw = Callable[[np.random.Generator, int], float]
ANGLES_PER_PHOTO = 5


@dataclass(frozen=True)
class Case:
    name: str
    truth: float  # The correction that it needs.
    render: Callable[[], Image.Image]

    def preview(self) -> Image.Image:
        """As the tool would read it from a JPEG file."""
        file = io.BytesIO()
        self.render().save(file, "JPEG", quality=92)
        image = Image.open(file).convert("RGB")
        image.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS), Image.Resampling.HAMMING, None)
        return image


def within(limit: float) -> Draw:
    return lambda rng, _: rng.uniform(-limit, limit)


def between(low: float, high: float) -> Draw:
    return lambda rng, _: rng.choice([-1, 1]) * rng.uniform(low, high)


def each_turn(_: np.random.Generator, index: int) -> float:
    return 90.0 * index


def up_and_down(_: np.random.Generator, index: int) -> float:
    return -90.0 if index % 2 else 90.0


USUAL_PITCH = within(20)


def _rng(path: Path) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(path.name.encode()))


def turned(
    photos: Sequence[Path],
    draw: Draw | None,
    count: int = ANGLES_PER_PHOTO,
    *,
    own: Mapping[str, float] | None = None,
    look: Callable[[Image.Image, np.random.Generator], Image.Image] | None = None,
) -> Iterator[Case]:
    """Each photo turned to need `count` drawn corrections, and cropped so that no fill shows.

    `own` holds the corrections that the photos need already. With no `draw` they stay as they are.
    """
    for path in photos:
        rng, needed = _rng(path), own[path.name] if own else 0.0
        for index in range(count if draw else 1):
            truth = draw(rng, index) if draw else needed

            def render(path: Path = path, added: float = needed - truth) -> Image.Image:
                image = load(path, 3 * PREVIEW_PIXELS // 2)
                image = look(image, _rng(path)) if look else image
                return shown_corrected(image, Correction(*split_angle(added)))

            yield Case(path.name, wrap(truth), render)


def rendered(
    scenes: Sequence[Path], draw: Draw, count: int, pitch: Draw = USUAL_PITCH
) -> Iterator[Case]:
    """Views of level panoramas, at any heading, 55° to 85° wide."""
    for path in scenes:
        rng, panorama = _rng(path), np.asarray(load(path, 4096))
        for index in range(count):
            truth = draw(rng, index)
            render = functools.partial(
                panoramas.render,
                panorama,
                (640, 480),
                yaw=rng.uniform(0, 360),
                pitch=pitch(rng, index),
                correction=truth,
                field_of_view=rng.uniform(55, 85),
            )
            yield Case(path.name, truth, render)


def column(table: Path, name: str) -> dict[str, str]:
    with table.open(newline="", encoding="utf-8") as file:
        return {row["file"]: row[name] for row in csv.DictReader(file)}


def york(folder: Path, split: Literal["tune", "test"]) -> tuple[list[Path], dict[str, float]]:
    """Even numbers are for tuning and odd ones for testing. Also their measured corrections."""
    own = {name: -float(tilt) for name, tilt in column(folder / "tilts.csv", "tilt").items()}
    return [folder / name for name in own if int(name[:3]) % 2 == (split == "test")], own


def measure[Value](cases: Sequence[Case], look: Callable[[Image.Image], Value]) -> list[Value]:
    return side_by_side(lambda case: look(case.preview()), cases)
