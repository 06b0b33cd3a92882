import os
import shutil
import struct
import subprocess
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from straighten.correct.resampling import shown_corrected
from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats import open_photo
from straighten.formats.metadata.xmp import NAMESPACES, Xmp
from straighten.formats.sidecars.history import state
from straighten.formats.sidecars.names import Siblings, sidecars_to_write
from straighten.formats.sidecars.sidecar import check_no_embedded_crop, is_lightrooms, merged
from straighten.geometry import Correction
from tests.formats.judging import exif_with, photo, saved, shown, xmp_with
from tests.formats.test_raw import dng

RAW = SimpleNamespace(size=(9504, 6336), orientation=1)
CRS = f'xmlns:crs="{NAMESPACES["crs"]}"'
CROP = f'{CRS} crs:HasCrop="True" crs:CropLeft="0.2"'


def sidecar_paths(path):
    siblings = Siblings(each.name for each in path.parent.iterdir())
    existing, owns_stem = siblings.sidecars(path.name), siblings.owns_stem(path.name)
    return [path.with_name(name) for name in sidecars_to_write(path.name, existing, owns_stem)]


def history(*steps, end=None):
    items = "".join(
        f'<rdf:li darktable:num="{number}" darktable:operation="{name}" darktable:enabled="1"'
        f' darktable:modversion="1" darktable:params="{struct.pack("<4f", *params).hex()}"/>'
        for number, (name, params) in enumerate(steps)
    )
    return xmp_with(
        f'xmlns:darktable="{NAMESPACES["darktable"]}" darktable:xmp_version="5"'
        f' darktable:history_end="{len(steps) if end is None else end}"',
        f"<darktable:history><rdf:Seq>{items}</rdf:Seq></darktable:history>",
    )


@pytest.mark.parametrize(
    ("name", "others", "expected"),
    [
        ("a.CR2", [], ["a.xmp", "a.CR2.xmp"]),
        ("a.CR2", ["a.JPG", "a.dng"], ["a.xmp", "a.CR2.xmp"]),
        ("a.CR2", ["a.XMP"], ["a.XMP", "a.CR2.xmp"]),
        ("a.CR2", ["a.CR2.xmp"], ["a.CR2.xmp"]),
        ("a.CR2", ["a.xmp", "a.CR2.xmp", "a.JPG.xmp"], ["a.xmp", "a.CR2.xmp"]),
        ("a.dng", ["a.CR2", "a.xmp"], ["a.dng.xmp"]),
        ("a.b.jpg", [], ["a.b.xmp", "a.b.jpg.xmp"]),
        ("a.jpg", ["a.NEF", "a.xmp"], ["a.jpg.xmp"]),
        ("a.jpg", ["a.png"], ["a.jpg.xmp"]),
    ],
)
def test_a_photo_takes_only_its_own_sidecars(tmp_path, name, others, expected):
    for other in (name, *others):
        (tmp_path / other).touch()
    paths = sidecar_paths(tmp_path / name)
    assert paths == [tmp_path / wanted for wanted in expected]


@pytest.mark.parametrize(
    ("angle", "corners"),
    [
        (-9.34444, (0.05499, 0.197966, 0.94501, 0.802034)),
        (-1.48964, (0.010429, 0.037543, 0.989571, 0.962457)),
    ],
)
def test_the_crop_matches_what_lightroom_writes(angle, corners):
    xmp = Xmp(merged(None, RAW, Correction(90, angle)))
    written = [float(xmp.get(f"crs:Crop{side}")) for side in ("Left", "Top", "Right", "Bottom")]
    assert written == pytest.approx(corners, abs=2e-4)
    assert (float(xmp.get("crs:CropAngle")), xmp.get("tiff:Orientation")) == (angle, "8")


@pytest.mark.parametrize(
    "existing",
    [None, b"", xmp_with(f'{CRS} crs:Exposure2012="+0.50"'), history(("crop", (0, 0, 1, 1)))],
)
def test_a_correction_replaces_our_earlier_one(existing):
    first = merged(existing, RAW, Correction(90, 3))
    assert merged(first, RAW, Correction(90, 3)) == first
    assert merged(merged(existing, RAW, Correction(180, -8)), RAW, Correction(90, 3)) == first
    level = Xmp(merged(first, RAW, Correction()))
    assert (level.get("crs:HasCrop"), level.get("tiff:Orientation")) == (None, "1")
    assert level.find("darktable:enabled")[-1].value == "0"


def test_all_else_is_kept():
    curve = "<crs:ToneCurve><rdf:Seq><rdf:li>0, 0</rdf:li></rdf:Seq></crs:ToneCurve>"
    result = merged(xmp_with(f'{CRS} crs:Exposure2012="+0.50"', curve), RAW, Correction(0, 2))
    assert b'crs:Exposure2012="+0.50"' in result and curve.encode() in result


def test_undone_steps_stay_undone():
    existing = history(("exposure", (0, 0, 1, 0)), ("crop", (0.2, 0, 1, 1)), end=1)
    xmp = Xmp(merged(existing, RAW, Correction(0, 2)))
    assert [n.value for n in xmp.find("darktable:operation")] == [
        "exposure",
        "ashift",
        "crop",
        "crop",
    ]
    assert [n.value for n in xmp.find("darktable:num")] == ["0", "1", "2", "3"]
    assert xmp.get("darktable:history_end") == "3"


@pytest.mark.parametrize(
    "existing",
    [
        xmp_with(CROP),
        xmp_with(f'{CRS} crs:PerspectiveUpright="3"'),
        merged(None, RAW, Correction(0, 2)).replace(b'CropTop="0.0', b'CropTop="0.2'),
        history(("crop", (0.1, 0, 1, 1))),
        history(("ashift", (1.5, 0, 0, 0))),
    ],
)
def test_the_users_crop_is_respected(existing):
    with pytest.raises(CannotTilt, match="crop of its own"):
        merged(existing, RAW, Correction(0, 4))


def test_a_crop_inside_the_file_is_respected():
    with pytest.raises(CannotTilt):
        check_no_embedded_crop(open_photo(saved(photo(), "JPEG", xmp=xmp_with(CROP))))


def test_a_turn_leaves_the_users_crop_where_it_is():
    xmp = Xmp(merged(xmp_with(CROP), RAW, Correction(90)))
    assert (xmp.get("crs:CropLeft"), xmp.get("tiff:Orientation")) == ("0.2", "8")
    with pytest.raises(Skip, match="displace"):
        merged(history(("crop", (0.1, 0, 1, 1))), RAW, Correction(90))


@pytest.mark.parametrize("editor", ["Lightroom", "darktable"])
def test_the_users_own_turn_is_respected(editor):
    xmp = Xmp(merged(None, RAW, Correction(90)) if editor == "darktable" else xmp_with())
    xmp.remove("straighten:Orientation")
    xmp.set("tiff:Orientation", 1 if editor == "darktable" else 8)
    with pytest.raises(Skip, match="turned another way"):
        merged(bytes(xmp), RAW, Correction(0, 3))
    assert Xmp(merged(bytes(xmp), RAW, Correction(90, 3))).get("crs:HasCrop") == "True"


def test_a_damaged_sidecar_is_not_overwritten():
    with pytest.raises(PhotoError):
        merged(xmp_with(CROP)[:-40], RAW, Correction(90))


needs_darktable = pytest.mark.skipif(not shutil.which("darktable-cli"), reason="no darktable")


@pytest.fixture(scope="module")
def render(tmp_path_factory):
    home = tmp_path_factory.mktemp("darktable")

    def run(path, sidecars="never"):
        output = home / "rendered.png"
        settings = ["--configdir", home, "--cachedir", home, "--disable-opencl"]
        settings += ["--conf", f"write_sidecar_files={sidecars}"]
        environment = os.environ | {"OMP_NUM_THREADS": "1"}
        command = ["darktable-cli", path, output, "--core", *settings]
        subprocess.run(command, check=True, capture_output=True, env=environment)
        with Image.open(output) as image:
            rendered = image.convert("RGB")
        output.unlink()
        return rendered

    return run


def check_rendering(render, path, correction, before):
    picture = open_photo(path.read_bytes())
    first = sidecar_paths(path)[0]
    imports = first.exists() and is_lightrooms(first.read_bytes())
    for sidecar in sidecar_paths(path):
        existing = sidecar.read_bytes() if sidecar.exists() else None
        sidecar.write_bytes(merged(existing, picture, correction, imports=imports))
    rendered, expected = render(path), shown_corrected(before, correction)
    scale = rendered.width / expected.width if correction.pitch else 1
    assert rendered.size == pytest.approx(np.multiply(expected.size, scale), abs=4)
    greys = [
        np.asarray(image.convert("L"))
        for image in (expected, rendered.resize(expected.size) if correction.pitch else rendered)
    ]
    likeness, motion = cv2.findTransformECC(*greys, np.eye(2, 3, dtype="f4"), cv2.MOTION_EUCLIDEAN)
    assert likeness > 0.98
    # On importing a RAW's NAME.xmp, darktable switches to another colour matrix.
    if not (picture.is_raw and path.with_suffix(".xmp").exists()):
        assert greys[1].mean() == pytest.approx(greys[0].mean(), abs=2)
    # darktable rounds its crop to whole pixels.
    assert abs(np.degrees(motion[1, 0])) < 0.1 and np.abs(motion[:, 2]).max() < 3


@needs_darktable
@pytest.mark.parametrize(
    ("orientation", "turn"), [(1, 90), (6, 0), (8, -90), (3, 180), (2, 90), (5, 0), (7, 90)]
)
def test_darktable_shows_a_new_photo_corrected(render, tmp_path, orientation, turn):
    path = tmp_path / "a.jpg"
    photo().resize((360, 240)).save(path, exif=exif_with(Orientation=orientation))
    check_rendering(render, path, Correction(turn, 8), shown(path.read_bytes()))


@needs_darktable
@pytest.mark.parametrize(
    ("orientation", "turn", "pitch"), [(1, 0, 12), (6, 0, 10), (8, 180, -9), (3, 0, 9), (5, 90, 11)]
)
def test_darktable_sets_the_verticals_upright(render, tmp_path, orientation, turn, pitch):
    path = tmp_path / "a.jpg"
    photo().resize((480, 320)).save(path, exif=exif_with(Orientation=orientation))
    check_rendering(render, path, Correction(turn, 4, pitch=pitch), shown(path.read_bytes()))


def test_a_camera_s_aspect_ratio_is_kept_and_comes_back():
    def crop(packet):
        return struct.unpack_from("<4f", state(Xmp(packet))["crop", "0"].params)

    tilted = merged(history(("crop", (0, 0.1, 1, 0.9))), RAW, Correction(0, 3))
    left, top, right, bottom = crop(tilted)
    plain = crop(merged(None, RAW, Correction(0, 3)))
    assert (left, right, bottom - top) == pytest.approx((*plain[::2], 0.8 * (plain[3] - plain[1])))
    assert merged(tilted, RAW, Correction(0, 3)) == tilted
    assert crop(merged(tilted, RAW, Correction())) == pytest.approx((0, 0.1, 1, 0.9))


def test_a_lightroom_crop_of_ours_that_darktable_imported_is_not_the_user_s():
    steps = state(Xmp(merged(None, RAW, Correction(0, 3))))
    found = [
        (name, struct.unpack_from("<4f", steps[name, "0"].params)) for name in ("ashift", "crop")
    ]
    assert Xmp(merged(history(*found), RAW, Correction(0, 3))).get("crs:HasCrop") == "True"


@needs_darktable
@pytest.mark.parametrize("state", ["new", "developed", "beside another RAW", "Lightroom's"])
def test_darktable_shows_a_raw_corrected(render, tmp_path, state):
    is_developed = state == "developed"
    if state == "beside another RAW":
        (tmp_path / "a.nef").touch()
    path = tmp_path / "a.dng"
    path.write_bytes(dng(6, photo().resize((720, 480))))
    before = render(path, sidecars="on import" if is_developed else "never")
    assert (tmp_path / "a.dng.xmp").exists() == is_developed
    if state == "Lightroom's":
        (tmp_path / "a.xmp").write_bytes(xmp_with(f'{CRS} crs:Version="17.0"'))
    check_rendering(render, path, Correction(180, -6), before)
