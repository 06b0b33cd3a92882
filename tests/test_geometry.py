import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from straighten.correct.resampling import shown_corrected, warped, warped_samples
from straighten.geometry import Correction, Region, split_angle, wrap
from tests.samples import difference, sample

sizes = st.tuples(st.integers(8, 700), st.integers(8, 700))


def displayed(image, orientation):
    tagged = image.copy()
    tagged.getexif()[0x0112] = orientation
    return ImageOps.exif_transpose(tagged)


@given(st.floats(-1000, 1000))
def test_an_angle_splits_into_a_quarter_turn_and_a_tilt(angle):
    turn, tilt = split_angle(angle)
    assert turn in (0, 90, 180, -90)
    assert abs(tilt) <= 45
    assert wrap(turn + tilt - angle) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("turn", [0, 90, 180, -90])
@pytest.mark.parametrize("upright", [False, True])
def test_a_correction_turns_the_displayed_photo_as_pillow_does(orientation, turn, upright):
    stored = sample("coffee").reduce(2)
    correction = Correction(turn, 7.0)
    result = warped(stored, correction.warp(stored.size, orientation, upright=upright))
    if not upright:
        result = displayed(result, correction.orientation(orientation))
    whole = displayed(stored, orientation).rotate(turn, expand=True)
    whole = whole.rotate(7, Image.Resampling.BICUBIC)
    left, top = (whole.width - result.width) / 2, (whole.height - result.height) / 2
    box = (left, top, left + result.width, top + result.height)
    assert difference(result, whole.resize(result.size, box=box)) < 2.5


@given(sizes, st.floats(-45, 45), st.sampled_from(["aspect", "max"]))
def test_no_fill_is_left_in_a_crop(size, tilt, crop):
    result = shown_corrected(Image.new("L", size, 200), Correction(0, tilt, crop))
    assert np.asarray(result).min() >= 199


def test_tiles_leave_no_seams():
    image = sample("astronaut").resize((1300, 1100))
    warp = Correction(0, 11.0, "none").warp(image.size, 1, upright=True)
    affine = np.column_stack([warp.matrix, warp.offset]).ravel().tolist()
    whole = image.transform(warp.size, Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC)
    assert np.abs(np.asarray(warped(image, warp), int) - np.asarray(whole)).max() <= 1


def test_a_quarter_turn_of_16_bit_samples_is_exact():
    samples = np.random.default_rng(0).integers(0, 65536, (601, 700, 3), dtype=np.uint16)
    warp = Correction(90).warp((700, 601), 1, upright=True)
    assert np.array_equal(warped_samples(samples, warp), np.rot90(samples))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_is_cut_from_the_displayed_photo(orientation):
    stored = sample("coffee")
    shown = displayed(stored, orientation)
    width, height = shown.size
    correction = Correction(region=Region(100 / width, 80 / height, 120 / width, 60 / width))
    result = warped(stored, correction.warp(stored.size, orientation, upright=True))
    assert difference(result, shown.crop((40, 50, 160, 110))) == 0
