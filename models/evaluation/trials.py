"""The test sets of the precision table, and what the tool does to them."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from models import cases
from models.cases import Case, between, each_turn, up_and_down, within
from models.looks import ALL_EVIDENCE, cached
from models.photos import panoramas_in, photos_in, split_of
from straighten.decide import shots
from straighten.decide.evidence import Capture, Estimate, Evidence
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
    evidence: Evidence | None = None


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


def evidence_of(preview: Image.Image, options: Options) -> Evidence | None:
    """As of a file without tags."""
    try:
        return look(preview, lambda _: preview, Capture(), options)
    except Skip:
        return None


def outcome_of(evidence: Evidence | None, options: Options) -> Outcome:
    """Judged alone."""
    if evidence is None:
        return Outcome()
    (decision,) = shots.decide([evidence], options, Habits())
    estimate = decision.estimate
    angle = estimate.tilt if options.only == "tilt" else estimate.angle
    return Outcome(angle, decision.correction.angle, estimate, evidence)


def _turn(preview: Image.Image) -> int:
    return split_angle(turn_evidence(preview, runtime_for("auto"), 45).angle)[0]


@dataclass(frozen=True)
class Run:
    cases: list[Case]
    outcomes: list[Outcome]


def run(name: str, trial: Trial) -> Run:
    listed, options = list(trial.cases()), trial.options
    if trial.turn_only:
        turns = cached(name, listed, _turn, "coarse.onnx", "estimators/scene/turns.py")
        return Run(listed, [Outcome(turn) for turn in turns])
    seen = cached(name, listed, lambda preview: evidence_of(preview, options), *ALL_EVIDENCE)
    return Run(listed, [outcome_of(each, options) for each in seen])
