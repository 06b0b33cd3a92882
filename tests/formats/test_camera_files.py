"""ExifTool judges what a turn and a tilt do to the metadata of real cameras and phones."""

import base64
import re
from collections import defaultdict

import pytest

from straighten.errors import CannotTilt
from straighten.formats import open_photo
from tests.formats.judging import (
    corrected,
    distance_from_rotated,
    exiftool_tags,
    needs_exiftool,
    opened,
)
from tests.samples import SHARED, needs_shared

pytestmark = [needs_shared, needs_exiftool]

CAMERA = SHARED / "camera"
NAMES = sorted(p.name for p in CAMERA.glob("*") if p.suffix in (".jpg", ".mpo", ".png", ".webp"))
FOLLOW_A_TURN = r"Orientation|ThumbnailOffset|MPImage(\d|Start|Length)"
FOLLOW_THE_PIXELS = (
    rf"{FOLLOW_A_TURN}|(Exif)?Image(Width|Height)|SubjectArea|DirectoryItemLength|UserComment"
    r"|Thumbnail(Image|Length|TIFF)|StripByteCounts|RowsPerStrip"
)
# These describe lossy coding, which a turned WebP no longer has.
LOSSY_WEBP = {"RIFF:VP8Version", "RIFF:HorizontalScale", "RIFF:VerticalScale"}


def by_name(tags):
    values = defaultdict(list)
    for key, value in tags.items():
        group, *_, name = key.split(":")
        if group != "Composite":
            values[f"{group}:{name}"].append(str(value))
    return {key: sorted(found) for key, found in values.items()}


@pytest.fixture(scope="module")
def tags(tmp_path_factory):
    folder = tmp_path_factory.mktemp("camera")
    paths = {}
    for name in NAMES:
        data = (CAMERA / name).read_bytes()
        versions = {"old": data, "turn": corrected(data, 90)}
        if name != "xmp_depth_map.jpg" and "shortened" not in name:
            versions["tilt"] = corrected(data, tilt=5, write_angle=True)
        for version, content in versions.items():
            paths[version, name] = folder / f"{version}-{name}"
            paths[version, name].write_bytes(content)
    return dict(zip(paths, map(by_name, exiftool_tags(list(paths.values()))), strict=True))


@pytest.mark.parametrize("name", NAMES)
def test_only_tags_that_follow_the_pixels_change(tags, name):
    old = tags["old", name]
    for version in ("turn", "tilt"):
        new = tags.get((version, name), old)
        is_tag_only = version == "turn" and name.endswith((".jpg", ".mpo"))
        allowed = FOLLOW_A_TURN if is_tag_only else FOLLOW_THE_PIXELS
        changed = [key for key in old.keys() & new.keys() if old[key] != new[key]]
        assert old.keys() - new.keys() <= LOSSY_WEBP
        assert [key for key in changed if not re.fullmatch(allowed, key.split(":")[1])] == []
        assert new.get("ExifTool:Warning") == old.get("ExifTool:Warning")


def test_exiftool_reads_the_angle_back(tags):
    for (version, _), new in tags.items():
        if version == "tilt":
            assert new["ExifIFD:UserComment"][0].endswith("straighten angle=5.00")
            assert new["XMP-straighten:Angle"] == ["5.0"]


@pytest.mark.filterwarnings("ignore:Image appears to be a malformed MPO")  # One view, on its own.
@pytest.mark.parametrize(
    "name", ["ultraHDR.jpg", "apple_gainmap_new.jpg", "apple_gainmap_old.jpg", "sugarshack.mpo"]
)
def test_gain_maps_and_stereo_views_follow_a_tilt(tags, name):
    old, new = (
        opened(base64.b64decode(tags[version, name]["MPImage2:MPImage2"][0][len("base64:") :]))
        for version in ("old", "tilt")
    )
    assert new.mode == old.mode
    assert distance_from_rotated(new, old, 5) < distance_from_rotated(new, old, 4) * 0.6


def test_a_lens_blur_depth_map_stops_a_tilt():
    with pytest.raises(CannotTilt, match="depth map"):
        open_photo((CAMERA / "xmp_depth_map.jpg").read_bytes()).check_tilt()
