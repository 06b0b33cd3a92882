"""Letters, film, and prints shot with a phone: `python -m models.evaluation.shoebox --help`."""

import io
import pydoc_data.topics
import re
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from models.evaluation.flatbed import BEDS, Laid, scanned
from models.photos import load, photos_in
from straighten.decide.belief import Floats
from straighten.estimators.prints import find_photographed, find_scan
from straighten.estimators.text import find_writing
from straighten.geometry import CORNERS, homography_between, rotation, wrap
from straighten.options import PREVIEW_PIXELS

GROUNDS = ("wood", "cloth", "album paper")
PHONE, FOCAL_LENGTH = (2000, 1500), 27.0


def _as_saved(pixels: cv2.typing.MatLike, rng: np.random.Generator) -> Image.Image:
    grain = rng.standard_normal((*pixels.shape[:2], 1), np.float32) * rng.uniform(1, 4)
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(
        file := io.BytesIO(), "JPEG", quality=85
    )
    return Image.open(file).convert("RGB")


def preview_of(image: Image.Image) -> Image.Image:
    preview = image.copy()
    preview.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    return preview


def typed_page(needs: float, font: Path | None, rng: np.random.Generator) -> Image.Image:
    """English prose from Python's own manual, at 150 dpi."""
    words = re.findall(r"[A-Za-z]{1,14}[.,]?(?= )", " ".join(pydoc_data.topics.topics.values()))
    size, start = int(rng.integers(19, 32)), rng.integers(len(words) - 1000)
    face = ImageFont.truetype(font, size) if font else ImageFont.load_default(size)
    lines = textwrap.wrap(
        " ".join(words[start : start + 900]), int(1000 / face.getlength("an average line") * 15)
    )
    step, paper = (
        size * rng.uniform(1.2, 1.9),
        (int(rng.integers(225, 255)), int(rng.integers(222, 245)), int(rng.integers(195, 240))),
    )
    page = Image.new("RGB", (1240, 1754), paper)
    for row, line in enumerate(lines[: int(rng.uniform(0.25, 1) * 1500 / step)]):
        ImageDraw.Draw(page).text(
            (110, 120 + row * step), line, (int(rng.integers(20, 70)),) * 3, face
        )
    turn = 90 * round(needs / 90)
    page = page.rotate(turn - needs, Image.Resampling.BICUBIC, fillcolor=paper).rotate(
        -turn, expand=True
    )
    return _as_saved(
        cv2.GaussianBlur(np.asarray(page, np.float32), (0, 0), rng.uniform(0.4, 1)), rng
    )


def _noise(size: tuple[int, int], cells: tuple[int, int], rng: np.random.Generator) -> Floats:
    return np.asarray(
        cv2.resize(
            rng.standard_normal(cells[::-1], np.float32), size, interpolation=cv2.INTER_CUBIC
        )
    )


def _ground(kind: str, size: tuple[int, int], rng: np.random.Generator) -> Floats:
    if kind == "wood":
        rings = np.sin(
            np.arange(size[1])[:, None] / rng.uniform(3, 9) + 4 * _noise(size, (5, 12), rng)
        )
        shade = (
            1
            + 0.07 * rings
            + 0.06 * _noise(size, (8, 300), rng)
            + 0.05 * _noise(size, (2, 14), rng)
        )
        colour = rng.uniform(0.55, 1.15) * np.array([190, 135, 85])
    elif kind == "cloth":
        period = rng.uniform(4, 14)
        weave = np.sin(np.arange(size[1])[:, None] / period) + np.sin(np.arange(size[0]) / period)
        shade, colour = (
            1
            + 0.05 * weave
            + 0.06 * _noise(size, (9, 9), rng)
            + 0.06 * _noise(size, (500, 400), rng),
            rng.uniform(40, 200, 3),
        )
    else:
        shade = 1 + 0.015 * _noise(size, (300, 240), rng)
        colour = np.array([(225, 212, 180), (40, 38, 38), (120, 92, 66)][rng.integers(3)])
    return np.asarray(shade[..., None] * colour, np.float32)


def photographed(
    photos: Sequence[Image.Image], kind: str, rng: np.random.Generator
) -> tuple[Image.Image, list[tuple[Floats, float]]]:
    """From up to 25° off the vertical. Also each print's corners and true shape."""
    size, count = (2400, 2000), len(photos)
    table, laid = _ground(kind, size, rng), []
    for index, photo in enumerate(photos):
        longest = rng.uniform(0.85, 1) * (820 if count == 1 else 440)
        sides = (
            np.array([1, rng.uniform(0.65, 0.8)])[:: 1 if photo.width > photo.height else -1]
            * longest
        )
        place = (
            (0, 0)
            if count == 1
            else np.subtract((index % 2, index // 2), (0.5, (count > 2) / 2)) * (560, 510)
        )
        corners = CORNERS * sides @ rotation(rng.uniform(-7, 7)) + np.divide(size, 2) + place
        margin = round(0.04 * longest) * int(rng.integers(2))
        paper = Image.new("RGB", tuple(sides.astype(int)), (246, 243, 235))
        paper.paste(
            photo.resize((paper.width - 2 * margin, paper.height - 2 * margin)), (margin, margin)
        )
        placing = homography_between((CORNERS + 0.5) * paper.size, corners)
        cover = cv2.warpPerspective(np.ones(paper.size[::-1], np.float32), placing, size)[..., None]
        table *= 1 - 0.3 * cv2.blur(np.roll(cover, (3, 2), (0, 1)), (7, 7))[..., None]
        table = table * (1 - cover) + cv2.warpPerspective(
            np.asarray(paper, np.float32), placing, size
        )
        laid.append((corners, sides[0] / sides[1]))
    focal = FOCAL_LENGTH / 43.27 * np.hypot(*PHONE)
    turning = cv2.Rodrigues(
        np.radians([rng.uniform(-22, 22), rng.uniform(-12, 12), rng.uniform(-8, 8)])
    )[0]
    pose = np.column_stack(
        [turning[:, :2], (0, 0, 0.88 * focal) - turning[:, :2] @ np.divide(size, 2)]
    )
    view = np.array([(focal, 0, PHONE[0] / 2), (0, focal, PHONE[1] / 2), (0, 0, 1)]) @ pose
    seen = cv2.warpPerspective(table, view, PHONE, borderMode=cv2.BORDER_REFLECT)
    seen = cv2.GaussianBlur(seen, (0, 0), 1) * (0.9 + 0.06 * _noise(PHONE, (3, 2), rng))[..., None]
    truths = [
        (cv2.perspectiveTransform(corners[None], view)[0], float(shape)) for corners, shape in laid
    ]
    return _as_saved(seen, rng), truths


def film_strip(photos: Sequence[Image.Image], tilt: float, rng: np.random.Generator) -> Image.Image:
    """35 mm negatives, in colour or grey, on a white bed."""
    base = np.array([(225, 140, 90), (205, 205, 210)][rng.integers(2)])
    strip = Image.new("RGB", (304 * len(photos), 280), tuple(base))
    for index, photo in enumerate(photos):
        density = (
            np.asarray(
                photo.resize((288, 192)).convert("RGB" if np.ptp(base) > 20 else "L").convert("RGB")
            )
            / 255
        )
        strip.paste(
            Image.fromarray((base * (0.92 - 0.75 * density)).astype(np.uint8)),
            (8 + 304 * index, 44),
        )
    for left in range(8, strip.width - 16, 38):
        for top in (14, 244):
            ImageDraw.Draw(strip).rounded_rectangle(
                (left, top, left + 16, top + 22), 4, BEDS["white"]
            )
    return scanned(
        [Laid(strip, (1000, 400), strip.size, tilt)], (2000, 800), BEDS["white"], shadow=0
    )


def _letters(fonts: Sequence[Path | None], count: int, rng: np.random.Generator) -> str:
    outcomes = []
    for index in range(count):
        needs = 90 * (index % 4) + rng.uniform(-8, 8)
        page = typed_page(needs, fonts[int(rng.integers(len(fonts)))], rng)
        found = find_writing(preview_of(page), page.copy)
        miss = abs(wrap(found.turn + found.box.tilt - needs)) if found else 45
        is_sure = bool(found and found.turn_confidence > 0.9)
        outcomes.append(
            (is_sure and miss < 45, is_sure and miss > 45, min(miss, 180 - miss) <= 0.2)
        )
    upright, wrong, level = np.mean(outcomes, axis=0)
    return (
        f"{count} typed pages: {upright:.1%} upright, {wrong:.1%} turned wrongly, "
        f"{level:.1%} within 0.2°"
    )


@click.command()
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("--fonts", type=Path, help="A folder of .ttf files. Default: Pillow's own font.")
@click.option(
    "--count",
    default=30,
    show_default=True,
    help="Pictures of each kind; four times as many pages.",
)
@click.option("--seed", default=1, show_default=True)
def main(photos: Path, fonts: Path | None, count: int, seed: int) -> None:
    rng, paths = np.random.default_rng(seed), photos_in([photos])

    def some(number: int) -> list[Image.Image]:
        return [load(paths[index], 900) for index in rng.integers(len(paths), size=number)]

    click.echo(_letters(sorted(fonts.rglob("*.ttf")) if fonts else [None], 4 * count, rng))
    found: dict[str, list[tuple[bool, float]]] = defaultdict(list)
    for kind in GROUNDS * count:
        image, truths = photographed(some(int(rng.choice([1, 1, 2, 4]))), kind, rng)
        scan = find_photographed(preview_of(image), image.copy, FOCAL_LENGTH)
        for corners, shape in truths:
            misses = [
                (
                    np.hypot(*(each.region.outline(image.size, each.tilt) - corners).T).max(),
                    each.region.width / each.region.height,
                )
                for each in (scan.prints if scan else ())
            ]
            miss, own = min(misses, default=(np.inf, 0))
            found[kind].append((bool(miss < 0.01 * np.hypot(*PHONE)), abs(own / shape - 1)))
    for kind, outcomes in found.items():
        shapes = np.median([error for is_found, error in outcomes if is_found])
        share = np.mean([is_found for is_found, _ in outcomes])
        click.echo(
            f"{len(outcomes)} prints on {kind}: {share:.1%} found, shapes a median {shapes:.1%} off"
        )
    split = []
    for _ in range(count):
        frames = int(rng.integers(3, 7))
        image = film_strip(some(frames), rng.uniform(-5, 5), rng)
        scan = find_scan(preview_of(image), image.copy, expected=True)
        split.append(bool(scan and [each.is_negative for each in scan.prints] == [True] * frames))
    click.echo(f"{count} strips of negatives: {np.mean(split):.1%} cut into their frames")


if __name__ == "__main__":
    main()
