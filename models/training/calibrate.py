"""Fit models/calibration.json on tuning photos: `python -m models.training.calibrate --help`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np
from PIL import Image
from scipy.optimize import minimize, minimize_scalar

from models import cases
from models.cases import Case
from models.photos import panoramas_in, photos_in, split_of
from straighten.decide import belief
from straighten.decide.belief import Floats, softmax
from straighten.estimators.scene import networks
from straighten.estimators.scene.calibration import Calibration
from straighten.estimators.scene.runtime import runtime_for
from straighten.estimators.scene.tilts import TiltEvidence
from straighten.estimators.scene.turns import turn_evidence
from straighten.estimators.shipped import MODELS
from straighten.options import Options

# How far a label itself may be off, in degrees: measured roll, and photos trusted to be level.
MEASURED_NOISE, TRUSTED_NOISE = 0.1, 0.35


def mostly_small(rng: np.random.Generator, _: int) -> float:
    return rng.uniform(-1, 1) * float(rng.choice([3, 10, 10, 40]))


def tilt_evidence_of(image: Image.Image) -> TiltEvidence:
    options = Options(only="tilt")
    return networks.second_look(image, *networks.first_look(image, options), options)


def fit_turn_sharpness(likelihoods: Floats) -> float:
    """Each row starts with the likelihood of the right turn."""

    def loss(power: float) -> float:
        return -float(np.log(softmax(power * np.log(likelihoods))[:, 0]).mean())

    return float(minimize_scalar(loss, bounds=(0.2, 3)).x)


def fit_curve_weights(evidence: Sequence[TiltEvidence], truths: Floats, noise: Floats) -> Floats:
    curves = np.stack([each.curves for each in evidence])
    offsets = np.stack([each.tilts for each in evidence]) - truths[:, None]
    label = np.exp(belief.log_error_density(offsets, noise[:, None]))

    def loss(weights: Floats) -> tuple[float, Floats]:
        shares = softmax(weights @ curves)
        agreement = (shares * label).sum(axis=1, keepdims=True)
        gradient = np.einsum("nkt,nt->k", curves, shares - shares * label / agreement)
        return -np.log(agreement).mean(), gradient / len(curves)

    start = np.eye(curves.shape[1])[0]
    return np.asarray(minimize(loss, start, jac=True, bounds=[(0, None)] * len(start)).x)


def fit_error_weights(doubts: Floats, errors: Floats) -> Floats:
    def loss(weights: Floats) -> float:
        return -float(belief.log_error_density(errors, np.exp(doubts @ weights)).mean())

    return np.asarray(minimize(loss, np.eye(doubts.shape[1])[0]).x)


def tilt_cases(data: Path, level: Sequence[Path]) -> tuple[list[Case], Floats]:
    york, own = cases.york(data / "york", "tune")
    measured = [
        *cases.turned(york, mostly_small, 3, own=own),
        *cases.rendered(panoramas_in(data / "panoramas", "tune"), mostly_small, 20),
    ]
    trusted = list(cases.turned(level, mostly_small, 2))
    noise = np.repeat([MEASURED_NOISE, TRUSTED_NOISE], [len(measured), len(trusted)])
    return measured + trusted, noise


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--level", multiple=True, required=True, type=Path, help="Photos shot level.")
@click.option("--upright", multiple=True, type=Path, help="Snapshots, for the turn alone.")
def main(data: Path, level: tuple[Path, ...], upright: tuple[Path, ...]) -> None:
    """DATA holds york/ and panoramas/. Of every folder, only the tuning photos are read."""
    runtime = runtime_for("auto")
    level_photos = [photo for photo in photos_in(level) if split_of(photo) == "tune"]
    snapshots = [photo for photo in photos_in(upright) if split_of(photo) == "tune"]

    turned = list(
        cases.turned(level_photos + snapshots, lambda rng, _: 90 * int(rng.integers(4)), 1)
    )
    turns = cases.measure(turned, lambda image: turn_evidence(image, runtime, 45))
    likelihoods = [each.around(case.truth) for case, each in zip(turned, turns, strict=True)]

    tilted, noise = tilt_cases(data, level_photos)
    truths = np.array([case.truth for case in tilted])
    evidence = cases.measure(tilted, tilt_evidence_of)
    curve_weights = fit_curve_weights(evidence, truths, noise).round(4).tolist()
    found, doubts = zip(*(each.doubts(curve_weights) for each in evidence), strict=True)
    calibration = Calibration(
        round(fit_turn_sharpness(np.array(likelihoods)), 4),
        curve_weights,
        fit_error_weights(np.array(doubts), found - truths).round(4).tolist(),
    )
    (MODELS / "calibration.json").write_text(json.dumps(asdict(calibration), indent=1) + "\n")
    click.echo(f"{len(turned)} turns and {len(tilted)} tilts gave {calibration}")


if __name__ == "__main__":
    main()
