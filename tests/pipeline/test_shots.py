"""Files that belong together are judged once, written together and undone together."""

import io
import itertools
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import straighten
from straighten.formats.metadata.xmp import NAMESPACES, Xmp
from straighten.formats.video.embedded import clip_in
from straighten.pipeline import batch
from tests import clips
from tests.formats.judging import exif_with, xmp_with
from tests.formats.test_raw import dng
from tests.running import COMMAND, contents, crooked, photo, records, remaining_angle, run, shown

pytestmark = pytest.mark.usefixtures("here")
TIFF = f'xmlns:tiff="{NAMESPACES["tiff"]}"'
FACE = (
    f'<r:Regions xmlns:r="{NAMESPACES["mwg-rs"]}" rdf:parseType="Resource"><r:RegionList><rdf:Bag>'
    f'<rdf:li rdf:parseType="Resource"><r:Area xmlns:a="{NAMESPACES["stArea"]}"'
    ' a:x="0.3" a:y="0.35" a:w="0.1" a:h="0.1"/></rdf:li></rdf:Bag></r:RegionList></r:Regions>'
)


def exposure(name, second, gain=1.0, needs=4.0, shift=0):
    pixels = np.roll(np.asarray(crooked("rocket", 4).rotate(4 - needs, Image.BICUBIC)), shift, 1)
    lit = ((pixels[10:-10, 10:-10] / 255) ** 2.2 * gain).clip(0, 1) ** (1 / 2.2) * 255
    tags = exif_with(
        Make="Maker",
        Model="One",
        DateTimeOriginal=f"2026:05:01 10:{second // 60:02}:{second % 60:02}",
    )
    Image.fromarray(lit.astype(np.uint8)).save(name, quality=92, exif=tags)
    return name


def bracket():
    return [exposure(f"{n}.jpg", n, gain) for n, gain in enumerate((1, 0.2, 5))]


def live(needs=0):
    photo("live/a.jpg", needs)
    return clips.film("live/a.mov", clips.views([0] * 4))


def test_a_bracket_gets_one_angle_one_crop_and_one_undo(here):
    names, before = bracket(), contents(here)
    found = records(".", "-i")
    assert len({(each["applied"], each["shot"]) for each in found}) == 1
    assert found[0]["applied"] == pytest.approx(4, abs=0.7)
    assert len({shown(name).size for name in names}) == 1
    assert [each["path"] for each in records("--undo", "1.jpg")] == ["1.jpg", "0.jpg", "2.jpg"]
    assert contents(here) == before


def test_a_set_holds_across_windows_and_at_any_number_of_jobs(monkeypatch):
    bracket()
    monkeypatch.setattr(batch, "WINDOW", 2)
    found = records(".", "-n", "-j", 1)
    assert len({each["shot"] for each in found}) == 1
    assert found == records(".", "-n", "-j", 5)


@pytest.mark.parametrize(
    ("second", "moved", "flags"),
    [(1, {"needs": 4.4}, []), (1, {"shift": 6}, []), (300, {}, []), (1, {}, ["--separately"])],
)
def test_frames_that_moved_or_lie_apart_are_no_set(second, moved, flags):
    exposure("0.jpg", 0), exposure("1.jpg", second, **moved)
    assert len({each["shot"] for each in records(".", "-n", *flags)}) == 2


@pytest.mark.parametrize("failing", range(3))
def test_if_one_file_cannot_be_replaced_the_others_are_taken_back(here, monkeypatch, failing):
    names, real = bracket(), Path.replace

    def busy(path, target):
        if Path(target) == here.resolve() / names[failing]:
            raise PermissionError(13, "in use", str(target))
        return real(path, target)

    before = contents(here)
    monkeypatch.setattr(Path, "replace", busy)
    assert {each["status"] for each in records(".", "-i", exit_code=1)} == {"error"}
    assert all(Path(name).read_bytes() == before[name] for name in names)


def test_a_raw_is_left_alone_when_its_jpeg_is_damaged(here):
    Path("a.dng").write_bytes(dng(preview=crooked("rocket", 5)))
    Path("a.jpg").write_bytes(photo("a.jpg", 5).read_bytes()[:9000])
    before = contents(here)
    assert [each["code"] for each in records(".", "-i", exit_code=1)] == ["shot_failed", "damaged"]
    assert contents(here) == before


def test_a_live_photo_s_clip_follows_losslessly_and_stays_paired():
    old = clips.played(live())[0]
    still, clip = records("live", "-o", "taken", "--angle", 90)
    assert [Path(each["output"]).name for each in (still, clip)] == ["a.jpg", "a.mov"]
    photo("live/a.jpg", name="coffee")
    still, clip = records("live", "-o", "taken", "--angle", 90)
    assert [Path(each["output"]).name for each in (still, clip)] == ["a (2).jpg", "a (2).mov"]
    assert still["shot"] == clip["shot"]
    assert clips.played(clip["output"])[0] == old.rotate(90, expand=True)


def test_a_live_photo_s_clip_follows_a_tilt_and_an_undo(here):
    live()
    before = contents(here)
    assert len(records(*Path("live").iterdir(), "-i", "--angle", 5)) == 2
    assert np.mean(clips.tilts_of(clips.played("live/a.mov"))) == pytest.approx(-5, abs=0.4)
    records("--undo", "live/a.jpg")
    assert contents(here) == before


def test_without_video_support_the_line_says_what_was_left(monkeypatch):
    live()
    monkeypatch.setitem(sys.modules, "av", None)
    still, clip = records("live", "--angle", 95)
    assert (still["applied"], clip["applied"], clip["code"]) == (95, 90, "needs_extra")


def test_a_long_video_of_the_same_name_is_no_live_photo():
    photo("a.jpg"), clips.film("a.mp4", clips.views([0]) * 70)
    assert [each["path"] for each in records(".", "-i", "--angle", 90)] == ["a.jpg"]


@pytest.mark.parametrize("angle", [90, 5])
def test_a_motion_photo_s_clip_follows_in_its_own_room(angle):
    clip = Path(clips.film("clip.mp4", clips.views([0] * 4))).read_bytes()
    Path("a.jpg").write_bytes(photo("a.jpg").read_bytes() + clip)
    (record,) = records("a.jpg", "-i", "--angle", angle)
    data = Path("a.jpg").read_bytes()
    assert (record["reason"], clip_in(data)) == (None, slice(len(data) - len(clip), len(data)))
    Path("new.mp4").write_bytes(data[-len(clip) :])
    frames = clips.played("new.mp4")
    if angle == 90:
        assert frames[0] == clips.played("clip.mp4")[0].rotate(90, expand=True)
    else:
        assert np.mean(clips.tilts_of(frames)) == pytest.approx(-5, abs=0.5)


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
@pytest.mark.parametrize("flags", [["--angle=90"], ["--angle=-98"], ["--angle=90", "--bake"]])
def test_a_sidecar_goes_along_and_its_face_stays_on_the_face(name, flags):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[66:74, 86:94] = 255
    Image.fromarray(pixels).save(name)
    Path(f"{name}.xmp").write_bytes(
        xmp_with(f'{TIFF} tiff:Orientation="1" tiff:Artist="kept"', FACE)
    )
    assert len(records(name, f"{name}.xmp", "-o", "out", *flags)) == 1
    xmp = Xmp(Path(f"out/{name}.xmp").read_bytes())
    with Image.open(f"out/{name}") as result:
        x, y = (float(xmp.find(f"stArea:{axis}")[0].value) for axis in "xy")
        assert result.convert("L").getpixel((int(x * result.width), int(y * result.height))) > 200
        assert xmp.get("tiff:Orientation") == str(result.getexif().get(0x0112, 1))
    assert xmp.get("tiff:Artist") == "kept"


@pytest.mark.parametrize(
    "steps",
    [
        *list(itertools.permutations(["--sidecar", "-i", "--undo"])),
        ("--sidecar", "-i", "--sidecar"),
    ],
)
def test_no_order_of_sidecar_in_place_and_undo_tilts_twice(steps):
    photo("a.jpg", 6)
    for step in steps:
        records("a.jpg", step)
        pending = [
            Xmp(path.read_bytes()).get("crs:CropAngle") or 0 for path in Path().glob("*.xmp")
        ]
        is_level = abs(remaining_angle(shown("a.jpg"))) < 1
        assert not (is_level and any(pending))
        assert step == "--undo" or is_level or all(pending)


def test_a_sidecar_in_the_output_folder_does_not_tilt_a_later_result():
    photo("a.jpg")
    (
        records("a.jpg", "--sidecar", "-o", "out", "--angle", 3),
        records("a.jpg", "-o", "out", "--angle", 3),
    )
    assert [path.name for path in Path("out").glob("a*")] == ["a.jpg"]


def test_the_user_s_own_crop_in_a_sidecar_stops_a_tilt_but_no_turn():
    photo("a.jpg")
    Path("a.xmp").write_bytes(
        xmp_with(f'xmlns:crs="{NAMESPACES["crs"]}" crs:HasCrop="True" crs:CropLeft="0.2"')
    )
    (record,) = records("a.jpg", "-i", "--angle", 93)
    assert (record["applied"], record["code"]) == (90, "cannot_tilt")


def test_decisions_apply_in_place_any_number_of_times_from_the_original(here):
    original = photo("a.jpg").read_bytes()
    (order,) = records("a.jpg", "-n", "--angle", 0)
    made = {}
    for angle in (3, 95, 0, 3):
        records("--apply", "-", "-i", stdin=json.dumps(order | {"applied": angle}))
        assert made.setdefault(angle, Path("a.jpg").read_bytes()) == Path("a.jpg").read_bytes()
    records("--undo", "a.jpg")
    assert made[0] == original and contents(here) == {"a.jpg": original}


def test_a_photo_in_memory_takes_the_same_way_as_a_file(here):
    data = photo("a.jpg", 95, exif=exif_with(Artist="kept")).read_bytes()
    (record,) = records("a.jpg")
    before, written = contents(here), Path(record["output"]).read_bytes()
    image = Image.open("a.jpg")
    for given in (data, io.BytesIO(data), image, np.asarray(image)):
        assert straighten.estimate(given).angle == pytest.approx(record["angle"], abs=0.2)
    assert straighten.straighten_image(data)[0] == written
    assert straighten.straighten_image(io.BytesIO(data))[0].read() == written
    upright, result = straighten.straighten_image(image)
    assert abs(remaining_angle(upright)) < 1 and result.status == "straightened"
    assert upright.getexif()[0x013B] == "kept"
    deep = straighten.straighten_image(np.asarray(image).astype(np.uint16) * 257)[0]
    assert (deep.dtype, deep.shape[1]) == (np.uint16, pytest.approx(upright.width, abs=4))
    assert subprocess.check_output([*COMMAND, "-q", "-", "-o", "-"], input=data) == written
    assert contents(here) == before


def test_bad_bytes_in_a_pipe_give_one_line_and_no_output():
    outcome = run("-", "-o", "-", stdin=b"hello")
    assert (outcome.exit_code, outcome.stdout, outcome.stderr) == (
        1,
        "",
        "-: error: not an image\n",
    )


def test_messages_say_what_happened():
    photo("a.jpg", 90), photo("b.jpg")
    assert run("--check", "-q", ".").stderr.startswith("a.jpg: turned")
    assert "picture " in run("-nv", "a.jpg").stderr
    assert "0.0°" not in run("-n", "--angle", 90.02, "a.jpg").stderr
    records("a.jpg", "--angle", 90, "-o", "one.jpeg")
    assert Path("one.jpeg").is_file()
    assert run("a.jpg", "-o", "one.png").exit_code == run(".", "-o", "two.jpg").exit_code == 2
    records("a.jpg", "-i", "--angle", 90)
    assert run("--undo", "a.jpg", "b.jpg").stderr.splitlines()[0:3:2] == [
        "a.jpg: restored",
        "2 photos: 1 restored, 1 with no original kept.",
    ]
