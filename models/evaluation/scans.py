"""Measure the search for prints: on generated scans, and on photos that are no scans."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass
from itertools import cycle, product
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image

from models.evaluation import flatbed
from models.evaluation.flatbed import BEDS, BORDERS, PAGES, Laid
from models.photos import load, photos_in
from straighten.correct.resampling import shown_corrected
from straighten.estimators.prints import Print, Scan, find_scan, has_border
from straighten.geometry import Correction, Matrix, split_angle
from straighten.options import PREVIEW_PIXELS

BED_SIZE = (1100, 1500)


@dataclass(frozen=True)
class Outcome:
    """Whether one print met each target."""

    found: bool = False
    level: bool = False  # Within 0.1° of its edge.
    whole: bool = False  # Under 0.5% of the picture cut off.
    bordered: bool = False  # Under 3% of the paper cut off.
    tight: bool = False  # Under 3% of the result is bed.
    settled: bool = False  # The result is not a scan again.


def scan_of(image: Image.Image, *, expected: bool = False) -> Scan | None:
    preview = image.copy()
    preview.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    return find_scan(preview, lambda: image, expected=expected)


def _share_within(first: Matrix, second: Matrix) -> float:
    one, other = first.astype(np.float32), second.astype(np.float32)
    return float(cv2.intersectConvexConvex(one, other)[0] / cv2.contourArea(one))


def outcome_of(image: Image.Image, laid: Laid, found: Print) -> Outcome:
    correction = Correction(tilt=found.tilt, region=found.region)
    warp = correction.warp(image.size, 1, upright=True)
    kept = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * warp.size @ warp.matrix.T + warp.offset
    return Outcome(
        found=True,
        level=abs(split_angle(found.tilt - laid.tilt)[1]) <= 0.1,
        whole=_share_within(laid.corners(laid.margin), kept) > 0.995,
        bordered=_share_within(laid.corners(), kept) > 0.97,
        tight=_share_within(kept, laid.corners()) > 0.97,
        settled=scan_of(shown_corrected(image, correction)) is None,
    )


def outcomes_of(image: Image.Image, prints: Sequence[Laid]) -> list[Outcome]:
    """A page counts only if all of its prints are found, and they are compared in order."""
    scan = scan_of(image, expected=len(prints) > 1)
    if scan is None or len(scan.prints) != len(prints):
        return [Outcome()] * len(prints)
    return [outcome_of(image, *pair) for pair in zip(prints, scan.prints, strict=True)]


Generated = Iterator[tuple[list[str], Image.Image, list[Laid]]]


def single_scans(photos: Sequence[Path], count: int) -> Generated:
    kinds = cycle(product((False, False, False, True), BEDS, BORDERS))
    for seed, (in_corner, bed, border) in zip(range(count), kinds, strict=False):
        random = np.random.default_rng((seed, len(photos)))
        photo = load(photos[int(random.integers(len(photos)))], PREVIEW_PIXELS)
        laid = flatbed.one_print(photo, BED_SIZE, border, in_corner, random)
        shadow = random.uniform(0.05, 0.4)
        image = flatbed.scanned([laid], BED_SIZE, BEDS[bed], seed=seed, shadow=shadow)
        rows = ["One print", f"{bed} bed", f"border: {border}", *["in the corner"] * in_corner]
        yield rows, image, [laid]


def page_scans(photos: Sequence[Path], count: int) -> Generated:
    kinds = cycle(product((False, True), PAGES.values(), BORDERS))
    for seed, (pattern, colour, border) in zip(range(count), kinds, strict=False):
        random = np.random.default_rng((seed, len(photos)))
        picks = random.integers(len(photos), size=random.integers(2, 7))
        chosen = [load(photos[pick], PREVIEW_PIXELS // 2) for pick in picks]
        prints = flatbed.page_of_prints(chosen, BED_SIZE, border, random)
        image = flatbed.scanned(prints, BED_SIZE, colour, seed=seed, pattern=pattern, glare=True)
        yield ["Album pages, split"], image, prints


def _report_generated(photos: Sequence[Path], count: int) -> None:
    table: dict[str, list[Outcome]] = defaultdict(list)
    for scans in (single_scans(photos, count), page_scans(photos, count // 10)):
        for rows, image, prints in scans:
            outcomes = outcomes_of(image, prints)
            for row in rows:
                table[row] += outcomes
    print("| Scans | Prints | Found | Level | Picture kept | Paper kept | No bed | Settled |")
    print("|---" * 8 + "|")
    for row, outcomes in sorted(table.items()):
        shares = np.mean([astuple(outcome) for outcome in outcomes], axis=0)
        print(f"| {row} | {len(outcomes)} |", " | ".join(f"{s:.1%}" for s in shares), "|")


def _report_ordinary(photos: Sequence[Path]) -> None:
    taken: dict[str, list[Path]] = {"one print": [], "a page": [], "a blank bed": []}
    bordered, seconds = 0, []
    for path in photos:
        preview = load(path, PREVIEW_PIXELS)
        start = time.process_time()
        scan = find_scan(preview, preview.copy)
        bordered += has_border(preview)
        seconds.append(time.process_time() - start)
        if scan:
            taken[{0: "a blank bed", 1: "one print"}.get(len(scan.prints), "a page")].append(path)
    print(f"\n{len(photos)} ordinary photos, of which {bordered} have a border")
    median, mean = 1000 * np.median(seconds), 1000 * np.mean(seconds)
    print(f"CPU time: median {median:.1f} ms, mean {mean:.1f} ms")
    for kind, paths in taken.items():
        print(f"Taken for {kind}: {len(paths)}", *paths, sep="\n  ")


@click.command(help=__doc__)
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--scans", default=216, show_default=True, help="How many scans to generate.")
def main(folders: tuple[Path, ...], scans: int) -> None:
    photos = photos_in(folders)
    if not photos:
        raise click.UsageError("The folders hold no photos.")
    if scans:
        _report_generated(photos, scans)
    _report_ordinary(photos)


if __name__ == "__main__":
    main()
