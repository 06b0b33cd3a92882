"""Phone photos as people took them, labelled by the phone's level sensor. Never trained on."""

import csv
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Shot:
    path: Path
    device: str
    truth: float  # NaN where the sensor gives no trustworthy label.


def split_of_device(device: str) -> Literal["tune", "test"]:
    """By the number of its folder, which gives each side about half of the labelled photos."""
    return "test" if int(Path(device).name) % 4 == 3 or int(Path(device).name) % 20 == 1 else "tune"


def shots(labels: Path, root: Path, split: str) -> list[Shot]:
    """`labels` has a row for each photo: its device's folder as `set`, `name` and `correction`."""
    with labels.open(newline="", encoding="utf-8") as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if split_of_device(row["set"]) == split
        ]
    return [
        Shot(root / row["set"] / row["name"], row["set"], float(row["correction"] or "nan"))
        for row in rows
    ]


def labelled(labels: Path, root: Path, split: str) -> list[Shot]:
    return [each for each in shots(labels, root, split) if not math.isnan(each.truth)]
