import numpy as np
import pytest
from PIL import Image, ImageDraw

from straighten.estimators.text import find_writing


@pytest.mark.parametrize("seed", range(4))
def test_ripples_on_pale_water_are_not_writing(seed):
    rng, water = np.random.default_rng(seed), Image.new("RGB", (750, 560), (205, 215, 220))
    for x, y, length in rng.uniform((0, 200, 6), (750, 560, 50), (500, 3)):
        ImageDraw.Draw(water).line([x, y, x + length, y], (110, 125, 140), int(y) // 200)
    assert find_writing(water, water.copy) is None
