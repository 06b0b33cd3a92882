"""An endless stream of views with known angles, rendered and recoloured on the training device."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.data.manifest import MANIFEST, PANORAMAS
from models.training.atlas import PANORAMA_PIXELS, PHOTO_PIXELS, Atlas
from models.training.cameras import Cameras
from straighten.estimators.scene.views import PATCH, grid_for

ASPECTS = (1.0, 4 / 3, 4 / 3, 4 / 3, 3 / 2, 3 / 2, 16 / 9)
# In degrees. Of real phone photos, about a fifth are pitched by over 30°, most of them downwards.
PANORAMA_PITCHES = ((0.66, -2.0, 11.0), (0.26, -22.0, 20.0), (0.08, -90.0, 6.0))
PHOTO_PITCH = 5.0
# Across the longer side: mostly a phone's main camera, else its wide or long one.
FIELDS_OF_VIEW = ((0.6, 68.0, 4.0), (0.15, 92.0, 8.0), (0.25, 52.0, 7.0))
# Steeper than this, a view has no level to speak of, and teaches the network to doubt.
AIMLESS_PITCH = 78.0
OWN_TILTS = MANIFEST.with_name("own-tilts.json")

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Batch:
    patches: Tensor
    positions: Tensor
    truth: Tensor
    patch_truth: Tensor  # Where each patch's own "up" is known; elsewhere the view's.


def _mixture(
    parts: Sequence[tuple[float, float, float]], count: int, rng: np.random.Generator
) -> Floats:
    shares, means, spreads = np.array(parts).T
    chosen = rng.choice(len(parts), count, p=shares)
    return np.asarray(rng.normal(means[chosen], spreads[chosen]))


def recoloured(pixels: Tensor) -> Tensor:
    """Another exposure and white balance, and now and then grey or an old print's toning."""

    def drawn(spread: float, channels: int = 1) -> Tensor:
        return torch.randn(len(pixels), channels, 1, device=pixels.device) * spread

    look, veil = torch.rand(2, len(pixels), 1, 1, device=pixels.device)
    pixels = (pixels / 255).clamp(1e-4, 1) ** drawn(0.2).exp() * (drawn(0.1) + drawn(0.05, 3)).exp()
    pixels = torch.where(look < 0.16, pixels.new_tensor([[0.3, 0.59, 0.11]]) @ pixels, pixels)
    paper = pixels.new_tensor([[0.92], [0.8], [0.64]]) + drawn(0.04, 3)
    pixels = pixels.lerp(paper, (abs(look - 0.14) < 0.06) * veil * 0.5)
    return (255 * pixels + torch.randn_like(pixels[:, :1]) * drawn(1.5)).clamp(0, 255)


class Examples:
    def __init__(
        self,
        kinds: Mapping[str, Sequence[Path]],
        shares: Mapping[str, float],
        device: str,
        rng: np.random.Generator,
    ) -> None:
        present = {kind: share for kind, share in shares.items() if share and kinds.get(kind)}
        if not present:
            raise ValueError("the folder holds no photo of the training split")
        self._device, self._rng = device, rng
        self._panorama_share = present.pop(PANORAMAS, 0) / (
            sum(present.values()) + shares.get(PANORAMAS, 1e-9)
        )
        if self._panorama_share:
            self._panoramas = Atlas.read(kinds[PANORAMAS], PANORAMA_PIXELS, device)
        self._paths = [path for kind in present for path in kinds[kind]]
        weights = np.array(
            [share / len(kinds[kind]) for kind, share in present.items() for _ in kinds[kind]]
        )
        self._weights = weights / weights.sum()
        own = json.loads(OWN_TILTS.read_text())
        self._own_tilts = np.array([own.get(path.name, 0.0) for path in self._paths])
        # A GPU has room for them all, and a CPU has the time to read each when it is needed.
        self._photos = (
            Atlas.read(self._paths, PHOTO_PIXELS, device)
            if device != "cpu" and self._paths
            else None
        )

    def _tensor(self, values: object) -> Tensor:
        return torch.as_tensor(np.asarray(values), dtype=torch.float32, device=self._device)

    def _frames(self, is_wide: NDArray[np.bool_], count: int, shown: int) -> tuple[Tensor, Tensor]:
        """Each view's columns and rows of patches, and the places of those that are shown."""
        aspects = self._rng.choice(ASPECTS, len(is_wide)) ** np.where(is_wide, 1, -1)
        grids, positions = zip(*(grid_for(aspect, count)[::2] for aspect in aspects), strict=True)
        kept = np.argsort(self._rng.random((len(aspects), count)))[:, :shown, None]
        return self._tensor(grids), self._tensor(np.take_along_axis(np.stack(positions), kept, 1))

    def _points(self, grids: Tensor, positions: Tensor) -> tuple[Tensor, Tensor]:
        """Four samples in each pixel of each patch, whose spread sets the view's sharpness."""
        spread = self._tensor(self._rng.uniform(0.2, 0.36, (len(grids), 1, 1, 1, 1)))
        steps = torch.arange(PATCH, device=self._device) + 0.5 - PATCH / 2
        corners = spread * steps.new_tensor([(-1, 1, -1, 1), (-1, -1, 1, 1)]).view(2, 1, 4, 1, 1, 1)
        across, down = (corners[0] + steps) / PATCH, (corners[1] + steps[:, None]) / PATCH
        centres = ((positions - 0.5) * grids[:, None])[:, None, :, None, None]
        x, y = torch.broadcast_tensors(centres[..., 0] + across, centres[..., 1] + down)  # type: ignore[no-untyped-call]
        longest = grids.amax(dim=1, keepdim=True)
        return x.flatten(1) / longest, y.flatten(1) / longest

    def _cameras(self, angles: Floats, pitches: Floats, fields: Floats) -> Cameras:
        focal = 0.5 / np.tan(np.radians(fields) / 2)
        mirror = self._rng.choice([-1, 1], len(angles))
        return Cameras(*self._tensor([angles, pitches, focal, mirror])[..., None])

    def _of_panoramas(self, angles: Floats, count: int, shown: int) -> Batch:
        rng, size = self._rng, len(angles)
        pitches = _mixture(PANORAMA_PITCHES, size, rng).clip(-90, 90)
        pitches *= np.where((pitches < -AIMLESS_PITCH) & (rng.random(size) < 0.4), -1, 1)
        # Seen from straight above, a floor lies at any angle, whatever the label says.
        rolls = np.where(abs(pitches) > AIMLESS_PITCH, rng.uniform(-180, 180, size), angles)
        cameras = self._cameras(rolls, pitches, _mixture(FIELDS_OF_VIEW, size, rng))
        grids, positions = self._frames(rng.random(size) < 0.55, count, shown)
        atlas = self._panoramas.only(
            self._tensor(rng.integers(len(self._panoramas.sizes), size=size)).long()
        )
        yaw = self._tensor(rng.random((size, 1)))
        colours = atlas.colours(
            *cameras.in_panorama(*self._points(grids, positions), yaw, atlas.sizes)
        )
        centres = (positions - 0.5) * (grids / grids.amax(dim=1, keepdim=True))[:, None]
        own = cameras.corrections_at(centres[..., 0], centres[..., 1]) - cameras.correction
        truth = self._tensor(angles)
        return Batch(colours, positions, truth, truth[:, None] + own.clamp(-45, 45))

    def _of_photos(self, angles: Floats, count: int, shown: int) -> Batch:
        rng, size = self._rng, len(angles)
        chosen = rng.choice(len(self._paths), size, p=self._weights)
        if self._photos:
            atlas = self._photos.only(self._tensor(chosen).long())
        else:
            atlas = Atlas.read(
                [self._paths[index] for index in chosen], PHOTO_PIXELS, self._device, again=True
            )
        width, height = atlas.sizes.T.cpu().numpy()
        is_sideways = abs(np.sin(np.radians(angles))) > math.sqrt(0.5)
        # Mostly the shape that shows the most, but not so often that shape gives the turn away.
        is_wide = ((width > height) != is_sideways) == (rng.random(size) < 0.7)
        grids, positions = self._frames(is_wide, count, shown)
        pitches = rng.normal(0, PHOTO_PITCH, size).clip(-12, 12) * np.minimum(1, height / width)
        own_tilt = self._tensor(self._own_tilts[chosen, None])
        halves = grids / grids.amax(dim=1, keepdim=True) / 2
        cameras = self._cameras(angles, pitches, np.full(size, 60.0)).zoomed_into(
            halves, own_tilt, atlas.sizes
        )
        cameras = replace(
            cameras, focal=cameras.focal * self._tensor(1 + 0.35 * rng.random((size, 1)) ** 3)
        )
        colours = atlas.colours(
            *cameras.in_photo(*self._points(grids, positions), own_tilt, atlas.sizes)
        )
        truth = self._tensor(angles)
        return Batch(colours, positions, truth, truth[:, None].expand(-1, shown))

    def draw(self, angles: Floats, count: int, shown: int) -> Batch:
        """Views that need these corrections, each of `shown` of its `count` patches."""
        split = (
            self._rng.binomial(len(angles), self._panorama_share) if self._paths else len(angles)
        )
        parts = [
            render(some, count, shown)
            for render, some in (
                (self._of_panoramas, angles[:split]),
                (self._of_photos, angles[split:]),
            )
            if len(some)
        ]
        samples, *labels = (
            torch.cat(each) for each in zip(*(vars(p).values() for p in parts), strict=True)
        )
        pixels = recoloured(torch.unflatten(samples, 2, (4, -1)).mean(dim=2))
        return Batch(pixels.transpose(1, 2).reshape(len(angles), shown, -1), *labels)
