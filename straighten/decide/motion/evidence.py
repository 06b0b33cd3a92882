"""What a clip gives to be looked at, and what is found in it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from straighten.decide.belief import Floats
from straighten.decide.evidence import Estimate

Pixels = NDArray[np.uint8]


class Frame(NamedTuple):
    """Each function gives the frame as displayed, shrunk to at most so many pixels a side."""

    time: float  # In seconds.
    grey: Callable[[int], Pixels]
    colour: Callable[[int], Pixels]  # RGB.


class Footage(NamedTuple):
    seconds: float  # 0 where the file does not say, as in a live recording.
    frames: Iterable[Frame]  # Decoded as they are asked for, once.


class Motion(NamedTuple):
    """From the frame before. Shifts are in lengths of the frame's longer side."""

    roll: float = 0.0  # What the movement adds to the correction, in degrees.
    right: float = 0.0
    down: float = 0.0
    lost: bool = False  # Blurred, dark or featureless: it may have moved in any way.
    cut: bool = False


@dataclass(frozen=True)
class Survey:
    motions: Floats  # A row for each frame, of `Motion`'s fields.
    estimates: dict[int, Estimate]  # By frame.
    has_border: bool
