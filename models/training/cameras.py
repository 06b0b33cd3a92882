"""Imagined cameras, one for each view of a batch, looking into a photo or a panorama.

Every view is centred on its optical axis, as a whole frame is: in a window off that axis the
verticals of a pitched photo lean, and its label would be wrong for what it shows.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

# The focal length of a source photo, in lengths of its longer side: a usual zoom's short end.
PHOTO_FOCAL = 0.95


def _rolled(x: Tensor, y: Tensor, degrees: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = degrees.deg2rad().cos(), degrees.deg2rad().sin()
    return x * cos + y * sin, y * cos - x * sin


@dataclass(frozen=True)
class Cameras:
    """Each field is a column. Points are in lengths of the view's longer side, from its centre."""

    correction: Tensor  # That the view needs, in degrees.
    pitch: Tensor
    focal: Tensor
    mirror: Tensor  # -1 to mirror the scene.

    def _rays(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        right, below = _rolled(x, y, self.correction)
        cos, sin = self.pitch.deg2rad().cos(), self.pitch.deg2rad().sin()
        return right * self.mirror, below * cos - self.focal * sin, below * sin + self.focal * cos

    def in_panorama(
        self, x: Tensor, y: Tensor, yaw: Tensor, sizes: Tensor
    ) -> tuple[Tensor, Tensor]:
        right, down, ahead = self._rays(x, y)
        across = (torch.atan2(right, ahead) / (2 * torch.pi) + yaw) % 1 - 0.5
        return across * sizes[:, :1], torch.atan2(down, right.hypot(ahead)) / torch.pi * sizes[
            :, 1:
        ]

    def in_photo(
        self, x: Tensor, y: Tensor, own_tilt: Tensor, sizes: Tensor
    ) -> tuple[Tensor, Tensor]:
        right, down, ahead = self._rays(x, y)
        scale = PHOTO_FOCAL * sizes.amax(dim=1, keepdim=True) / ahead.clamp(min=1e-3)
        return _rolled(right * scale, down * scale, -own_tilt)

    def zoomed_into(self, halves: Tensor, own_tilt: Tensor, sizes: Tensor) -> "Cameras":
        """With the shortest lenses that show no fill. `halves` are half of each view's sides."""
        signs = halves.new_tensor([(-1, -1, 1, 1), (-1, 1, -1, 1)])
        corners = halves[:, :1] * signs[0], halves[:, 1:] * signs[1]
        short, long = torch.full_like(own_tilt, 0.5), torch.full_like(own_tilt, 8.0)
        for _ in range(10):
            focal = (short * long).sqrt()
            x, y = replace(self, focal=focal).in_photo(*corners, own_tilt, sizes)
            fits = ((x.abs() < sizes[:, :1] / 2 - 1) & (y.abs() < sizes[:, 1:] / 2 - 1)).all(
                1, True
            )
            short, long = torch.where(fits, short, focal), torch.where(fits, focal, long)
        return replace(self, focal=long)

    def corrections_at(self, x: Tensor, y: Tensor) -> Tensor:
        """What would make an upright edge at each point upright, in a level world."""
        right, below = _rolled(x, y, self.correction)
        cos, sin = self.pitch.deg2rad().cos(), self.pitch.deg2rad().sin()
        return self.correction - torch.atan2(right * sin, self.focal * cos + below * sin).rad2deg()
