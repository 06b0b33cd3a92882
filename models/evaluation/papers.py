"""Every method beside Fischer et al.'s figures: `python -m models.evaluation.papers --help`."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models import cases
from straighten.cores import side_by_side
from straighten.decide.belief import Floats
from straighten.estimators.methods import estimate_scene
from straighten.geometry import wrap
from straighten.options import Method, Options

RANGES = {30: "±30°", 45: "±45°", 180: "360°"}
# By a row's name and a range's limit: the absolute error of each case, in degrees.
Errors = dict[tuple[str, int], Floats]


@dataclass(frozen=True)
class Row:
    title: str
    limits: tuple[int, ...]
    method: Method = "net"
    tasks: tuple[str, ...] = ()  # Checkpoints to chain, in place of `method`.

    def corrections(self, images: Sequence[Image.Image], limit: int, runs: Path) -> Floats:
        if self.tasks:
            from models.evaluation.checkpoints import chained

            return chained([runs / f"{task}.pt" for task in self.tasks], images)
        options = Options(method=self.method)
        if limit <= 45:
            options = Options(method=self.method, only="tilt", max_tilt=limit)
        return np.array(side_by_side(lambda image: estimate_scene(image, options).angle, images))


ROWS = {
    "net": Row("**Shipped networks**", (30, 45, 180)),
    "fine": Row("Fine head, short", (30, 45), tasks=("fine",)),
    "coarse": Row("Coarse head, short", (180,), tasks=("coarse",)),
    "coarse+fine": Row("Coarse, then fine, short", (30, 45, 180), tasks=("coarse", "fine")),
    "net-30": Row("Net-30, short", (30,), tasks=("net-30",)),
    "net-45": Row("Net-45, short", (30, 45), tasks=("net-45",)),
    "net-360": Row("Net-360, short", (30, 45, 180), tasks=("net-360",)),
    "four-way+net-45": Row(
        "4-way, then Net-45, short", (30, 45, 180), tasks=("four-way", "net-45")
    ),
    "hough-var": Row("Hough-var", (30, 45), "hough-var"),
    "hough-pow": Row("Hough-pow", (30, 45), "hough-pow"),
    "fourier": Row("Fourier", (30, 45), "fourier"),
    "som": Row("Self-organizing map", (180,), "som"),
}
# The paper's table 1: for each of a row's ranges, the mean error on all, easy and hard photos.
PUBLISHED = {
    "net-30": [(3.00, 2.17, 4.26)],
    "net-45": [(4.00, 2.83, 5.75), (4.63, 3.24, 6.71)],
    "net-360": [(19.74, 19.48, 20.12), (20.64, 21.26, 19.70), (20.97, 20.29, 21.98)],
    "four-way+net-45": [(19.64, 17.90, 22.24), (19.24, 19.29, 19.15), (18.68, 18.70, 18.65)],
    "hough-var": [(11.41, 8.44, 15.88), (16.92, 14.08, 21.16)],
    "hough-pow": [(10.62, 7.04, 15.99), (13.06, 9.01, 19.13)],
    "fourier": [(10.66, 8.64, 13.69), (16.51, 13.32, 21.28)],
}


def measured(
    photos: Sequence[Path], names: Sequence[str], runs: Path, cache: Path | None
) -> Errors:
    """The named rows are measured afresh, and the cache gives what it holds of the others."""

    @functools.cache
    def pictures(limit: int) -> tuple[list[Image.Image], Floats]:
        turned = list(cases.turned(photos, cases.within(limit)))
        return cases.measure(turned, lambda image: image), np.array([case.truth for case in turned])

    errors: Errors = {}
    for name, row in ROWS.items():
        for limit in row.limits:
            kept = cache / f"{name}.{limit}.npy" if cache else None
            if name in names:
                images, truths = pictures(limit)
                found = row.corrections(images, limit, runs)
                errors[name, limit] = abs(wrap(found - truths))
                if kept:
                    kept.parent.mkdir(parents=True, exist_ok=True)
                    np.save(kept, errors[name, limit])
            elif kept and kept.exists():
                errors[name, limit] = np.load(kept)
    return errors


def _table(
    errors: Errors, headings: Sequence[str], cells: Callable[[str, int, Floats], list[str]]
) -> Iterator[str]:
    columns = [f"{label} {heading}" for label in RANGES.values() for heading in headings]
    yield f"| Method | {' | '.join(columns)} |"
    yield "|---" + "|--:" * len(columns) + "|"
    for name in dict.fromkeys(name for name, _ in errors):
        line = [ROWS[name].title]
        for limit in RANGES:
            if (name, limit) in errors:
                line += cells(name, limit, errors[name, limit])
            else:
                line += ["–"] * len(headings)
        yield f"| {' | '.join(line)} |"


def tables(errors: Errors, easy: NDArray[np.bool_]) -> str:
    def means(name: str, limit: int, each: Floats) -> list[str]:
        ours = [f"{some.mean():.2f}" for some in (each, each[easy], each[~easy])]
        if name in PUBLISHED:
            theirs = PUBLISHED[name][ROWS[name].limits.index(limit)]
            return [f"{one} ({other:.2f})" for one, other in zip(ours, theirs, strict=True)]
        return ours

    def typical(_name: str, _limit: int, each: Floats) -> list[str]:
        return [f"{np.median(each):.2f}", f"{np.mean(each <= 1):.0%}"]

    return "\n".join(
        [
            "Mean error in degrees, with the paper's in brackets:\n",
            *_table(errors, ["all", "easy", "hard"], means),
            "\nMedian error in degrees and the share within 1°, on all photos:\n",
            *_table(errors, ["median", "within 1°"], typical),
        ]
    )


def draw_histograms(errors: Errors, file: Path) -> None:
    """One for each method, on the widest range that it takes."""
    from matplotlib.figure import Figure

    widest = dict(errors.keys())
    rows = -(-len(widest) // 4)
    figure = Figure(figsize=(12, 2.3 * rows + 0.4), layout="constrained")
    for index, (name, limit) in enumerate(widest.items()):
        edges = np.linspace(0, min(2 * limit, 180), 46)
        each = errors[name, limit].clip(max=edges[-1])
        axes = figure.add_subplot(rows, 4, index + 1)
        axes.hist(each, edges.tolist(), weights=np.full(len(each), 100 / len(each)), log=True)
        axes.set(xlim=(0, edges[-1]), ylim=(0.1, 100))
        axes.set_xticks(np.linspace(0, edges[-1], 7))
        axes.set_yticks([0.1, 1, 10, 100], ["0.1", "1", "10", "100"])
        axes.set_title(f"{ROWS[name].title.strip('*')}: {RANGES[limit]}", fontsize=10)
    figure.supxlabel("Error in degrees; the last bar also holds all larger ones", fontsize=10)
    figure.supylabel("Share of cases, %", fontsize=10)
    figure.savefig(file, dpi=90)


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.option("--runs", type=Path, help="A folder with a TASK.pt for each short training run.")
@click.option("--cache", type=Path, help="Keeps errors, for the rows that --method leaves out.")
@click.option(
    "--method",
    "names",
    multiple=True,
    type=click.Choice(list(ROWS)),
    help="Measure only these. Default: all that can run.",
)
@click.option("--plot", type=Path, default=Path("docs/papers.png"), show_default=True)
def main(
    data: Path, runs: Path | None, cache: Path | None, names: tuple[str, ...], plot: Path
) -> None:
    """DATA holds fischer/. Prints Markdown, and draws the error histograms."""
    names = names or tuple(name for name, row in ROWS.items() if runs or not row.tasks)
    for task in (task for name in names for task in ROWS[name].tasks):
        if not (runs and (runs / f"{task}.pt").exists()):
            raise click.UsageError(f"--runs must name a folder that holds {task}.pt")
    difficulty = cases.column(data / "fischer" / "labels.csv", "difficulty")
    photos = [data / "fischer" / name for name in difficulty]
    easy = np.repeat([each == "easy" for each in difficulty.values()], cases.ANGLES_PER_PHOTO)
    errors = measured(photos, names, runs or Path(), cache)
    click.echo(tables(errors, easy))
    draw_histograms(errors, plot)


if __name__ == "__main__":
    main()
