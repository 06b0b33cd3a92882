"""A horizon with nothing built near it."""

import io

import numpy as np
import pytest
from PIL import Image

import straighten
from straighten.estimators.scene import skyline

TILTS = np.arange(-8, 8.01, 0.05)


def heights(needs, size):
    """Each pixel's distance below a horizon that needs this correction."""
    y, x = np.mgrid[: size[1], : size[0]]
    return y - 0.4 * size[1] - np.tan(np.radians(needs)) * (x - size[0] / 2)


def sky(below):
    return np.array([190, 210, 235]) + below[..., None] * np.array([0.3, 0.2, 0.05])


def seascape(needs, size=(750, 500)):
    below = heights(needs, size)
    grain = np.random.default_rng(0).normal(128, 40, (size[1] // 2, size[0] // 8))
    waves = np.asarray(Image.fromarray(grain).resize(size, Image.Resampling.BICUBIC)) - 128
    depth = below.clip(0)[..., None] / size[1]
    sea = np.array([120, 155, 185]) - depth * 150 + waves[..., None] * (0.05 + depth)
    wet = (below + 0.5).clip(0, 1)[..., None]
    return Image.fromarray((wet * sea + (1 - wet) * sky(below)).clip(0, 255).astype(np.uint8))


@pytest.mark.parametrize("needs", [-6.3, -1.5, 0, 2.2])
def test_a_horizon_is_followed_behind_what_stands_on_it(needs):
    image = seascape(needs)
    for left in (100, 330, 560):
        image.paste("black", (left, 140, left + 50, 260))
    spans = skyline.spans(image, TILTS)
    assert TILTS[spans.argmax()] == pytest.approx(needs, abs=0.1)
    assert 0.5 < spans.max() < 0.85


@pytest.mark.parametrize("quality", [50, 75, 90])
def test_the_blocks_of_a_jpeg_are_no_horizon(quality):
    file = io.BytesIO()
    smooth = sky(heights(2, (750, 500)) - 300).astype(np.uint8)
    Image.fromarray(smooth).save(file, "JPEG", quality=quality)
    assert skyline.spans(Image.open(file), TILTS).max() < 0.15


@pytest.mark.parametrize("size", [(1, 1), (3, 40), (40, 2)])
def test_a_tiny_picture_has_no_horizon(size):
    assert not skyline.spans(Image.new("RGB", size), TILTS).any()


@pytest.mark.parametrize("needs", [-2, 1.5, 4])
def test_a_slightly_crooked_sea_is_levelled(tmp_path, needs):
    seascape(needs, (1500, 1000)).save(tmp_path / "sea.jpg", quality=92)
    (result,) = straighten.straighten_files([tmp_path / "sea.jpg"], dry_run=True)
    assert result.applied == pytest.approx(needs, abs=0.15)
