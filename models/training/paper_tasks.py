"""The networks of Fischer et al., section 3.2. The head's first outputs serve as theirs."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from straighten.decide.belief import Floats
from straighten.estimators.scene.views import COARSE, FINE, Network


@dataclass(frozen=True)
class _EvenAngles:
    """Every correction within ±`limit` is shown equally often."""

    limit: float

    @property
    def network(self) -> Network:
        """Each sees as much of a photo as the shipped network that does the same job."""
        return FINE if self.limit <= 45 else COARSE

    def draw_angles(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.uniform(-self.limit, self.limit, count)


class SignedPair(_EvenAngles):
    """Net-30 and Net-45: [max(0, α), max(0, −α)], in units of the limit."""

    def loss(
        self, outputs: tuple[Tensor, Tensor], truth: Tensor, patch_truth: Tensor | None
    ) -> Tensor:
        # The outputs start at zero, where a rectifier would pass no gradient: `decode` has it.
        target = torch.stack([truth, -truth], dim=1).relu() / self.limit
        return functional.l1_loss(outputs[0][:, :2], target)

    def decode(self, amplitudes: Tensor) -> Floats:
        positive, negative = amplitudes[:, :2].relu().T.double().cpu().numpy()
        return np.asarray((positive - negative) * self.limit)


class CosineSine(_EvenAngles):
    """Net-360."""

    def loss(
        self, outputs: tuple[Tensor, Tensor], truth: Tensor, patch_truth: Tensor | None
    ) -> Tensor:
        radians = truth.deg2rad()
        return functional.l1_loss(outputs[0][:, :2], torch.stack([radians.cos(), radians.sin()], 1))

    def decode(self, amplitudes: Tensor) -> Floats:
        return amplitudes[:, 1].atan2(amplitudes[:, 0]).rad2deg().double().cpu().numpy()


class FourWay(_EvenAngles):
    """The nearest quarter turn, for Net-45 to follow."""

    def loss(
        self, outputs: tuple[Tensor, Tensor], truth: Tensor, patch_truth: Tensor | None
    ) -> Tensor:
        return functional.cross_entropy(outputs[0][:, :4], (truth / 90).round().long() % 4)

    def decode(self, amplitudes: Tensor) -> Floats:
        return (90 * amplitudes[:, :4].argmax(dim=1)).double().cpu().numpy()
