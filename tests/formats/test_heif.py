import io
import struct
import sys
from functools import cache

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats import open_photo
from straighten.formats.boxes import box
from straighten.formats.heif.av1 import colour_of
from straighten.formats.heif.items import Item, Items, Property
from straighten.formats.metadata.changes import is_dated
from straighten.geometry import Correction
from tests.formats.damaging import check_valid_or_refused
from tests.formats.judging import (
    corrected,
    distance_from_rotated,
    exif_with,
    opened,
    photo,
    saved,
    shown,
    xmp_with,
)
from tests.samples import difference

RGB = np.asarray(photo())
GAIN_MAP = "urn:com:apple:photo:2020:aux:hdrgainmap"


def heic(image, **options):
    pillow_heif.from_pillow(image).save(
        file := io.BytesIO(), enc_params={"preset": "ultrafast"}, **{"quality": 80, **options}
    )
    return file.getvalue()


def avif(image, **options):
    return saved(image, "AVIF", speed=10, quality=85, **options)


def seen(data):
    """As libheif or libavif displays it."""
    return shown(data) if data[8:12] == b"avif" else pillow_heif.open_heif(data).to_pillow()


def primary(data):
    items = Items(data)
    return items.items[items.primary]


both = pytest.mark.parametrize("encode", [heic, avif])


@both
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_quarter_turn_codes_nothing_anew(encode, orientation):
    data = encode(photo(), exif=exif_with(Orientation=orientation))
    assert open_photo(data).orientation == orientation
    assert difference(open_photo(data).preview(500), seen(data)) < 1
    result = corrected(data, 90)
    assert primary(result).data == primary(data).data
    assert difference(seen(result), seen(data).rotate(90, expand=True)) < 1


@both
@pytest.mark.parametrize("orientation", [1, 6, 7])
@pytest.mark.parametrize("bake", [False, True])
def test_a_tilt_is_of_the_picture_as_displayed(encode, orientation, bake):
    data = encode(photo(), exif=exif_with(Orientation=orientation))
    result = corrected(data, 180, 7, bake=bake)
    assert distance_from_rotated(seen(result), seen(data), 187) < 4
    assert (open_photo(result).orientation == 1) == bake


@both
def test_baking_an_odd_size_keeps_every_pixel(encode):
    data = encode(photo().resize((101, 77)))
    result = corrected(data, 90, bake=True)
    assert open_photo(result).orientation == 1
    assert difference(seen(result), seen(data).rotate(90, expand=True)) < 4


@both
def test_alpha_follows(encode):
    image = photo().convert("RGBA")
    image.putalpha(Image.linear_gradient("L").resize(image.size))
    for tilt in (0, 8):
        alpha = seen(corrected(encode(image), 90, tilt)).getchannel("A")
        assert distance_from_rotated(alpha, image.getchannel("A"), 90 + tilt) < 2
    opaque = photo().convert("RGBA")
    opaque.putpixel((90, 60), (0, 0, 0, 0))
    assert seen(corrected(encode(opaque), 0, 8, "none")).getpixel((1, 1))[3] < 4


@both
def test_metadata_survives_a_tilt_and_notes_the_angle(encode):
    exif = exif_with(Make="Acme", DateTimeOriginal="2020:01:02 03:04:05")
    xmp = xmp_with('xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="4"')
    data = encode(photo(), exif=exif, xmp=xmp, icc_profile=b"a profile")
    result = corrected(data, 0, 3, write_angle=True)
    info = seen(result).info
    assert info["icc_profile"] == b"a profile"
    assert b"Acme" in info["exif"] and b"angle=3.00" in info["exif"]
    assert b'Rating="4"' in info["xmp"] and b"3.00" in info["xmp"]
    assert is_dated(open_photo(result).exif, open_photo(result).xmp)


@both
def test_the_angle_is_noted_in_a_file_with_no_metadata(encode):
    result = corrected(data := encode(photo()), write_angle=True)
    assert b"angle=0.00" in seen(result).info["exif"] and b"0.00" in seen(result).info["xmp"]
    assert primary(result).data == primary(data).data


RAMP = np.dstack([np.tile(np.arange(400, 580, dtype=np.uint16), (120, 1))] * 3)


@pytest.mark.parametrize(("bits", "chroma"), [(10, "420"), (10, "422"), (12, "444")])
def test_a_deep_avif_keeps_depth_chroma_and_colour(bits, chroma):
    options = {"primaries": 9, "transfer": 16, "matrix": 9, "pixelformat": f"yuv{chroma}"}
    data = bytes(imagecodecs.avif_encode(RAMP, 90, speed=10, bitspersample=bits, **options))
    result = corrected(data, 0, 3)
    assert primary(result).find(b"av1C")[2] == primary(data).find(b"av1C")[2]
    assert primary(result).find(b"colr") == primary(data).find(b"colr")
    assert colour_of(primary(result).data) == (9, 16, 9, True)
    samples = imagecodecs.avif_decode(result)
    assert len(np.unique(samples)) > 120 and samples.mean() == pytest.approx(RAMP.mean(), abs=1)


def test_a_deep_heic_keeps_depth_chroma_and_colour():
    colour = {"color_primaries": 9, "transfer_characteristics": 18, "matrix_coefficients": 9}
    options = {"quality": 90, "chroma": 422, "full_range_flag": 0, **colour}
    pillow_heif.encode("RGB;10", (180, 120), RAMP.tobytes(), file := io.BytesIO(), **options)
    before, after = (
        pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        for data in (file.getvalue(), corrected(file.getvalue(), 0, 3))
    )
    assert (after.info["bit_depth"], after.info["chroma"]) == (10, 422)
    assert after.info["nclx_profile"] == before.info["nclx_profile"]
    samples = np.asarray(after)[:, : after.size[0]]
    assert len(np.unique(samples)) > 120 and samples.mean() == pytest.approx(RAMP.mean(), abs=1.5)


@pytest.mark.parametrize("subsampling", ["4:2:0", "4:0:0"])
def test_limited_range_stays_limited_with_the_same_colours(subsampling):
    data = avif(photo(), range="limited", subsampling=subsampling)
    result = corrected(data, 0, 3)
    assert not colour_of(primary(result).data).full_range
    assert distance_from_rotated(seen(result), seen(data), 3) < 3


def test_a_lossless_avif_is_baked_without_loss():
    data = bytes(imagecodecs.avif_encode(RGB, 100, speed=10, matrix=0))
    baked = imagecodecs.avif_decode(corrected(data, 90, bake=True))
    assert np.array_equal(baked, np.rot90(imagecodecs.avif_decode(data)))


def with_gain_map(data, image):
    items = Items(data)
    gain = primary(heic(image))
    gain.properties.append(Property(b"auxC", bytes(4) + GAIN_MAP.encode() + b"\0", True))
    items.link(b"auxl", items.add(gain), [items.primary])
    return items.to_bytes()


@pytest.mark.parametrize("tilt", [0, 6])
def test_tiles_thumbnail_and_gain_map_follow(tilt):
    large, gain = photo().resize((600, 400)), photo().convert("L").resize((300, 200))
    data = with_gain_map(heic(large, tile_size=256, thumbnails=[120]), gain)
    result = corrected(data, 90, tilt)
    file = pillow_heif.open_heif(result)
    assert distance_from_rotated(file.to_pillow(), large, 90 + tilt) < 3
    followed = file.get_aux_image(file.info["aux"][GAIN_MAP][0]).to_pillow()
    assert difference(followed, file.to_pillow().convert("L").resize(followed.size)) < 3
    items = Items(result)
    (number,) = items.sources(b"thmb", items.primary)
    thumbnail = seen(items.alone(number, without=()))
    assert difference(thumbnail, file.to_pillow().resize(thumbnail.size)) < 6
    if tilt:
        assert (
            bytes(Items(data).items[Items(data).targets(b"dimg", items.primary)[0]].data)
            not in result
        )


def test_each_picture_in_a_file_is_a_page():
    file = pillow_heif.from_pillow(photo())
    file.add_from_pillow(photo().resize((96, 64)))
    file.save(output := io.BytesIO())
    result = open_photo(output.getvalue()).corrected([Correction(), Correction(90)])
    assert [image.size for image in pillow_heif.open_heif(result)] == [(180, 120), (64, 96)]


def test_a_motion_photo_still_points_to_its_video():
    still = heic(photo())
    pointer = b"MotionPhoto_Datampv2" + struct.pack(">II", len(still) + 8, 5)
    result = corrected(still + box(b"mpvd", b"video") + box(b"sefd", pointer), 90, 2)
    start, length = struct.unpack(">II", result[-8:])
    assert result[start : start + length] == b"video"


def test_marked_regions_allow_a_turn_but_no_tilt():
    items = Items(avif(photo()))
    items.link(b"cdsc", items.add(Item(b"rgan", bytes(8))), [items.primary])
    with pytest.raises(CannotTilt, match="regions"):
        open_photo(items.to_bytes()).check_tilt()
    assert seen(corrected(items.to_bytes(), 90)).size == (120, 180)


def test_an_animation_is_skipped():
    data = avif(photo(), save_all=True, append_images=[photo().rotate(180)])
    assert opened(data).n_frames == 2
    with pytest.raises(Skip, match="animation"):
        open_photo(data)


def test_only_heic_needs_the_extra(monkeypatch):
    data = heic(photo())
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(PhotoError, match="`heif` extra"):
        open_photo(data).preview(100)
    assert seen(corrected(avif(photo()), 0, 3)).size < (180, 120)


@cache
def seed(encode):
    return encode(photo().resize((64, 64)), exif=exif_with(Orientation=6), xmp=xmp_with())


@both
@given(
    edits=st.lists(st.tuples(st.integers(12, 520), st.integers(0, 255)), max_size=3),
    tilt=st.sampled_from([0, 3]),
)
def test_any_bytes_give_a_valid_file_or_a_clean_refusal(encode, edits, tilt):
    check_valid_or_refused(seed(encode), edits, tilt)
