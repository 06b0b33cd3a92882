"""What a network sees of a photo, and what its outputs mean. Training imports this too."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

PATCH = 14
# Past this shape, a view shows the middle of the frame rather than a thread of it.
WIDEST = 2.0


@dataclass(frozen=True)
class Network:
    """A network scores each of `angles` as the correction of a view of `patches` patches."""

    name: str
    patches: int
    angles: NDArray[np.float64]


COARSE = Network("coarse", 140, np.arange(-179.0, 180.0, 2.0))
# Wider than ±45°, so that a photo between two quarter turns is in range from either.
FINE = Network("fine", 192, np.linspace(-60.0, 60.0, 481))


@dataclass(frozen=True)
class View:
    """Square RGB patches, each flattened, and their (x, y) centres as fractions of the frame."""

    patches: NDArray[np.uint8]
    positions: NDArray[np.float32]


def grid_for(
    aspect: float, count: int
) -> tuple[tuple[int, int], NDArray[np.int_], NDArray[np.float32]]:
    """The columns and rows for a frame of this shape, which patches are kept, and their places."""
    aspect = min(max(aspect, 1 / WIDEST), WIDEST)
    short = round(math.sqrt(count / max(aspect, 1 / aspect)))
    long = math.ceil(count / short)
    columns, rows = (long, short) if aspect >= 1 else (short, long)
    # A fixed count lets photos of any shape share a batch; the few spare patches are dropped.
    kept = np.linspace(0, rows * columns - 1, count).round().astype(int)
    positions = np.stack([(kept % columns + 0.5) / columns, (kept // columns + 0.5) / rows], axis=1)
    return (columns, rows), kept, positions.astype(np.float32)


def view_of(image: Image.Image, count: int) -> View:
    """Cut the whole frame of an RGB image into `count` patches.

    The frame is trimmed to a whole grid and never stretched, which would change its angles.
    """
    (columns, rows), kept, positions = grid_for(image.width / image.height, count)
    cell = min(image.width / columns, image.height / rows)
    left = max(0.0, (image.width - cell * columns) / 2)
    top = max(0.0, (image.height - cell * rows) / 2)
    box = (left, top, image.width - left, image.height - top)
    small = image.resize((columns * PATCH, rows * PATCH), Image.Resampling.BICUBIC, box)

    grid = np.asarray(small).reshape(rows, PATCH, columns, PATCH, 3).swapaxes(1, 2)
    return View(grid.reshape(rows * columns, -1)[kept], positions)
