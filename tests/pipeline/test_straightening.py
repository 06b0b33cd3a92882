"""The real networks on real photos. Angles are checked in the pixels that were written."""

import dataclasses
from pathlib import Path

import exifread
import numpy as np
import pytest
from PIL import Image, ImageOps

import straighten
from straighten.decide import policy
from straighten.geometry import wrap
from straighten.options import Options
from tests.running import contents, crooked, photo, records, remaining_angle, run, shown
from tests.samples import sample

pytestmark = pytest.mark.usefixtures("here")
UNDOING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize("needs", [5, -5, 90, -90, 180, 97, -172, -22])
def test_a_photo_comes_out_level(needs, suffix):
    path = photo(f"a.{suffix}", needs)
    (record,) = records(path, "--inplace")
    assert record["status"] == "straightened"
    assert abs(wrap(record["applied"] - needs)) < 1
    assert abs(remaining_angle(shown(path))) < 1


@pytest.mark.parametrize("needs", [43, 45, 47, -45, 135])
def test_a_photo_between_two_quarter_turns_is_not_lost(needs):
    assert abs(wrap(straighten.estimate(crooked("camera", needs)).angle - needs)) < 3


@pytest.mark.parametrize("name", ["astronaut", "camera", "rocket"])
@pytest.mark.parametrize("turn", [90, 180, -90])
def test_a_quarter_turn_leaves_the_stored_pixels_alone(name, turn):
    path = photo("a.jpg", turn, name)
    before = np.asarray(Image.open(path))
    (record,) = records(path, "-i", "--only", "turn")
    assert record["applied"] == turn
    assert np.array_equal(np.asarray(Image.open(path)), before)
    with path.open("rb") as file:
        tag = exifread.process_file(file)["Image Orientation"]
    assert tag.values == [{90: 8, 180: 3, -90: 6}[turn]]


@pytest.mark.parametrize("orientation", UNDOING)
def test_the_orientation_tag_is_honoured(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    crooked("rocket", 96).transpose(UNDOING[orientation]).save("a.jpg", exif=exif, quality=92)
    assert straighten.estimate(Image.open("a.jpg")).angle == pytest.approx(96, abs=1)
    (record,) = records("a.jpg")
    assert record["applied"] == pytest.approx(96, abs=1)
    assert abs(remaining_angle(shown(record["output"]))) < 1


@pytest.mark.parametrize("name", ["astronaut", "camera", "chelsea", "coffee", "rocket"])
def test_a_good_photo_is_not_rewritten(here, name):
    path = photo("a.jpg", 0, name)
    before = contents(here)
    (record,) = records(path, "-i")
    assert record["status"] in ("level", "unsure")
    assert (record["applied"], record["output"]) == (0, None)
    assert contents(here) == before


@pytest.mark.parametrize("name", ["grass", "gravel"])
def test_a_texture_is_unsure(name):
    (record,) = records(photo("a.jpg", 0, name), "-n")
    assert (record["status"], record["applied"]) == ("unsure", 0)
    assert record["reason"]


@pytest.mark.parametrize("angle", [20, 28, -35])
def test_paving_seen_from_above_is_not_lined_up_with_the_frame(angle):
    (record,) = records(photo("a.jpg", angle, "brick"), "-n")
    assert (record["status"], record["applied"]) == ("unsure", 0)


@pytest.mark.parametrize("colour", ["black", "white", "grey", "skyblue"])
def test_a_blank_frame_is_unsure(colour):
    Image.new("RGB", (600, 400), colour).save("a.jpg")
    assert records("a.jpg", "-n")[0]["status"] == "unsure"


@pytest.mark.parametrize("backup", [[], ["--no-backup"]])
def test_a_second_run_changes_nothing(here, backup):
    paths = [photo(f"{needs}.jpg", needs) for needs in (3, 8, 94, 180)]
    records("-i", *backup, *paths)
    once = contents(here)
    assert {record["status"] for record in records("-i", *backup, *paths)} == {"level"}
    assert contents(here) == once


@pytest.mark.parametrize(
    ("options", "applied"),
    [
        (["--only", "turn"], 90),
        (["--only", "tilt"], 8),
        (["--min-tilt", "10"], 90),
        (["--max-tilt", "2"], 90),
        (["--max-tilt", "15"], 98),
        (["--angle", "-3"], -3),
    ],
)
def test_options_limit_what_is_applied(options, applied):
    (record,) = records(photo("a.jpg", 98), *options)
    assert record["applied"] == pytest.approx(applied, abs=1)
    assert remaining_angle(shown(record["output"])) == pytest.approx(98 - applied, abs=1)


def test_confidence_zero_applies_every_best_guess():
    (record,) = records(photo("a.jpg", 20, "gravel"), "-n", "--min-confidence", 0, "--min-tilt", 0)
    assert record["applied"] == pytest.approx(record["angle"], abs=0.011)


@pytest.mark.parametrize(
    ("turn_confidence", "tilt_confidence", "needed", "applied"),
    [
        (0.95, 0.85, None, 95),
        (0.95, 0.6, None, 90),
        (0.85, 0.99, None, 0),
        (0.95, 0.85, 0.9, 90),
        (0.6, 0.6, 0.5, 95),
    ],
)
def test_a_turn_needs_more_confidence_than_a_tilt_unless_one_is_given(
    turn_confidence, tilt_confidence, needed, applied
):
    estimate = straighten.Estimate(90, 5.0, turn_confidence, tilt_confidence, 1.0)
    assert policy.decide(estimate, Options(min_confidence=needed)).correction.angle == applied


@pytest.mark.parametrize(
    ("turn", "tilt", "error", "applied"),
    [(-90, 44, 6, 0), (90, -42, 9, 0), (90, 44, 6, 90), (180, 44, 6, 180), (90, -20, 10, 90)],
)
def test_a_turn_without_its_tilt_must_help_by_itself(turn, tilt, error, applied):
    decision = policy.decide(straighten.Estimate(turn, tilt, 0.99, 0.5, error), Options())
    assert decision.correction.angle == applied
    assert decision.status == ("straightened" if applied else "unsure")


def test_a_bordered_print_is_not_left_askew():
    ImageOps.expand(crooked("rocket", 6), 18, "white").save("a.png")
    (record,) = records("a.png", "-n")
    assert record["applied"] == 0
    assert "border" in record["reason"]


@pytest.mark.parametrize(("crop", "size"), [("aspect", (514, 342)), ("none", (705, 532))])
def test_crops(crop, size):
    sample("rocket").save("a.png")
    (record,) = records("a.png", "--angle", 10, "--crop", crop)
    assert shown(record["output"]).size == pytest.approx(size, abs=1)


def test_check_finds_work_and_writes_nothing(here):
    photo("good.jpg"), photo("bad.jpg", 90)
    before = contents(here)
    assert run("--check", "good.jpg").exit_code == 0
    assert run("--check", ".").exit_code == 3
    assert contents(here) == before


def test_the_api_gives_what_the_command_gives():
    path = photo("a.jpg", 94)
    (record,) = records(path, "-n")
    (result,) = straighten.straighten_files(path, inplace=True)
    assert (result.angle, result.confidence) == (record["angle"], record["confidence"])
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.angle = 0
    assert [each.status for each in straighten.undo([path])] == ["restored"]
    assert straighten.estimate(path).angle == pytest.approx(record["angle"], abs=0.01)
    assert straighten.straighten_files([Path("gone.jpg")])[0].status == "error"
