"""Fit models/subjects.npz on the fine network's features: `python -m models.training.subjects`."""

import zlib
from pathlib import Path
from xml.etree import ElementTree

import click
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from models.photos import load, photos_in, split_of
from straighten.cores import side_by_side
from straighten.correct.resampling import warped
from straighten.decide.belief import Floats
from straighten.estimators.scene.subjects import SHIPPED, features_of
from straighten.geometry import Correction

LIVING = {"person", "bird", "cat", "cow", "dog", "horse", "sheep"}
# A box's corners hold background, so only its middle counts as the thing.
CORE = 0.75
WEIGHT_DECAY = 2e-4


def _boxes(nodes: list[ElementTree.Element]) -> Floats:
    sides = ("xmin", "ymin", "xmax", "ymax")
    return np.reshape(
        [[float(node.findtext(f"bndbox/{side}", "0")) for side in sides] for node in nodes], (-1, 4)
    )


def _labels(points: Floats, boxes: Floats, unknown: Floats) -> Floats:
    """1 in the core of one of `boxes`, 0 outside all boxes, and otherwise NaN."""

    def reach(some: Floats) -> Floats:
        offsets = abs(points[:, None] - (some[:, :2] + some[:, 2:]) / 2) / (
            some[:, 2:] - some[:, :2] + 1
        )
        return np.asarray(2 * offsets.max(axis=2).min(axis=1, initial=9))

    is_outside = reach(np.vstack([boxes, unknown])) > 1.1
    return np.where(reach(boxes) < CORE, 1.0, np.where(is_outside, 0.0, np.nan))


def examples(photo: Path, annotation: Path) -> tuple[NDArray[np.float32], Floats, Floats]:
    living = [
        node
        for node in ElementTree.parse(annotation).findall("object")
        if node.findtext("name") in LIVING
    ]
    heads = [
        [part for part in node.findall("part") if part.findtext("name") == "head"]
        for node in living
    ]
    image = load(photo, 500)
    tilt = np.random.default_rng(zlib.crc32(photo.name.encode())).normal(0, 12)
    warp = Correction(tilt=tilt).warp(image.size, 1, upright=True)
    places, features = features_of(warped(image, warp))
    points = warp.source_points(places * warp.size)
    unmarked = _boxes([node for node, own in zip(living, heads, strict=True) if not own])
    head_labels = _labels(points, _boxes([part for own in heads for part in own]), unmarked)
    return features.astype(np.float32), head_labels, _labels(points, _boxes(living), _boxes([]))


def fitted(features: NDArray[np.float32], labels: Floats) -> Floats:
    """By logistic regression."""
    known = ~np.isnan(labels)
    features, labels = features[known], labels[known]

    def loss(weights: Floats) -> tuple[float, Floats]:
        scores = features @ weights.astype(np.float32)
        value = (
            np.logaddexp(0, scores) - labels * scores
        ).mean() + WEIGHT_DECAY * weights @ weights
        slope = (expit(scores) - labels).astype(np.float32) @ features / len(labels)
        return float(value), slope + 2 * WEIGHT_DECAY * weights

    return np.asarray(
        minimize(
            loss, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B", options={"maxiter": 80}
        ).x
    )


@click.command()
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.argument("annotations", type=click.Path(exists=True, path_type=Path))
def main(photos: Path, annotations: Path) -> None:
    """PHOTOS and ANNOTATIONS are those of Pascal VOC 2007's trainval set."""
    pairs = [(photo, annotations / f"{photo.stem}.xml") for photo in photos_in([photos])]
    # Few have their heads marked, so all of those are taken.
    pairs = [
        pair
        for index, pair in enumerate(pairs)
        if index % 14 == 0 or b"<name>head" in pair[1].read_bytes()
    ]
    training, tuning = (
        [
            np.concatenate(each)
            for each in zip(*side_by_side(lambda pair: examples(*pair), some), strict=True)
        ]
        for some in (
            [p for p in pairs if (split_of(p[0]) == "train") == is_training]
            for is_training in (True, False)
        )
    )
    probes = {}
    for column, name in enumerate(("heads", "bodies"), 1):
        probes[name] = fitted(training[0], training[column]).astype(np.float32)
        says, labels = tuning[0] @ probes[name] > 0, tuning[column]
        found, false = says[labels == 1].mean(), says[labels == 0].mean()
        click.echo(
            f"{name}, held out: {found:.0%} of their patches found, {false:.1%} of the others"
        )
    np.savez(SHIPPED, allow_pickle=False, **probes)


if __name__ == "__main__":
    main()
