import io
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from straighten.formats.metadata.changes import Change, is_dated, orientation_in, updated_exif
from straighten.formats.metadata.exif import EXIF_IFD, ORIENTATION, BadTags, TagEditor
from straighten.geometry import Correction
from tests.formats.judging import exif_with, exifread_tags, photo

USER_COMMENT = 0x9286


def noted(comment, angle=2.5):
    block = exif_with(UserComment=comment)[6:]
    change = Change(Correction(tilt=angle, write_angle=True), 1)
    return TagEditor(updated_exif(block, change)).raw((0, EXIF_IFD), USER_COMMENT)


def test_an_existing_orientation_is_overwritten_where_it_stands():
    block = exif_with(Orientation=1, Make="Acme")[6:]
    result = updated_exif(block, Change(Correction(-90), 6))
    assert sum(a != b for a, b in zip(block, result, strict=True)) == 1
    assert exifread_tags(result)["Image Orientation"].values == [6]


def test_adding_a_tag_moves_no_byte():
    block = exif_with(Make="Acme", MakerNote=b"private offsets")[6:]
    result = updated_exif(block, Change(Correction(90), 8))
    assert result[8 : len(block)] == block[8:]
    assert exifread_tags(result)["Image Orientation"].values == [8]
    assert str(exifread_tags(result)["Image Make"]) == "Acme"


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("big", [False, True])
def test_any_page_of_a_whole_tiff_takes_a_tag(order, big):
    pages = np.arange(3 * 8 * 9, dtype=np.uint8).reshape(3, 8, 9)
    file = io.BytesIO()
    tifffile.imwrite(file, pages, byteorder=order, bigtiff=big, photometric="minisblack")
    tags = TagEditor(file.getvalue())
    tags.set_numbers((1,), ORIENTATION, [3])
    tags.set_numbers((2,), ORIENTATION, [6])
    with tifffile.TiffFile(io.BytesIO(tags.data)) as tiff:
        assert [page.tags.valueof(ORIENTATION) for page in tiff.pages] == [None, 3, 6]
        assert np.array_equal([page.asarray() for page in tiff.pages], pages)


def test_zero_filled_entries_stay_last():
    block = b"II*\0\x08\0\0\0\2\0" + struct.pack("<HHI4s", 0x10F, 2, 4, b"abc") + bytes(16)
    result = updated_exif(block, Change(Correction(90), 8))
    (start,) = struct.unpack_from("<I", result, 4)
    assert struct.unpack_from("<H10xH10xH", result, start + 2) == (0x10F, ORIENTATION, 0)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (bytes(40), b"ASCII\0\0\0straighten angle=2.50"),
        (b"ASCII\0\0\0Gran   \0", b"ASCII\0\0\0Gran; straighten angle=2.50"),
        (b"no charset at all", b"ASCII\0\0\0no charset at all; straighten angle=2.50"),
        *[
            (b"UNICODE\0" + "Zoë".encode(c), b"UNICODE\0" + "Zoë; straighten angle=2.50".encode(c))
            for c in ("utf-16-le", "utf-16-be")
        ],
    ],
)
def test_the_angle_is_appended_to_the_comment_in_its_own_encoding(old, new):
    assert noted(old) == new


def test_a_second_run_on_a_level_photo_adds_no_note():
    assert noted(noted(b"", 2.5), 0) == noted(b"", 2.5)


@pytest.mark.parametrize(("stated", "area"), [(1, (40, 30, 20, 10)), (10, (400, 300, 200, 100))])
def test_the_subject_follows_the_pixels_even_if_an_editor_shrank_them(stated, area):
    sizes = {"ExifImageWidth": 180 * stated, "ExifImageHeight": 120 * stated}
    block = exif_with(SubjectLocation=area, **sizes)[6:]  # Pillow's name for SubjectArea.
    warp = Correction(90).warp((180, 120), 1, upright=True)
    exif = Image.Exif()
    exif.load(updated_exif(block, Change(Correction(90), 1, warp, photo())))
    assert exif.get_ifd(EXIF_IFD) == {0xA002: 120, 0xA003: 180, 0xA214: (30, 140, 10, 20)}


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"DateTimeOriginal": "1999:12:31 23:59:59"}, True),
        ({"DateTimeOriginal": "0000:00:00 00:00:00"}, False),
        ({"DateTime": "2020:01:01 00:00:00"}, False),
    ],
)
def test_only_a_real_capture_date_counts(tags, expected):
    assert is_dated(exif_with(**tags)[6:]) is expected


@given(st.binary(max_size=80))
def test_any_directory_takes_an_orientation_or_is_refused(body):
    try:
        result = updated_exif(b"II*\0\x08\0\0\0" + body, Change(Correction(90), 8))
    except BadTags:
        assert len(body) < 2
    else:
        assert orientation_in(result) == 8
