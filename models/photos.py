"""Find photos in folders, and keep those for training, tuning and testing apart."""

import functools
import math
import re
import tomllib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from PIL import Image, ImageOps

Split = Literal["train", "tune", "test"]
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
_COMMON_WORDS = {
    "urban",
    "autumn",
    "blue",
    "winter",
    "sunset",
    "modern",
    "small",
    "humus",
    "snowy",
    "st",
    "empty",
    "the",
}


def photos_in(folders: Iterable[Path]) -> list[Path]:
    return sorted(
        path for folder in folders for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES
    )


def split_of(photo: Path) -> Split:
    """By name alone, so that a photo stays in its split wherever its folder moves or grows."""
    bucket = zlib.crc32(photo.stem.encode()) % 100
    return "test" if bucket < 5 else "tune" if bucket < 11 else "train"


def place_of(scene: Path) -> str:
    """`quarry_01` and `quarry_02` show one place, and so do `solitude_night` and its interior."""
    words = re.sub(r"\d+", "", scene.stem).strip("_").split("_")
    return "_".join(words[: 2 if words[0] in _COMMON_WORDS else 1])


@functools.cache
def _fixed_places() -> dict[str, Split]:
    listed = tomllib.loads((Path(__file__).parent / "data/places.toml").read_text())
    return {place: split for split in get_args(Split) for place in listed[split]}


def split_of_scene(scene: Path) -> Split:
    bucket = zlib.crc32(place_of(scene).encode()) % 8
    by_name: Split = "test" if bucket == 0 else "tune" if bucket == 1 else "train"
    return _fixed_places().get(place_of(scene), by_name)


def panoramas_in(folder: Path, split: Split) -> list[Path]:
    return [path for path in photos_in([folder]) if split_of_scene(path) == split]


def load(photo: Path, longest: int) -> Image.Image:
    """The photo as displayed, in RGB, no larger than `longest` pixels a side."""
    with Image.open(photo) as stored:
        scale = longest / max(stored.size)
        stored.draft("RGB", (math.ceil(scale * stored.width), math.ceil(scale * stored.height)))
        image = ImageOps.exif_transpose(stored).convert("RGB")
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    return image
