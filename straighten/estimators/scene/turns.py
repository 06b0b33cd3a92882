"""The coarse network: roughly which way is up?"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageOps

from straighten.decide.belief import Floats, softmax
from straighten.estimators.scene.runtime import Runtime
from straighten.estimators.scene.views import COARSE, view_of
from straighten.geometry import wrap

# One view is enough when it leaves less than this to the other three directions.
SURE_DOUBT = 0.004
_FROM_QUARTER = abs((COARSE.angles + 45) % 90 - 45)
# Photos lie near a quarter turn far more often than between two.
_NEAR_QUARTER = 1 + 4 * np.exp(-0.5 * (_FROM_QUARTER / 9) ** 2)


@dataclass(frozen=True)
class TurnEvidence:
    shares: Floats  # The likelihood of each of the coarse network's angles.

    def around(self, angle: float) -> Floats:
        """The likelihood of `angle` and of one, two and three quarter turns more."""
        sectors = ((COARSE.angles - angle + 45) % 360 // 90).astype(int)
        return np.bincount(sectors, self.shares, 4).astype(np.float64) + 1e-9

    @cached_property
    def angle(self) -> float:
        offsets = wrap(COARSE.angles[:, None] - COARSE.angles)
        # The heaviest direction beats a narrow spike; the spike within it is then the answer.
        heaviest = (np.exp(-0.5 * (offsets / 20) ** 2) @ self.shares).argmax()
        weights = self.shares * (abs(offsets[:, heaviest]) < 20)
        shift = np.average(offsets[:, heaviest], weights=weights)
        return wrap(float(COARSE.angles[heaviest] + shift))


def turn_evidence(image: Image.Image, runtime: Runtime, max_tilt: float) -> TurnEvidence:
    prior = np.log(_NEAR_QUARTER) - 10 * (max_tilt + 10 < _FROM_QUARTER)
    first = runtime.scores(COARSE, [view_of(image, COARSE.patches)])[0]
    evidence = TurnEvidence(softmax(first + prior))
    if evidence.around(evidence.angle)[0] > 1 - SURE_DOUBT:
        return evidence

    turned = [image.rotate(90 * quarters, expand=True) for quarters in (1, 2, 3)]
    turned[0], turned[2] = ImageOps.mirror(turned[0]), ImageOps.mirror(turned[2])
    others = runtime.scores(COARSE, [view_of(each, COARSE.patches) for each in turned])
    others[::2] = others[::2, ::-1].copy()
    quarter = len(COARSE.angles) // 4
    aligned = [np.roll(scores, quarter * (index + 1)) for index, scores in enumerate(others)]
    return TurnEvidence(softmax(np.mean([first, *aligned], axis=0) + prior))
