"""Datar and Qi's experiment, with throw-away maps: `python -m models.evaluation.corel --help`."""

from pathlib import Path

import click
import numpy as np

from models.photos import photos_in
from models.training.som import accuracy, in_each_turn, trained_map
from straighten.estimators.baselines.som import shipped_map

TRAINING_PHOTOS = 600


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--repeats", default=5, show_default=True, help="Each with another random split.")
def main(folder: Path, repeats: int) -> None:
    """Train on 600 photos of FOLDER, 150 in each turn, and test on the rest in all four turns."""
    photos = in_each_turn(photos_in([folder]))
    if len(photos) <= TRAINING_PHOTOS:
        raise click.UsageError(f"The folder must hold more than {TRAINING_PHOTOS} photos.")
    quarters = np.arange(TRAINING_PHOTOS) % 4
    shares = []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        training, testing = np.split(rng.permutation(len(photos)), [TRAINING_PHOTOS])
        trained = trained_map(photos[training, quarters], quarters, rng)
        shares.append(accuracy(trained, photos[testing]))
    click.echo(f"Throw-away maps: {np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})")
    click.echo(f"Shipped map, on all {len(photos)} photos: {accuracy(shipped_map(), photos):.1%}")


if __name__ == "__main__":
    main()
