import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageCms

from straighten.errors import PhotoError
from straighten.formats import open_photo
from straighten.formats.boxes import box
from tests.formats.judging import (
    corrected,
    distance_from_rotated,
    exif_with,
    photo,
    saved,
    xmp_with,
)

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RGB = np.asarray(photo())
KINDS = {
    "lossy": (RGB, {"distance": 1}),
    "lossless": (RGB, {}),
    "grey": (RGB[..., 0], {"gamma": 0.45}),
    "alpha": (np.dstack([RGB, np.full(RGB.shape[:2], 200, np.uint8)]), {}),
    "10-bit HDR": (
        RGB.astype(np.uint16) * 4,
        {"bitspersample": 10, "distance": 0.3, "primaries": 9, "transfer": 16},
    ),
    "16-bit with a profile": (RGB.astype(np.uint16) * 257, {"iccprofile": PROFILE}),
    "float": (RGB.astype(np.float32) / 255, {}),
}
KEPT = ("dtype", "bitspersample", "xyb", "primaries", "transfer", "extrachannels", "iccprofile")


def jxl(kind, **options):
    return bytes(imagecodecs.jpegxl_encode(KINDS[kind][0], effort=1, **KINDS[kind][1], **options))


@pytest.mark.parametrize("kind", KINDS)
def test_a_quarter_turn_changes_no_pixel(kind):
    data = jxl(kind)
    once = corrected(data, 90)
    for turned, orientation in ((once, 8), (corrected(once, 180), 6)):
        assert imagecodecs.jpegxl_info(turned, keeporientation=True)["orientation"] == orientation
        assert np.array_equal(
            imagecodecs.jpegxl_decode(turned, keeporientation=True), imagecodecs.jpegxl_decode(data)
        )


@pytest.mark.parametrize("kind", KINDS)
def test_a_tilt_keeps_depth_and_colours(kind):
    data = jxl(kind)
    tilted = corrected(corrected(data, 90), 0, 5)
    old, new = map(imagecodecs.jpegxl_info, (data, tilted))
    assert [new[name] for name in KEPT] == [old[name] for name in KEPT]
    assert (
        distance_from_rotated(open_photo(tilted).preview(999), open_photo(data).preview(999), 95)
        < 5
    )


def test_metadata_is_kept_even_if_it_was_compressed():
    exif, xmp = bytes(4) + exif_with(Artist="kept")[6:], xmp_with('xmlns:n="urn:n" n:n="kept"')
    data = (
        jxl("lossy", usecontainer=True)
        + box(b"Exif", exif)
        + box(b"brob", b"xml ", imagecodecs.brotli_encode(xmp))
    )
    result = open_photo(corrected(data, 90, 3, write_angle=True))
    assert b"kept" in result.exif and b"angle=93" in result.exif and b"kept" in result.xmp


def test_a_recompressed_jpeg_is_turned_and_tilted():
    data = bytes(imagecodecs.jpegxl_encode_jpeg(saved(photo(), "JPEG", quality=95)))
    assert (
        distance_from_rotated(
            Image.fromarray(imagecodecs.jpegxl_decode(corrected(data, 90, 4))), photo(), 94
        )
        < 4
    )
    assert imagecodecs.jpegxl_decode(corrected(data, 90)).shape == (180, 120, 3)


@pytest.mark.parametrize("container", [False, True])
def test_a_truncated_file_is_an_error(container):
    with pytest.raises(PhotoError):
        open_photo(jxl("lossless", usecontainer=container)[:9000]).check_whole()
