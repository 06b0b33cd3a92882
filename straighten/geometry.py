"""Angles, EXIF orientations and crops: the one home of the sign convention.

An angle is a correction in degrees, counter-clockwise, of the photo as a viewer displays it.
Points are in pixels from the top left corner, so the first pixel's centre is (0.5, 0.5).
"""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from straighten.options import Crop, Options

Size = tuple[int, int]
Matrix = NDArray[np.float64]
Angles = TypeVar("Angles", float, NDArray[Any])

# What each EXIF orientation does to display the stored pixels: mirror left to right, then turn.
_ORIENTATIONS = {
    1: (False, 0),
    2: (True, 0),
    3: (False, 180),
    4: (True, 180),
    5: (True, 90),
    6: (False, 270),
    7: (True, 270),
    8: (False, 90),
}


def wrap[Angles: (float, NDArray[Any])](angle: Angles) -> Angles:
    """The same angle, or array of angles, in (-180, 180]."""
    wrapped: Angles = 180 - (180 - angle) % 360
    return wrapped


def split_angle(angle: float) -> tuple[int, float]:
    """The nearest quarter turn (0, 90, 180 or -90), and the tilt that is left, within ±45°."""
    turn = 90 * round(wrap(angle) / 90)
    return int(wrap(turn)), round(wrap(angle) - turn, 9)


def mirror_and_turn(orientation: int) -> tuple[bool, int]:
    """Values outside 1 to 8 display as 1 does."""
    return _ORIENTATIONS.get(orientation, (False, 0))


def orientation_of(mirrored: bool, turn: int) -> int:
    return next(key for key, value in _ORIENTATIONS.items() if value == (mirrored, turn % 360))


def displayed_size(size: Size, orientation: int) -> Size:
    return size[::-1] if mirror_and_turn(orientation)[1] % 180 else size


def rotation(angle: float) -> Matrix:
    """Moves a point counter-clockwise on a screen, where y points down."""
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return np.array([[cos, sin], [-sin, cos]]).round(15)


def display_matrix(orientation: int) -> Matrix:
    """Moves a stored point, measured from the centre, to where a viewer shows it."""
    mirrored, turn = mirror_and_turn(orientation)
    return rotation(turn) @ np.diag([-1 if mirrored else 1, 1])


def cropped_size(size: Size, tilt: float, crop: Crop) -> Size:
    """The centred rectangle to keep of a frame that is rotated by `tilt`."""
    width, height = size
    cos, sin = abs(rotation(tilt)[0])
    spanned = (width * cos + height * sin, width * sin + height * cos)
    if crop == "none":
        return math.ceil(spanned[0] - 1e-9), math.ceil(spanned[1] - 1e-9)
    if crop == "aspect":
        scale = min(width / spanned[0], height / spanned[1])
        kept = (width * scale, height * scale)
    elif min(size) <= 2 * sin * cos * max(size) + 1e-9:
        # Only the two long sides confine the rectangle.
        half = min(size) / 2
        kept = (half / sin, half / cos) if width >= height else (half / cos, half / sin)
    else:
        cos2 = cos * cos - sin * sin
        kept = ((width * cos - height * sin) / cos2, (height * cos - width * sin) / cos2)
    return max(1, math.floor(kept[0] + 1e-9)), max(1, math.floor(kept[1] + 1e-9))


@dataclass(frozen=True)
class Region:
    """A rectangle of the displayed photo whose sides are level once the tilt is corrected.

    The centre is in fractions of the photo's width and height. Both sides are in fractions of
    the photo's width, and are named before any quarter turn.
    """

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True, eq=False)
class Warp:
    """Result pixel p shows source point `matrix @ p + offset`."""

    source_size: Size
    size: Size
    matrix: Matrix
    offset: Matrix

    @property
    def is_exact(self) -> bool:
        """Whether pixels only change places, so that nothing needs interpolating."""
        numbers = np.append(self.matrix, self.offset)
        return bool(np.allclose(numbers, numbers.round(), rtol=0, atol=1e-9))

    def locate(self, x: float, y: float) -> tuple[float, float]:
        """Where a source point lands, both in fractions of the image's width and height."""
        point = np.linalg.solve(self.matrix, np.multiply((x, y), self.source_size) - self.offset)
        return float(point[0] / self.size[0]), float(point[1] / self.size[1])

    def for_size(self, source_size: Size) -> "Warp":
        """The same warp for the picture at another resolution, such as its gain map."""
        source_scale = np.divide(source_size, self.source_size)
        crosswise = abs(self.matrix[0, 1]) > abs(self.matrix[0, 0])
        scale = source_scale[::-1] if crosswise else source_scale
        width, height = (max(1, round(side)) for side in scale * self.size)
        matrix = source_scale[:, None] * self.matrix * np.divide(self.size, (width, height))
        return Warp(source_size, (width, height), matrix, source_scale * self.offset)


@dataclass(frozen=True)
class Correction:
    """What to do to one picture."""

    turn: int = 0
    tilt: float = 0.0
    crop: Crop = "aspect"
    region: Region | None = None  # Cut this out, in place of `crop`.
    bake: bool = False  # Turn the pixels, even where a tag could do it.
    write_angle: bool = False
    tilts: tuple[float, ...] = ()  # For each frame, where a clip's tilt moves about `tilt`.

    @classmethod
    def of(
        cls, options: Options, turn: int = 0, tilt: float = 0.0, region: Region | None = None
    ) -> "Correction":
        """Finished in the way that the options ask for."""
        return cls(turn, tilt, options.crop, region, options.bake, options.write_angle)

    @property
    def angle(self) -> float:
        return wrap(self.turn + self.tilt)

    @property
    def resamples(self) -> bool:
        return self.tilt != 0 or self.region is not None or bool(self.tilts)

    def orientation(self, stored: int) -> int:
        """The orientation tag that adds the quarter turn to the stored one."""
        mirrored, turn = mirror_and_turn(stored)
        return orientation_of(mirrored, turn + self.turn)

    def warp(self, stored_size: Size, orientation: int, *, upright: bool) -> Warp:
        """How stored pixels move.

        An `upright` result needs no orientation tag; any other needs `self.orientation(...)`.
        """
        shown = displayed_size(stored_size, orientation)
        centre = np.zeros(2)
        if region := self.region:
            centre = np.subtract((region.x, region.y), 0.5) * shown
            size = max(1, round(region.width * shown[0])), max(1, round(region.height * shown[0]))
        else:
            size = cropped_size(shown, self.tilt, self.crop)
        display, turn = display_matrix(orientation), mirror_and_turn(orientation)[1]
        last, last_turn = (rotation(self.turn), self.turn) if upright else (display.T, turn)
        size = size[::-1] if last_turn % 180 else size
        matrix = (last @ rotation(self.tilt) @ display).T
        offset = np.divide(stored_size, 2) + display.T @ centre - matrix @ size / 2
        return Warp(stored_size, size, matrix, offset if self.tilt else offset.round())
