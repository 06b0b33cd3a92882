"""Drawings for the precision table: the worst cases, and harm against help."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from models.evaluation.trials import Run
from straighten.geometry import wrap

CELL = (300, 250)


def _harm(truth: float, applied: float) -> float:
    return abs(wrap(truth - applied)) - abs(truth)


def draw_worst(
    runs: Iterable[Run], path: Path, badness: Callable[[float, float], float] = _harm
) -> None:
    """The 24 worst photos, each as it came out."""
    scored = [
        (badness(case.truth, outcome.applied), case, outcome)
        for run in runs
        for case, outcome in zip(run.cases, run.outcomes, strict=True)
    ]
    worst = {case.name: (harm, case, did) for harm, case, did in sorted(scored, key=lambda s: s[0])}
    sheet = Image.new("RGB", (6 * CELL[0], 4 * CELL[1]), "white")
    for index, (_, case, did) in enumerate(sorted(worst.values(), key=lambda s: -s[0])[:24]):
        picture = case.preview().rotate(did.applied, Image.Resampling.BILINEAR, expand=True)
        picture.thumbnail((CELL[0] - 4, CELL[1] - 20))
        left, top = index % 6 * CELL[0], index // 6 * CELL[1]
        sheet.paste(picture, (left, top + 16))
        label = f"{case.name[-22:]}: needs {case.truth:.1f}, got {did.applied:.1f}"
        ImageDraw.Draw(sheet).text((left + 2, top + 2), label, "black")
    sheet.save(path)


def draw_trade_off(points: Sequence[tuple[float, float, float]], path: Path) -> None:
    """Each point is a `--min-confidence`, and the harm and help that it gives, in percent."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    _, harms, helps = zip(*points, strict=True)
    axes.plot(harms, helps, marker="o")
    for confidence, harm, helped in points:
        axes.annotate(
            f"{confidence:g}", (harm, helped), xytext=(6, -10), textcoords="offset points"
        )
    axes.set_xlabel("Harm: untouched professional photos tilted by over 1° (%)")
    axes.set_ylabel("Help: errors of 3° to 10° halved (%)")
    axes.set_title("Each point is a --min-confidence")
    axes.grid(alpha=0.3)
    figure.savefig(path, dpi=110)
