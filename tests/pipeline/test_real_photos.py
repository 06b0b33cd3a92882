"""Tags, overlays, perspective and finishing, with the real networks."""

import json
import math
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from straighten.correct.resampling import warped
from straighten.formats import open_photo
from straighten.formats.metadata.capture import capture_of
from straighten.geometry import Correction, Warp, focal_pixels, pitching, projective
from tests.formats.judging import exif_with, saved
from tests.running import crooked, photo, records, shown
from tests.samples import SHARED, needs_shared, sample

pytestmark = pytest.mark.usefixtures("here")


def iphone(correction, **tags):
    x, y = -math.cos(math.radians(correction)), math.sin(math.radians(correction))
    vector = struct.pack(">6i", round(1e4 * x), 10**4, round(1e4 * y), 10**4, 0, 1)
    note = b"Apple iOS\0\0\1MM\0\1" + struct.pack(">HHIII", 8, 10, 3, 32, 0) + vector
    return exif_with(Make="Apple", Model="iPhone", FocalLength=4.2, MakerNote=note, **tags)


@pytest.mark.parametrize(
    ("size", "tags", "origin"),
    [
        ((640, 480), {"FocalLength": 4.2}, "camera"),
        ((640, 480), {"FocalLength": 4.2, "Software": "Adobe Photoshop Lightroom"}, "finished"),
        ((613, 460), {"FocalLength": 4.2}, "unknown"),
        ((640, 480), {"Make": "Scanner"}, "unknown"),
        ((3024, 4032), {}, "camera"),
    ],
)
def test_the_origin_is_told_from_the_file(size, tags, origin):
    assert (
        capture_of(open_photo(saved(Image.new("L", size), "JPEG", exif=exif_with(**tags)))).origin
        == origin
    )


@pytest.mark.parametrize(
    ("tags", "tilt"), [({}, 3), ({"Orientation": 2}, -3), ({"LensModel": "front camera"}, None)]
)
def test_apple_s_sensor_is_read_as_the_photo_is_displayed(tags, tilt):
    sensor = capture_of(
        open_photo(saved(Image.new("L", (64, 48)), "JPEG", exif=iphone(93, **tags)))
    ).sensor
    assert (sensor and round(sensor.tilt)) == tilt


def test_the_sensor_is_never_applied_to_our_own_result():
    sample("chelsea").resize((3264, 2448)).save("a.jpg", exif=iphone(4))
    (record,) = records("a.jpg", "-i", "--no-backup", "--keep-size")
    assert (record["applied"], record["evidence"][-1]) == (pytest.approx(3.6, abs=0.7), "sensor")
    assert shown("a.jpg").size == (3264, 2448)
    assert records("a.jpg", "--check")[0]["status"] == "level"


def test_a_sloping_sea_is_levelled_in_a_photo_without_tags():
    y, x = np.mgrid[:1200, :1800]
    below = (y - 560 - (x - 900) * np.tan(np.radians(1.5))).clip(0, 1)[..., None]
    waves = np.asarray(sample("grass").resize((7200, 1200)))[:, :1800] * 0.2 + (20, 50, 80)
    sky = np.dstack([250 - 0 * x, 130 + y / 8, 170 - y / 7])
    Image.fromarray((sky * (1 - below) + waves * below).astype(np.uint8)).save("a.jpg", quality=92)
    (record,) = records("a.jpg", "-n")
    assert (record["applied"], record["evidence"][-1]) == (pytest.approx(1.5, abs=0.2), "horizon")


def stamped(image, text, colour):
    ImageDraw.Draw(image).text(
        (image.width - 15, image.height - 15), text, colour, anchor="rs", font_size=20
    )
    return image


@pytest.mark.parametrize(
    "overlaid",
    [
        lambda image: ImageOps.expand(image, (0, 0, 0, 50), "white"),
        lambda image: ImageOps.expand(image, (40, 0), "black"),
        lambda image: stamped(image, "'99 12 31", (255, 140, 30)),
        lambda image: stamped(image, "Some Studio 2026", "white"),
    ],
)
@pytest.mark.parametrize("turn", [0, 90])
def test_what_lies_squarely_over_a_picture_stops_the_tilt_and_not_the_turn(overlaid, turn):
    overlaid(crooked("rocket", 5)).rotate(-turn, expand=True).save("a.jpg", quality=92)
    (record,) = records("a.jpg", "-n")
    assert (record["applied"], record["code"]) == (turn, "square_overlay")


def test_a_portrait_at_a_bold_angle_is_left_for_review():
    (record,) = records(photo("a.jpg", 24, "astronaut"), "-n", "--kind", "camera")
    assert (record["status"], record["applied"]) == ("unsure", 0)
    assert record["tilt"] == pytest.approx(24, abs=6)


@needs_shared
def test_perspective_sets_leaning_verticals_upright_and_applies_again():
    level = Image.open(sorted((SHARED / "york").glob("*.jpg"))[2])
    Path("a.jpg").write_bytes(saved(level, "JPEG", quality=95))
    own = records("a.jpg", "-n", "--perspective")[0].get("pitch", 0)
    centred = projective(offset=np.divide(level.size, 2)) @ pitching(
        8, focal_pixels(36, level.size)
    )
    view = Warp.of(level.size, (400, 260), centred @ projective(offset=(-200, -130)))
    warped(level, view).resize((800, 520)).save(
        "a.jpg", quality=95, exif=exif_with(FocalLengthIn35mmFilm=60)
    )
    assert "pitch" not in records("a.jpg", "-n")[0]
    (record,) = records("a.jpg", "--perspective")
    assert record["pitch"] == pytest.approx(own + 8, abs=2.5)
    expected = Correction(tilt=record["applied"], pitch=record["pitch"], focal_length=60)
    assert record["kept"] == pytest.approx(expected.kept((800, 520)), abs=0.002)
    (again,) = records("--apply", "-", "-o", "again", stdin=json.dumps(record))
    assert Path(again["output"]).read_bytes() == Path(record["output"]).read_bytes()


@pytest.mark.parametrize("name", ["chelsea", "astronaut"])
def test_perspective_leaves_what_has_no_verticals(name):
    assert "pitch" not in records(photo("a.jpg", 0, name), "-n", "--perspective")[0]


@pytest.mark.parametrize("suffix", ["jpg", "webp", "avif"])
def test_quality_sets_the_size_of_a_tilt_and_costs_a_turn_nothing(suffix):
    path = photo(f"a.{suffix}")

    def written(angle, quality):
        return Path(records(path, "--angle", angle, "--quality", quality)[0]["output"]).read_bytes()

    assert len(written(3, 30)) < len(written(3, 90)) / 2
    assert written(90, 30) == written(90, 90)
