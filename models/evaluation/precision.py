"""Print the table of docs/accuracy.md: `python -m models.evaluation.precision --help`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from models.evaluation import pictures
from models.evaluation.trials import Outcome, Run, outcome_of, run, trials
from straighten.decide.belief import Floats
from straighten.geometry import wrap
from straighten.options import Options

RESAMPLES = 1000


def _off(angles: Floats) -> Floats:
    return abs(wrap(angles))


def _columns(done: Run) -> tuple[Floats, Floats, Floats]:
    truth = np.array([case.truth for case in done.cases])
    guessed, applied = np.array([(each.angle, each.applied) for each in done.outcomes]).T
    return truth, guessed, applied


# Each scores every case from the true, the guessed and the applied angles.
Score = Callable[[Floats, Floats, Floats], NDArray[Any]]
SCORES: dict[str, Score] = {
    "error": lambda truth, guessed, _: _off(guessed - truth),
    "within 1°": lambda truth, guessed, _: 100.0 * (_off(guessed - truth) <= 1),
    "turn right": lambda truth, guessed, _: 100.0 * (_off(guessed - truth) < 45),
    "turned": lambda _, __, applied: 100.0 * (_off(applied) > 45),
    "tilted": lambda _, __, applied: 100.0 * (_off(applied) > 1),
    "worse": lambda truth, _, applied: 100.0 * (_off(truth - applied) > _off(truth) + 0.5),
    "halved": lambda truth, _, applied: 100.0 * (_off(truth - applied) <= _off(truth) / 2),
}


@dataclass(frozen=True)
class Row:
    label: str
    trial: str
    score: str
    target: str = ""
    median: bool = False


ROWS = [
    Row("Mean error at ±30°, Fischer", "fischer-30", "error", "1.5°"),
    Row("Mean error at ±45°, Fischer", "fischer-45", "error", "1.6°"),
    Row("Mean error at 360°, Fischer", "fischer-360", "error", "4.0°"),
    Row("Median error at 360°, Fischer", "fischer-360", "error", "0.7°", median=True),
    Row("Median error at ±10°, York", "york-10", "error", "0.15°", median=True),
    Row("Median error, York as it is", "york", "error", "as at ±10°", median=True),
    Row("Within 1° at ±10°, York", "york-10", "within 1°", "99%"),
    Row("Median error at ±10°, panoramas", "panoramas-10", "error", "0.35°", median=True),
    Row("Quarter turns right, Corel", "corel-turns", "turn right", "98.5%"),
    Row("Quarter turns right, VOC", "voc-turns", "turn right", "98.5%"),
    Row("Quarter turns right, VOC in faded sepia", "sepia-turns", "turn right", "98.5%"),
    Row("Upright photos turned, professional", "professional", "turned", "≤ 0.2%"),
    Row("Upright photos turned, VOC", "voc", "turned", "≤ 0.2%"),
    Row("Upright photos turned, VOC in faded sepia", "sepia", "turned", "≤ 0.2%"),
    Row("Untouched photos tilted by over 1°, professional", "professional", "tilted", "≤ 2.5%"),
    Row("Left over 0.5° worse, York as it is", "york", "worse", "≤ 1%"),
    Row("Left over 0.5° worse, panoramas at ±3°", "panoramas-3", "worse", "≤ 1%"),
    Row("Views straight up or down that are turned or tilted", "aimless", "tilted", "≤ 1%"),
    Row("3° to 10° at least halved, York", "york-crooked", "halved", "98%"),
    Row("3° to 10° at least halved, Fischer", "fischer-crooked", "halved", "80%"),
    Row("3° to 10° at least halved, professional", "professional-crooked", "halved", "60%"),
]
# The trials with default options and trustworthy tilts.
DEFAULTS = [
    *("york", "york-10", "york-crooked", "panoramas-3", "panoramas-10"),
    *("fischer-crooked", "professional", "professional-crooked"),
]


def figure(values: Floats, names: Sequence[str], unit: str, median: bool, interval: bool) -> str:
    """The 95% interval resamples whole photos, since one photo's cases are alike."""

    def statistic(some: Floats) -> float:
        return float(np.median(some) if median else np.mean(some))

    digits = 2 if unit == "°" else 1
    text = f"{statistic(values):.{digits}f}{unit}"
    if not interval:
        return text
    groups = [values[np.equal(names, name)] for name in sorted(set(names))]
    picks = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
    resampled = [statistic(np.concatenate([groups[i] for i in pick])) for pick in picks]
    low, high = np.percentile(resampled, [2.5, 97.5])
    return f"**{text}** ({low:.{digits}f} to {high:.{digits}f})"


def cell(row: Row, done: Run, interval: bool) -> str:
    names = [case.name for case in done.cases]
    unit = "°" if row.score == "error" else "%"
    return figure(SCORES[row.score](*_columns(done)), names, unit, row.median, interval)


def calibration_row(runs: Sequence[Run]) -> str:
    """A tilt is right if it leaves the photo closer to level."""
    chosen = [
        (case.name, 100.0 * (abs(case.truth - did.estimate.tilt) < abs(case.truth)))
        for done in runs
        for case, did in zip(done.cases, done.outcomes, strict=True)
        if did.estimate and not did.estimate.turn and 0.85 <= did.estimate.tilt_confidence < 0.95
    ]
    names, right = zip(*chosen, strict=True)
    share = figure(np.array(right), names, "%", median=False, interval=True)
    return f"| Tilts given 85% to 95% that are right | {len(right)} | 87% to 95% | {share} | |"


def share_at(confidence: float, done: Run, score: str) -> float:
    options = Options(min_confidence=confidence)
    outcomes = [outcome_of(did.evidence, options) for did in done.outcomes]
    return float(SCORES[score](*_columns(Run(done.cases, outcomes))).mean())


@click.command()
@click.argument("data", type=click.Path(exists=True, path_type=Path))
@click.argument("photos", type=click.Path(exists=True, path_type=Path))
@click.option("--out", type=Path, default=Path("runs/precision"), show_default=True)
def main(data: Path, photos: Path, out: Path) -> None:
    """DATA holds fischer/, york/ and panoramas/; PHOTOS holds train/voc* and test/."""
    ours = {name: run(name, trial) for name, trial in trials(data, photos).items()}
    click.echo("| What | Cases | Target | straighten | Doing nothing |\n" + "|---" * 5 + "|")
    for row in ROWS:
        done = ours[row.trial]
        idle = Run(done.cases, [Outcome()] * len(done.cases))
        cells = [str(len(done.cases)), row.target, cell(row, done, True), cell(row, idle, False)]
        click.echo(f"| {row.label} | {' | '.join(cells)} |")
    out.mkdir(parents=True, exist_ok=True)
    click.echo(calibration_row([ours[name] for name in DEFAULTS]))

    pictures.draw_worst([ours[name] for name in DEFAULTS], out / "worst.png")
    trade_off = [
        (
            confidence,
            share_at(confidence, ours["professional"], "tilted"),
            share_at(confidence, ours["professional-crooked"], "halved"),
        )
        for confidence in (0.5, 0.6, 0.7, 0.8, 0.9, 0.99)
    ]
    pictures.draw_trade_off(trade_off, out / "harm-and-help.png")


if __name__ == "__main__":
    main()
