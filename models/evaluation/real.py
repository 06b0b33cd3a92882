"""Tilts as real folders have them: `python -m models.evaluation.real --help`."""

import functools
import io
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models import cases, panoramas, phones
from models.cases import Case
from models.evaluation import pictures
from models.evaluation.precision import figure
from models.evaluation.trials import Outcome, Run, evidence_of
from models.photos import load
from straighten.cores import side_by_side
from straighten.correct.resampling import shown_corrected
from straighten.decide import shots
from straighten.decide.belief import Floats
from straighten.decide.evidence import Capture, Evidence, Origin
from straighten.decide.habits import Habits, learn
from straighten.decide.policy import Decision
from straighten.estimators.looking import look
from straighten.formats import open_photo
from straighten.formats.metadata.capture import capture_of
from straighten.geometry import Correction
from straighten.options import PREVIEW_PIXELS, Options

# Panoramas with open water, and where it lies, in degrees from their left edge.
SEAS = {
    "blouberg_sunrise_2": 185,
    "cannon": 180,
    "simons_town_rocks": 200,
    "spiaggia_di_mondello": 20,
    "sundowner_overlook": 110,
    "the_sky_is_on_fire": 50,
    "umhlanga_sunrise": 255,
    "venice_sunset": 190,
}
VIEWS_OF_A_SEA = 15


def evidence_in(file: bytes) -> Evidence:
    media = open_photo(file)
    return look(media.preview(PREVIEW_PIXELS), media.preview, capture_of(media), Options())


def levelled(shot: phones.Shot) -> bytes:
    """As an editor that keeps every tag, and adds none, would save it."""
    with Image.open(shot.path) as image:
        exif, file = image.info["exif"], io.BytesIO()
        result = shown_corrected(image.convert("RGB"), Correction(0, shot.truth))
    result.save(file, "JPEG", quality=92, exif=exif)
    return file.getvalue()


def by_folder(listed: Sequence[phones.Shot], evidence: Sequence[Evidence]) -> list[Decision]:
    """Each device's photos are one run."""
    decisions: list[Decision] = []
    for _, pairs in groupby(zip(listed, evidence, strict=True), lambda pair: pair[0].device):
        some = [each for _, each in pairs]
        habits = learn(some, Habits())
        decisions += [shots.decide([each], Options(), habits)[0] for each in some]
    return decisions


def _row(label: str, hits: NDArray[np.bool_]) -> str:
    share = figure(100.0 * hits, list(map(str, range(len(hits)))), "%", False, True)
    return f"| {label} | {len(hits)} | {share} |"


def _rows(name: str, truths: Floats, decisions: Sequence[Decision]) -> Iterator[str]:
    known, off = ~np.isnan(truths), abs(truths)
    left = abs(truths - [each.correction.tilt for each in decisions])
    is_level = np.array([each.status == "level" for each in decisions]) & known
    yield _row(
        f"{name}: 1° to 10° off, at least halved", (left <= off / 2)[(off >= 1) & (off <= 10)]
    )
    yield _row(f"{name}: left over 1° worse", (left > off + 1)[known])
    if is_level.any():
        yield _row(f"{name}: called `level`, but over 2° off", (off > 2)[is_level])


def _with(evidence: Sequence[Evidence], change: Callable[[Capture], Capture]) -> list[Evidence]:
    return [replace(each, capture=change(each.capture)) for each in evidence]


def phone_rows(listed: Sequence[phones.Shot], out: Path) -> Iterator[str]:
    truths = np.array([each.truth for each in listed])
    seen = side_by_side(lambda shot: evidence_in(shot.path.read_bytes()), listed)
    untagged = by_folder(listed, _with(seen, lambda capture: replace(capture, sensor=None)))
    yield from _rows("Sensor tag removed", truths, untagged)
    yield from _rows("No tags at all", truths, by_folder(listed, _with(seen, lambda _: Capture())))
    yield from _rows("As taken", truths, by_folder(listed, seen))

    pairs = [pair for pair in zip(listed, seen, strict=True) if abs(pair[0].truth) > 1.5]
    crooked = [shot for shot, _ in pairs]
    edited = side_by_side(lambda shot: evidence_in(levelled(shot)), crooked)
    enlarged = [replace(e, capture=old.capture) for e, (_, old) in zip(edited, pairs, strict=True)]
    for name, some in (("cropped", edited), ("scaled back to the camera's size", enlarged)):
        again = np.array([abs(each.correction.tilt) > 1.5 for each in by_folder(crooked, some)])
        yield _row(f"Levelled in an editor and {name}: tilted again by over 1.5°", again)

    known = [pair for pair in zip(listed, untagged, strict=True) if not math.isnan(pair[0].truth)]
    run = Run(
        [Case(s.path.name, s.truth, functools.partial(load, s.path, 800)) for s, _ in known],
        [Outcome(applied=decision.correction.tilt) for _, decision in known],
    )
    pictures.draw_worst([run], out / "worst.png")
    pictures.draw_worst([run], out / "largest.png", lambda _, applied: abs(applied))
    pictures.draw_worst([run], out / "missed.png", lambda truth, applied: abs(truth - applied))


def sea_views(folder: Path) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for name, heading in SEAS.items():
        panorama = np.asarray(load(next(folder.rglob(f"{name}.*")), 4096))
        for index in range(VIEWS_OF_A_SEA):
            truth = cases.between(1, 5)(rng, index)
            view = functools.partial(
                panoramas.render,
                panorama,
                (640, 480),
                yaw=heading + rng.uniform(-15, 15),
                pitch=rng.uniform(-10, 10),
                correction=truth,
                field_of_view=rng.uniform(55, 75),
            )
            yield Case(name, truth, view)


def sea_rows(folder: Path, out: Path) -> Iterator[str]:
    views = list(sea_views(folder))
    seen = cases.measure(views, lambda preview: evidence_of(preview, Options()))
    for name, origin in (("a camera's frame", Origin.CAMERA), ("no tags", Origin.UNKNOWN)):
        tagged = _with(list(filter(None, seen)), lambda _, o=origin: Capture(origin=o))  # type: ignore[misc]
        tilts = [shots.decide([each], Options(), Habits())[0].correction.angle for each in tagged]
        left = abs(np.subtract(tilts, [view.truth for view in views]))
        yield _row(f"Water horizons 1° to 5° off that end within 0.5°, {name}", left <= 0.5)
    pictures.draw_worst([Run(views, [Outcome(applied=tilt) for tilt in tilts])], out / "seas.png")


@click.command()
@click.argument("root", type=click.Path(exists=True, path_type=Path))
@click.option("--phones", "labels", type=Path, required=True, help="Labels of the phone photos.")
@click.option("--split", type=click.Choice(["tune", "test"]), default="test", show_default=True)
@click.option("--out", type=Path, default=Path("runs/real"), show_default=True)
def main(root: Path, labels: Path, split: str, out: Path) -> None:
    """ROOT holds the photos and panoramas/. Sheets of the worst results go to --out."""
    out.mkdir(parents=True, exist_ok=True)
    listed = sorted(phones.shots(labels, root, split), key=lambda shot: shot.device)
    labelled = {shot.device for shot in listed if not math.isnan(shot.truth)}
    click.echo("| What | Photos | Share |\n|---|---|---|")
    click.echo("\n".join(phone_rows([shot for shot in listed if shot.device in labelled], out)))
    click.echo("\n".join(sea_rows(root / "panoramas", out)))


if __name__ == "__main__":
    main()
