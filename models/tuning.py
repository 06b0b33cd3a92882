"""The tuning cases, from which everything but the networks' weights is fitted."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from models import cases, phones
from models.cases import Case
from models.data.manifest import PANORAMAS, by_kind


@dataclass(frozen=True)
class Kind:
    cases: list[Case]
    noise: float  # How far a label itself may be off, in degrees.


def _mostly_small(rng: np.random.Generator, _: int) -> float:
    return rng.uniform(-1, 1) * float(rng.choice([3, 3, 10, 10, 40]))


def kinds(root: Path, york: Path, labels: Path) -> dict[str, Kind]:
    tuning = by_kind(root, "tune")
    finished = tuning["nature"] + tuning["built"] + tuning["close-ups"]
    photos, own = cases.york(york, "tune")
    shots = phones.labelled(labels, root, "tune")
    taken = cases.turned(
        [each.path for each in shots], None, own={each.path.name: each.truth for each in shots}
    )
    return {
        "measured": Kind(list(cases.turned(photos, _mostly_small, 2, own=own)), 0.1),
        "exact": Kind(list(cases.rendered(tuning[PANORAMAS], _mostly_small, 10)), 0.15),
        "phones": Kind(list(taken), 0.4),
        "crooked": Kind(list(cases.turned(finished, _mostly_small, 1)), 0.4),
        "finished": Kind(list(cases.turned(finished, None)), float("nan")),
    }
