"""What each network is asked to learn: which angles it is shown, and how it is scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.training.network import fourier_basis
from models.training.paper_tasks import CosineSine, FourWay, SignedPair
from straighten.estimators.scene.views import COARSE, FINE, Network
from straighten.geometry import wrap

PATCH_LOSS_WEIGHT = 0.3
PATCH_BIN_STRIDE = 4


class Task(Protocol):
    @property
    def network(self) -> Network: ...

    def draw_angles(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """The corrections that a batch of views is to need."""

    def loss(self, outputs: tuple[Tensor, Tensor], truth: Tensor) -> Tensor: ...

    def decode(self, amplitudes: Tensor) -> NDArray[np.float64]:
        """The corrections that the outputs for whole views stand for."""


@dataclass(frozen=True)
class ScoreAngles:
    """The shipped networks' task: a likelihood for every angle."""

    network: Network
    target_width: float
    # Half of the views lie near one of these corrections, as real photos do.
    usual: tuple[float, ...]
    upright_weight: float = 1.0  # How much more often the fine network's angles are shown.

    @cached_property
    def frequencies(self) -> NDArray[np.float64]:
        """How often each angle is shown."""
        angles = self.network.angles
        near = np.exp(-0.5 * (wrap(angles[:, None] - np.array(self.usual)) / 9) ** 2).sum(axis=1)
        weights = near / near.sum() + 1 / len(near)
        weights[abs(angles) <= FINE.angles[-1]] *= self.upright_weight
        shares: NDArray[np.float64] = weights / weights.sum()
        return shares

    def draw_angles(self, count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        angles = self.network.angles
        jitter = rng.uniform(-0.5, 0.5, count) * (angles[1] - angles[0])
        drawn: NDArray[np.float64] = rng.choice(angles, count, p=self.frequencies) + jitter
        return drawn

    def loss(self, outputs: tuple[Tensor, Tensor], truth: Tensor) -> Tensor:
        whole, patches = outputs
        return self._cross_entropy(whole[:, None], truth, 1) + PATCH_LOSS_WEIGHT * (
            self._cross_entropy(patches, truth, PATCH_BIN_STRIDE)
        )

    def decode(self, amplitudes: Tensor) -> NDArray[np.float64]:
        scores = amplitudes.cpu() @ fourier_basis(self.network.angles)
        best: NDArray[np.float64] = self.network.angles[scores.argmax(dim=1).numpy()]
        return best

    def _cross_entropy(self, amplitudes: Tensor, truth: Tensor, stride: int) -> Tensor:
        angles = self.network.angles[::stride]
        # With the frequencies added here, the scores are a likelihood that any prior can multiply.
        log_prior = torch.from_numpy(np.log(self.frequencies[::stride])).to(truth)
        scores = amplitudes @ fourier_basis(angles).to(truth) + log_prior
        offsets = (torch.from_numpy(angles).to(truth) - truth[:, None] + 180) % 360 - 180
        target = (-0.5 * (offsets / (self.target_width * stride**0.5)) ** 2).softmax(dim=1)
        loss: Tensor = -(target[:, None] * scores.log_softmax(dim=-1)).sum(dim=-1).mean()
        return loss


QUARTERS = (0, 90, 180, -90)
# The two networks' common trunk: what it learns about which way is up serves the tilt too.
BOTH = Network("both", 280, np.arange(-179.75, 180.0, 0.5))
TASKS: dict[str, Task] = {
    "both": ScoreAngles(BOTH, target_width=0.7, usual=QUARTERS, upright_weight=4.0),
    "coarse": ScoreAngles(COARSE, target_width=3.0, usual=QUARTERS),
    "fine": ScoreAngles(FINE, target_width=0.6, usual=(0,)),
    "net-30": SignedPair(30),
    "net-45": SignedPair(45),
    "net-360": CosineSine(180),
    "four-way": FourWay(180),
}
