"""Pictures of any sizes in one flat tensor, so that a batch is sampled at once on the device."""

import functools
import io
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from models.photos import load
from straighten.cores import usable_cores

# Over twice a view's, so that even a window at 45° is shrunk, which hides traces of resampling.
PHOTO_PIXELS, PANORAMA_PIXELS = 512, 2048


@functools.cache
def _small_copy(path: Path, longest: int) -> bytes:
    load(path, longest).save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def _remembered(path: Path, longest: int) -> Image.Image:
    return Image.open(io.BytesIO(_small_copy(path, longest)))


@dataclass(frozen=True)
class Atlas:
    pixels: Tensor  # One 32-bit word for each: red, green, blue and a spare byte.
    starts: Tensor
    sizes: Tensor  # Width and height.

    @classmethod
    def read(
        cls, paths: Sequence[Path], longest: int, device: str, *, again: bool = False
    ) -> "Atlas":
        """With `again`, a small copy of each stays in memory for the next time."""
        read = _remembered if again else load

        def words(path: Path) -> Tensor:
            return torch.from_numpy(
                np.array(read(path, longest).convert("RGBX")).view(np.int32)[..., 0]
            )

        with ThreadPoolExecutor(usable_cores() if device != "cpu" else 1) as pool:
            pictures = [each.to(device) for each in pool.map(words, paths)]
        sizes = torch.tensor([each.shape[::-1] for each in pictures], device=device)
        counts = sizes.prod(dim=1)
        return cls(
            torch.cat([each.flatten() for each in pictures]), counts.cumsum(0) - counts, sizes
        )

    def only(self, chosen: Tensor) -> "Atlas":
        return replace(self, starts=self.starts[chosen], sizes=self.sizes[chosen])

    def colours(self, x: Tensor, y: Tensor) -> Tensor:
        """Bilinear. Each row of points is in one picture, in pixels from its centre.

        Gives pictures × channels × points.
        """
        width, height = self.sizes[:, :1], self.sizes[:, 1:]
        x = torch.minimum((x + (width - 1) / 2).clamp(min=0), width - 1.001)
        y = torch.minimum((y + (height - 1) / 2).clamp(min=0), height - 1.001)
        first = self.starts[:, None] + y.long() * width + x.long()

        shifts, across = first.new_tensor([0, 8, 16], dtype=torch.int32)[:, None, None], x.frac()

        def row(index: Tensor) -> Tensor:
            left, right = (
                (self.pixels.take(at) >> shifts & 255).float() for at in (index, index + 1)
            )
            return left.lerp_(right, across)

        return row(first).lerp_(row(first + width), y.frac()).transpose(0, 1)
