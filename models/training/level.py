"""Find how crooked the training photos are themselves: `python -m models.training.level --help`.

Snapshots are often a few degrees off, which caps a network's precision. The shipped estimator
corrects that; weak evidence leaves the label near zero. The result is model-labelled.
"""

import json
from pathlib import Path

import click

from models.photos import load, photos_in, split_of
from straighten.cores import side_by_side
from straighten.decide.belief import log_error_density, softmax
from straighten.estimators.scene.calibration import shipped_calibration
from straighten.estimators.scene.runtime import runtime_for
from straighten.estimators.scene.tilts import median_and_spread, tilt_evidence

SNAPSHOT_TILT = 1.3
SEARCHED = 6.0


def own_tilt(photo: Path) -> float:
    evidence = tilt_evidence(load(photo, 640), runtime_for("auto"), rough_tilt=0, limit=SEARCHED)
    scores = evidence.scores(shipped_calibration().curve_weights)
    prior = log_error_density(evidence.tilts, SNAPSHOT_TILT)
    return round(median_and_spread(evidence.tilts, softmax(scores + prior))[0], 2)


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=Path, required=True, help="Training reads models/data/own-tilts.json.")
def main(folders: tuple[Path, ...], out: Path) -> None:
    photos = [photo for photo in photos_in(folders) if split_of(photo) == "train"]
    names = [photo.name for photo in photos]
    out.write_text(json.dumps(dict(zip(names, side_by_side(own_tilt, photos), strict=True))))


if __name__ == "__main__":
    main()
