"""The supervised self-organizing map of Datar and Qi: the turn, from the colours near the frame."""

import functools
from dataclasses import dataclass

import numpy as np
from PIL import Image

from straighten.decide import belief
from straighten.decide.belief import Floats
from straighten.decide.evidence import Estimate
from straighten.estimators.shipped import MODELS
from straighten.geometry import split_angle

SHIPPED = MODELS / "som.npz"
BLOCKS, BLOCK_PIXELS = 4, 32
_OUTER = np.pad(np.zeros((BLOCKS - 2, BLOCKS - 2), bool), 1, constant_values=True)
# Of each moment between a photo's blocks, over training photos.
_USUAL_SPREADS = np.array([0.126, 0.123, 0.158, 0.077, 0.055, 0.062])


def block_moments(image: Image.Image) -> Floats:
    """Rows × columns of blocks × the means, then the deviations, of H, S and V."""
    side = BLOCKS * BLOCK_PIXELS
    colours = np.asarray(image.resize((side, side), Image.Resampling.BOX).convert("HSV")) / 255
    blocks = colours.reshape(BLOCKS, BLOCK_PIXELS, BLOCKS, BLOCK_PIXELS, 3)
    return np.concatenate([blocks.mean(axis=(1, 3)), blocks.std(axis=(1, 3))], axis=-1)


def features_of(moments: Floats) -> Floats:
    """Less the photo's own mean and contrast, by which the map would otherwise sort photos."""
    scaled = np.ravel((moments[_OUTER] - moments[_OUTER].mean(axis=0)) / _USUAL_SPREADS)
    return np.asarray(scaled / (scaled.std() + 1e-3))


@dataclass(frozen=True)
class Map:
    """Each unit has a row in each array. Turns are counted in quarters, from 0 to 3."""

    prototypes: Floats
    labels: Floats  # The 1-of-4 part of each prototype.
    likelihoods: Floats  # Of each turn, for a photo that lands on the unit.

    def unit(self, features: Floats) -> int:
        return int(np.square(self.prototypes - features).sum(axis=1).argmin())

    def quarters(self, unit: int) -> int:
        return int(self.labels[unit].argmax())


@functools.cache
def shipped_map() -> Map:
    with np.load(SHIPPED) as arrays:
        return Map(**{name: array.astype(float) for name, array in arrays.items()})


def estimate(image: Image.Image) -> Estimate:
    """The photo is taken to be level, so the tilt is 0 and has no error."""
    trained = shipped_map()
    unit = trained.unit(features_of(block_moments(image)))
    quarters = trained.quarters(unit)
    confidence = float(belief.turn_probabilities(trained.likelihoods[unit])[quarters])
    return Estimate(split_angle(90 * quarters)[0], 0.0, confidence, 1.0, 0.0)
