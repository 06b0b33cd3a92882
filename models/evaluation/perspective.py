"""How well `--perspective` finds the pitch: `python -m models.evaluation.perspective --help`."""

import functools
import math
from dataclasses import replace
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from models import cases, panoramas
from models.evaluation.trials import evidence_of
from models.photos import load, panoramas_in
from straighten.correct.resampling import shown_corrected
from straighten.decide import shots
from straighten.decide.evidence import Capture, Origin
from straighten.decide.habits import Habits
from straighten.geometry import Correction, focal_pixels
from straighten.options import Options

SIZE, VIEWS = (640, 480), 10
OPTIONS = Options(perspective=True)


def correction_of(preview: Image.Image, focal_length: float | None) -> Correction:
    evidence = evidence_of(preview, OPTIONS)
    assert evidence
    capture = Capture(origin=Origin.CAMERA, focal_length_35=focal_length)
    return shots.decide([replace(evidence, capture=capture)], OPTIONS, Habits())[0].correction


def lean(image: Image.Image) -> float:
    """The median angle from upright of long segments that are within 12° of it."""
    found = cv2.createLineSegmentDetector().detect(np.asarray(image.convert("L")))[0]
    x0, y0, x1, y1 = np.asarray(found, float).reshape(-1, 4).T
    angles = np.degrees(np.arctan2(abs(x1 - x0), abs(y1 - y0)))
    chosen = angles[(angles < 12) & (np.hypot(x1 - x0, y1 - y0) > max(image.size) / 16)]
    return float(np.median(chosen)) if len(chosen) else math.nan


def on_panoramas(folder: Path) -> str:
    rng, errors, count = np.random.default_rng(0), [], 0
    for path in panoramas_in(folder, "test"):
        render = functools.partial(panoramas.render, np.asarray(load(path, 4096)), SIZE)
        for yaw, pitch, roll, field in rng.uniform((0, -20, -3, 55), (360, 20, 3, 80), (VIEWS, 4)):
            view = render(yaw=yaw, pitch=pitch, correction=roll, field_of_view=field)
            focal = SIZE[0] / 2 / math.tan(math.radians(field / 2)) / focal_pixels(1, SIZE)
            count += 1
            if found := correction_of(view, focal).pitch:
                errors.append(abs(found - pitch))
    return (
        f"Panoramas: acts on {len(errors)} of {count} views; the pitch is off by "
        f"{np.median(errors):.2f}° at the median, and by {np.quantile(errors, 0.9):.2f}° for 90%"
    )


def on_york(folder: Path) -> str:
    def leans(image: Image.Image) -> tuple[float, float]:
        return lean(image), lean(shown_corrected(image, correction_of(image, None)))

    listed = list(cases.turned(cases.york(folder, "test")[0], None))
    before, after = np.array(cases.measure(listed, leans)).T
    return (
        f"York: a median lean of {np.nanmedian(before):.2f}° becomes {np.nanmedian(after):.2f}°; "
        f"{(after > before + 0.2).sum()} of {len(listed)} photos are over 0.2° worse"
    )


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
def main(data: Path) -> None:
    """DATA holds york/ and panoramas/."""
    click.echo(on_panoramas(data / "panoramas"))
    click.echo(on_york(data / "york"))


if __name__ == "__main__":
    main()
