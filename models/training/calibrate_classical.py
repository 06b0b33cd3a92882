"""Fit models/classical.json: `python -m models.training.calibrate_classical --help`."""

import json
from dataclasses import asdict
from pathlib import Path

import click
import numpy as np
from scipy.optimize import minimize

from models import cases, tuning
from models.training.calibrate import fit_error_weights
from straighten.decide import belief
from straighten.decide.belief import Floats
from straighten.estimators.baselines import classical
from straighten.options import Options

FOLDER_PHOTOS = 20_000


def in_a_real_folder(errors: Floats, expected: Floats) -> tuple[Floats, Floats]:
    """The support for each tilt found, and whether it helps, when most photos are level.

    A method's error turns with the photo, so each one measured serves for any true tilt.
    """
    rng = np.random.default_rng(0)
    prior = belief.FINISHED_PRIOR
    truths = rng.choice(belief.TILTS, FOLDER_PHOTOS, p=prior / prior.sum())
    drawn = rng.integers(len(errors), size=FOLDER_PHOTOS)
    found = classical.fold(truths + errors[drawn])
    support = np.array(list(map(classical.support_of, found, expected[drawn])))
    offered = abs(found) >= Options.min_tilt
    return support[offered], (abs(found - truths) < abs(truths))[offered].astype(float)


def fit_weights(scores: Floats, truths: Floats) -> classical.Weights:
    errors = classical.fold(classical.TILTS[scores.sum(axis=1).argmax(axis=1)] - truths)
    doubts = np.array([classical.doubts_of(each) for each in scores])
    doubt_weights = fit_error_weights(doubts, errors)
    support, helps = in_a_real_folder(errors, np.exp(doubts @ doubt_weights))

    def loss(weights: Floats) -> float:
        return float(np.logaddexp(0, (1 - 2 * helps) * (support @ weights)).mean())

    support_weights = minimize(loss, np.eye(support.shape[1])[0]).x
    return classical.Weights(doubt_weights.round(4).tolist(), support_weights.round(4).tolist())


@click.command()
@click.argument("root", type=click.Path(exists=True, path_type=Path))
@click.option("--york", type=Path, required=True, help="The York Urban Database, with tilts.csv.")
@click.option("--phones", "labels", type=Path, required=True, help="Labels of the phone photos.")
def main(root: Path, york: Path, labels: Path) -> None:
    """Only tuning photos are read."""
    kinds = tuning.kinds(root, york, labels)
    tilted = [case for name in ("measured", "exact", "crooked") for case in kinds[name].cases]
    truths = np.array([case.truth for case in tilted])
    scores = cases.measure(
        tilted, lambda image: [classical.scores_of(image, method) for method in classical.SCORERS]
    )
    fitted = {
        method: asdict(fit_weights(each, truths))
        for method, each in zip(classical.SCORERS, np.swapaxes(scores, 0, 1), strict=True)
    }
    classical.CALIBRATION.write_text(json.dumps(fitted, indent=1) + "\n")
    click.echo(f"{len(tilted)} tilts gave {fitted}")


if __name__ == "__main__":
    main()
