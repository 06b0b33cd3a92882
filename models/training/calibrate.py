"""Fit the calibration and the priors: `python -m models.training.calibrate --help`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np
from scipy.optimize import minimize, minimize_scalar

from models import tuning
from models.looks import looks
from straighten.decide import belief
from straighten.decide.belief import Floats, softmax
from straighten.estimators.scene.calibration import Calibration
from straighten.estimators.scene.tilts import CURVES, TiltEvidence
from straighten.estimators.shipped import MODELS

# Photos under each curve that a fitted prior starts from, so that none is ruled out.
PSEUDO_COUNT = 1.5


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


def fit_error_weights(doubts: Floats, errors: Floats, noise: Floats | float = 0.0) -> Floats:
    """`noise` is the labels' own share of the errors."""

    def loss(weights: Floats) -> float:
        scales = np.hypot(np.exp(doubts @ weights), noise)
        return -float(belief.log_error_density(errors, scales).mean())

    return np.asarray(minimize(loss, np.eye(doubts.shape[1])[0]).x)


def fit_shares(tilts: Floats, errors: Floats) -> Floats:
    """The prior under which these measurements are likeliest."""
    fits = np.array(
        [belief.CURVES @ belief.likelihood(*each) for each in zip(tilts, errors, strict=True)]
    )
    counts = np.ones(len(belief.CURVES))
    for _ in range(500):
        counts = PSEUDO_COUNT + (fits * counts / (fits @ counts)[:, None]).sum(axis=0)
    return np.asarray(counts / counts.sum())


def _named(names: Sequence[str], weights: Floats) -> dict[str, float]:
    return dict(zip(names, weights.round(4).tolist(), strict=True))


@click.command()
@click.argument("root", type=click.Path(exists=True, path_type=Path))
@click.option("--york", type=Path, required=True, help="The York Urban Database, with tilts.csv.")
@click.option("--phones", "labels", type=Path, required=True, help="Labels of the phone photos.")
def main(root: Path, york: Path, labels: Path) -> None:
    """Only tuning photos are read. The priors belong in straighten/decide/belief.py."""
    kinds = tuning.kinds(root, york, labels)
    finished = looks("finished", kinds.pop("finished").cases)
    seen = [look for name, kind in kinds.items() for look in looks(name, kind.cases)]
    truths, noise = np.array(
        [(case.truth, kind.noise) for kind in kinds.values() for case in kind.cases]
    ).T
    likelihoods = [look.turns.around(truth) for look, truth in zip(seen, truths, strict=True)]
    evidence = [look.tilts for look in seen]
    curve_weights = _named(CURVES, fit_curve_weights(evidence, truths, noise))

    def measured(some: Sequence[TiltEvidence]) -> tuple[Floats, Floats, list[str]]:
        found, doubts = zip(*(each.doubts(curve_weights) for each in some), strict=True)
        return np.array(found), np.array([list(each.values()) for each in doubts]), list(doubts[0])

    found, doubts, names = measured(evidence)
    error_weights = fit_error_weights(doubts, found - truths, noise)
    sharpness = round(fit_turn_sharpness(np.array(likelihoods)), 4)
    calibration = Calibration(sharpness, curve_weights, _named(names, error_weights))
    (MODELS / "calibration.json").write_text(json.dumps(asdict(calibration), indent=1) + "\n")
    click.echo(f"{len(seen)} pictures gave {calibration}")

    found, doubts, _ = measured([look.tilts for look in finished])
    held = np.array([case.truth for case in kinds["phones"].cases])
    click.echo(f"FINISHED_SHARES: {fit_shares(found, np.exp(doubts @ error_weights)).round(3)}")
    click.echo(
        f"CAMERA_SHARES: {fit_shares(held, np.full_like(held, kinds['phones'].noise)).round(3)}"
    )


if __name__ == "__main__":
    main()
