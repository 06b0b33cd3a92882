"""Turn upright photos and level panoramas into an endless stream of views with known angles."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from models import panoramas
from models.photos import load
from models.training.augment import varied
from straighten.estimators.scene.views import PATCH

SOURCE_PIXELS = 640
PANORAMA_SHARE = 0.08
# Of those, views straight down or up have no true angle, and teach the network to doubt.
AIMLESS_SHARE = 0.06
ASPECTS = (1.0, 4 / 3, 4 / 3, 3 / 2, 3 / 2, 16 / 9)


def small_copy(photo: Path, cache: Path) -> Path:
    """A copy that decodes in a millisecond or two, made on first use."""
    copy = cache / f"{hashlib.sha1(bytes(photo.resolve())).hexdigest()}.jpg"
    if copy.exists():
        return copy
    with Image.open(photo) as image:
        if image.format == "JPEG" and max(image.size) <= SOURCE_PIXELS:
            return photo
    cache.mkdir(parents=True, exist_ok=True)
    load(photo, SOURCE_PIXELS).save(copy, quality=95)
    return copy


def window(
    photo: Image.Image, correction: float, size: tuple[int, int], rng: np.random.Generator
) -> Image.Image:
    """A random window that needs `correction`, wholly inside the photo so that no fill shows."""
    cos, sin = math.cos(math.radians(correction)), math.sin(math.radians(correction))
    span = np.array([[abs(cos), abs(sin)], [abs(sin), abs(cos)]]) @ size
    room = np.array(photo.size) - 2.0
    scale = (room / span).min() * (1 - 0.4 * rng.random() ** 2)
    centre = np.array(photo.size) / 2 + (room - span * scale) * rng.uniform(-0.5, 0.5, 2)
    matrix = scale * np.array([[cos, sin], [-sin, cos]])
    affine = np.column_stack([matrix, centre - 0.5 - matrix @ np.subtract(size, 1) / 2])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return Image.fromarray(cv2.warpAffine(np.asarray(photo), affine, size, flags=flags))


class Examples:
    def __init__(
        self,
        photos: Sequence[Path],
        scenes: Sequence[Path],
        own_tilts: Mapping[str, float],
        cache: Path,
        rng: np.random.Generator,
    ) -> None:
        if not photos:
            raise ValueError("the folders hold no photo of the training split")
        self.photos = photos
        self.scenes: list[NDArray[np.uint8]] = [np.asarray(load(path, 4096)) for path in scenes]
        self.own_tilts = own_tilts
        self.cache = cache
        self.rng = rng
        self.queue: list[int] = []

    def draw(self, correction: float, patches: int) -> Image.Image:
        """An image that needs `correction`, larger than its view so that shrinking hides traces."""
        rng = self.rng
        mirrored = rng.random() < 0.5
        if mirrored:
            correction = -correction
        pixels = patches * (PATCH * rng.uniform(1.5, 2.0)) ** 2
        if self.scenes and rng.random() < PANORAMA_SHARE:
            image = panoramas.render(
                self.scenes[rng.integers(len(self.scenes))],
                self._size(pixels, wide=rng.random() < 0.6),
                yaw=rng.uniform(0, 360),
                pitch=rng.choice([-90, 90]) if rng.random() < AIMLESS_SHARE else rng.normal(0, 13),
                correction=correction,
                field_of_view=rng.uniform(45, 90),
            )
        else:
            if not self.queue:
                self.queue = rng.permutation(len(self.photos)).tolist()
            path = self.photos[self.queue.pop()]
            photo = load(small_copy(path, self.cache), SOURCE_PIXELS)
            sideways = abs(math.sin(math.radians(correction))) > math.sqrt(0.5)
            # Mostly the shape that shows the most, but not so often that shape gives the turn away.
            wide = ((photo.width > photo.height) != sideways) == (rng.random() < 0.65)
            added = correction - self.own_tilts.get(path.name, 0.0)
            image = window(photo, added, self._size(pixels, wide=wide), rng)
        return varied(ImageOps.mirror(image) if mirrored else image, rng)

    def _size(self, pixels: float, *, wide: bool) -> tuple[int, int]:
        aspect = self.rng.choice(ASPECTS) ** (1 if wide else -1)
        return round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
