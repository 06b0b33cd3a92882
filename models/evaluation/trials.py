"""The test sets of the precision table, and what each method does to them."""

import functools
import io
import pickle
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from models import cases
from models.cases import Case, between, each_turn, up_and_down, within
from models.photos import panoramas_in, photos_in, split_of
from straighten.decide import shots
from straighten.decide.evidence import Capture, Estimate
from straighten.decide.habits import Habits
from straighten.errors import Skip
from straighten.estimators.looking import look
from straighten.estimators.scene.runtime import runtime_for
from straighten.estimators.scene.turns import turn_evidence
from straighten.geometry import split_angle
from straighten.options import Options


@dataclass(frozen=True)
class Outcome:
    angle: float = 0.0  # The best guess.
    applied: float = 0.0
    estimate: Estimate | None = None


@dataclass(frozen=True)
class Trial:
    cases: Callable[[], Iterable[Case]]
    options: Options = Options()  # noqa: RUF009 - frozen
    turn_only: bool = False  # Asks the coarse network alone, which is all that decides a turn.


def sepia(image: Image.Image, _: np.random.Generator) -> Image.Image:
    """Toned, and faded to about half the contrast."""
    return ImageOps.colorize(image.convert("L"), "#70563c", "#eadcc0")


def trials(data: Path, photos: Path) -> dict[str, Trial]:
    fischer = photos_in([data / "fischer"])
    york, own = cases.york(data / "york", "test")
    scenes = panoramas_in(data / "panoramas", "test")
    corel = photos_in([photos / "test/corel1k"])
    others = photos_in([photos / "test/kodak", photos / "test/clic2025"])
    voc = [path for path in photos_in(photos.glob("train/voc*")) if split_of(path) == "test"]

    def turned(*arguments: object, **keywords: object) -> Callable[[], Iterable[Case]]:
        return functools.partial(cases.turned, *arguments, **keywords)  # type: ignore[arg-type]

    return {
        "fischer-30": Trial(turned(fischer, within(30)), Options(only="tilt", max_tilt=30)),
        "fischer-45": Trial(turned(fischer, within(45)), Options(only="tilt")),
        "fischer-360": Trial(turned(fischer, within(180))),
        "fischer-crooked": Trial(turned(fischer, between(3, 10))),
        "york-10": Trial(turned(york, within(10), own=own)),
        "york": Trial(turned(york, None, own=own)),
        "york-crooked": Trial(turned(york, between(3, 10), own=own)),
        "panoramas-10": Trial(lambda: cases.rendered(scenes, within(10), 15)),
        "panoramas-3": Trial(lambda: cases.rendered(scenes, within(3), 15)),
        "aimless": Trial(lambda: cases.rendered(scenes, within(0), 8, pitch=up_and_down)),
        "professional": Trial(turned(corel + others, None)),
        "professional-crooked": Trial(turned(corel[::5] + others, between(3, 10))),
        "voc": Trial(turned(voc, None)),
        "sepia": Trial(turned(voc, None, look=sepia)),
        "corel-turns": Trial(turned(corel, each_turn, 4), turn_only=True),
        "voc-turns": Trial(turned(voc, each_turn, 4), turn_only=True),
        "sepia-turns": Trial(turned(voc, each_turn, 4, look=sepia), turn_only=True),
    }


def ours(preview: Image.Image, trial: Trial) -> Outcome:
    if trial.turn_only:
        return Outcome(split_angle(turn_evidence(preview, runtime_for("auto"), 45).angle)[0])
    try:
        evidence = look(preview, lambda _: preview, Capture(), trial.options)
        (decision,) = shots.decide([evidence], trial.options, Habits())
    except Skip:
        return Outcome()
    estimate = decision.estimate
    angle = estimate.tilt if trial.options.only == "tilt" else estimate.angle
    return Outcome(angle, decision.correction.angle, estimate)


def deskew(preview: Image.Image, _: Trial) -> Outcome:
    file = io.BytesIO()
    preview.save(file, "PPM")
    command = ["convert", "ppm:-", "-deskew", "40%", "-format", "%[deskew:angle]", "info:"]
    clockwise = float(subprocess.check_output(command, input=file.getvalue()))
    return Outcome(-clockwise, -clockwise)


METHODS = {"straighten": ours, "nothing": None, "deskew": deskew}


@dataclass(frozen=True)
class Run:
    """One method's outcomes on one trial."""

    cases: list[Case]
    outcomes: list[Outcome]


def run(name: str, trial: Trial, method: str, cache: Path) -> Run:
    listed, look = list(trial.cases()), METHODS[method]
    # Deskewing never makes a quarter turn.
    if look is None or (method == "deskew" and (trial.turn_only or name in ("voc", "sepia"))):
        return Run(listed, [Outcome()] * len(listed))
    file = cache / f"{method}-{name}.pickle"
    if not file.exists():
        outcomes = cases.measure(listed, lambda preview: look(preview, trial))
        cache.mkdir(parents=True, exist_ok=True)
        file.write_bytes(pickle.dumps(outcomes))
    return Run(listed, pickle.loads(file.read_bytes()))
