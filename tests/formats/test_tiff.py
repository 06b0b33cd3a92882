import gc
import io
import struct
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from straighten.correct.resampling import shown_corrected
from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats import open_photo
from straighten.formats.metadata.changes import is_dated
from straighten.formats.metadata.exif import EXIF_IFD, TagEditor
from straighten.geometry import Correction, Region, cropped_size
from tests.formats.damaging import check_valid_or_refused
from tests.formats.judging import (
    corrected,
    distance_from_rotated,
    opened,
    photo,
    saved,
    xmp_with,
)
from tests.samples import difference

RGB = np.asarray(photo())
GREY = np.asarray(photo().convert("L"))
DEEP = RGB.astype(np.uint16) * 256 + RGB[::-1]
KINDS = {
    "grey": (GREY, {}),
    "inverted grey": (255 - GREY, {"photometric": "miniswhite", "compression": "packbits"}),
    "48-bit": (DEEP, {"compression": "lzw", "predictor": True}),
    "48-bit big-endian": (DEEP, {"compression": "deflate", "predictor": True, "byteorder": ">"}),
    "16-bit PackBits": (
        GREY.astype(np.uint16) * 256 + GREY[::-1],
        {"compression": "packbits", "byteorder": ">"},
    ),
    "tiles": (RGB, {"tile": (32, 48), "compression": "zstd"}),
    "planes": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "planarconfig": "separate"}),
    "float": (RGB / np.float32(255), {"photometric": "rgb", "compression": 8, "predictor": True}),
    "BigTIFF": (RGB, {"bigtiff": True, "rowsperstrip": 7}),
    "alpha": (np.dstack([DEEP, np.full_like(DEEP[..., 0], 65535)]), {"extrasamples": [2]}),
}


def written(samples, **options):
    tifffile.imwrite(file := io.BytesIO(), samples, **options)
    return file.getvalue()


def layout(data):
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = file.pages[0]
        names = "dtype bitspersample compression predictor photometric planarconfig tile"
        names += " extrasamples fillorder"
        return [getattr(page, name) for name in names.split()], file.byteorder, file.is_bigtiff


@pytest.mark.parametrize("kind", KINDS)
def test_a_quarter_turn_moves_every_sample_exactly(kind):
    samples, options = KINDS[kind]
    result = corrected(data := written(samples, **options), 90)
    expected = np.rot90(samples, axes=(1, 2) if kind == "planes" else (0, 1))
    assert np.array_equal(tifffile.imread(io.BytesIO(result)), expected)
    assert np.array_equal(imagecodecs.tiff_decode(result), expected)
    assert layout(result) == layout(data)


@pytest.mark.parametrize("kind", KINDS)
def test_a_tilt_keeps_the_way_pixels_are_stored(kind):
    result = corrected(data := written(KINDS[kind][0], **KINDS[kind][1]), 90, 6)
    before, after = open_photo(data).preview(500), open_photo(result).preview(500)
    assert difference(before.convert("L"), photo().convert("L")) < 1
    assert after.size == cropped_size((120, 180), 6, "aspect")
    assert distance_from_rotated(after, before, 96) < 3
    assert layout(result) == layout(data)
    afresh = written(tifffile.imread(io.BytesIO(result)), **KINDS[kind][1])
    assert len(result) < 1.02 * len(afresh)


def test_a_tilt_uses_all_sixteen_bits():
    ramp = np.tile(np.arange(30000, 30180, dtype=np.uint16), (120, 1))
    result = tifffile.imread(io.BytesIO(corrected(written(ramp), 0, 3)))
    assert len(np.unique(result)) > 150 and 30000 <= result.min() < result.max() < 30180


@pytest.mark.parametrize(
    ("mode", "options"),
    [
        ("1", {"compression": "group4"}),
        ("1", {"compression": "group4", "tiffinfo": {262: 0, 266: 2}}),
        ("1", {"compression": "group3"}),
        ("1", {"compression": "group3", "tiffinfo": {292: 5}}),
        ("1", {"compression": "tiff_ccitt"}),
        ("1", {"compression": "packbits"}),
        ("P", {"compression": "tiff_lzw"}),
        ("LA", {}),
        ("RGBA", {"compression": "tiff_adobe_deflate"}),
        ("CMYK", {"compression": "tiff_lzw"}),
        ("LAB", {}),
        ("L", {"compression": "jpeg"}),
        ("RGB", {"compression": "jpeg"}),
        ("YCbCr", {"compression": "jpeg"}),
        ("CMYK", {"compression": "jpeg"}),
    ],
)
def test_pillow_reads_each_mode_back(mode, options):
    image = photo().convert(mode, dither=Image.Dither.NONE, palette=Image.Palette.ADAPTIVE)
    data = saved(image, "TIFF", **options)
    before = opened(data).convert("RGB")
    assert difference(open_photo(data).preview(500), before) < 1
    assert difference(opened(corrected(data, 90)), before.rotate(90, expand=True)) == 0
    result = corrected(data, 90, -5)
    assert layout(result) == layout(data)
    if mode == "1":
        grey = shown_corrected(before, Correction(90, -5))
        assert difference(opened(result), grey.convert("1", dither=Image.Dither.NONE)) < 0.5
    else:
        assert distance_from_rotated(opened(result), before, 85) < 4


def test_subsampled_jpeg_tiles_take_a_tilt():
    data = written(RGB, compression="jpeg", tile=(64, 64))
    result = corrected(data, 0, 5)
    assert layout(result) == layout(data)
    assert distance_from_rotated(opened(result), photo(), 5) < 3


def test_four_bit_grey_stays_four_bit():
    tags = TagEditor(written(GREY[:, ::2] & 0xF0 | GREY[:, 1::2] >> 4, metadata=None))
    tags.set_numbers((0,), 256, [180])
    tags.set_numbers((0,), 258, [4])
    result = opened(corrected(bytes(tags.data), 90))
    assert result.tag_v2[258] == (4,)
    assert np.array_equal(result, np.rot90(GREY >> 4) * 17)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "jpeg"])
def test_the_correction_adds_to_the_stored_orientation(orientation, compression):
    data = saved(photo(), "TIFF", tiffinfo={274: orientation}, compression=compression)
    before = opened(data).convert("RGB")
    assert difference(open_photo(data).preview(500), before) < 1
    assert difference(opened(corrected(data, -90)), before.rotate(-90, expand=True)) == 0
    assert distance_from_rotated(opened(corrected(data, -90, 4)), before, -86) < 4
    baked = corrected(data, bake=True)
    assert open_photo(baked).orientation == 1
    assert difference(opened(baked), before) < 4


@pytest.mark.parametrize(
    ("mode", "corner"), [("1", "white"), ("RGB", "black"), ("CMYK", "black"), ("RGBA", "#0000")]
)
def test_new_corners(mode, corner):
    result = opened(corrected(saved(photo().convert(mode), "TIFF"), 0, 10, "none"))
    assert result.convert("RGBA").getpixel((0, 0)) == Image.new("RGBA", (1, 1), corner).getpixel(
        (0, 0)
    )


def test_each_page_has_its_own_correction():
    pages = [photo(), photo().convert("L"), photo().convert("1")]
    data = saved(pages[0], "TIFF", save_all=True, append_images=pages[1:], compression="tiff_lzw")
    scan = open_photo(data)
    result = opened(scan.corrected([Correction(0, 5), Correction(), Correction(180)]))
    assert scan.pages == result.n_frames == 3
    assert distance_from_rotated(result, pages[0], 5) < 3
    for number, expected in ((1, pages[1]), (2, pages[2].rotate(180))):
        result.seek(number)
        assert (result.mode, result.tobytes()) == (expected.mode, expected.tobytes())


def test_reduced_copies_follow_their_page():
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        writer.write(RGB, subifds=1, metadata=None)
        writer.write(RGB[::2, ::2], subfiletype=1, metadata=None)
        writer.write(RGB[::4, ::4], subfiletype=1, metadata=None)
    with tifffile.TiffFile(io.BytesIO(corrected(file.getvalue(), 90))) as result:
        assert np.array_equal(result.pages[0].pages[0].asarray(), np.rot90(RGB[::2, ::2]))
        assert np.array_equal(result.pages[1].asarray(), np.rot90(RGB[::4, ::4]))


def test_pages_that_are_all_marked_as_reduced_are_still_pages():
    assert open_photo(written(np.stack([RGB, RGB]), subfiletype=1)).pages == 2


def test_a_print_cut_from_a_scan_holds_nothing_of_the_rest():
    result = corrected(written(RGB), region=Region(0.25, 0.5, 1 / 3, 1 / 3))
    assert np.array_equal(opened(result), RGB[30:90, 15:75])
    assert len(result) < 60 * 60 * 3 + 500


def test_the_tall_pixels_of_a_fax_are_not_sheared():
    page = Image.new("1", (400, 200), 1)
    page.paste(0, (198, 0, 202, 200))
    data = saved(page, "TIFF", compression="group4", dpi=(200, 100))
    assert open_photo(data).preview(400).size == (400, 400)
    rows, columns = np.nonzero(~np.asarray(opened(corrected(data, 0, 10))))
    assert np.degrees(np.arctan(np.polyfit(2 * rows, columns, 1)[0])) == pytest.approx(10, abs=0.2)


def tagged(**options):
    tags = TagEditor(written(RGB, resolution=(300, 600), iccprofile=b"profile", **options))
    tags.set_raw((0,), 700, xmp_with('xmlns:t="http://ns.adobe.com/tiff/1.0/" t:ImageWidth="180"'))
    tags.set_raw((0,), 33723, b"\x1c\x02\x78\0\7Old Cat")
    tags.set_raw((0, EXIF_IFD), 0x9003, b"2020:01:02 03:04:05\0", 2)
    tags.set_raw((0, EXIF_IFD), 0x927C, b"a maker's note")
    tags.set_numbers((0, 0x8825), 0, [2, 3, 0, 0], 1)
    return bytes(tags.data)


@pytest.mark.parametrize("bigtiff", [False, True])
def test_metadata_is_kept_and_brought_up_to_date(bigtiff):
    data = tagged(bigtiff=bigtiff)
    result = corrected(data, 90, 2, write_angle=True)
    with tifffile.TiffFile(io.BytesIO(result)) as file:
        tags = {tag.code: tag.value for tag in file.pages[0].tags}
    assert (tags[282], tags[283], tags[34675]) == ((600, 1), (300, 1), b"profile")
    assert b't:ImageWidth="%d"' % tags[256] in tags[700] and b"92.00" in tags[700]
    assert tags[33723].endswith(b"Cat") and tags[34853]["GPSVersionID"] == b"\2\3\0\0"
    assert "92.00" in str(tags[34665]["UserComment"])
    assert is_dated(open_photo(result).exif, open_photo(result).xmp)
    assert result.index(b"a maker's note") == data.index(b"a maker's note")


def test_photoshop_layers_allow_a_turn_but_no_tilt():
    data = written(RGB, extratags=[(37724, 7, 6, b"layers", True)])
    with pytest.raises(CannotTilt, match="layers"):
        open_photo(data).check_tilt()
    assert difference(opened(corrected(data, 90)), photo().rotate(90, expand=True)) == 0


def test_a_map_is_left_alone():
    with pytest.raises(Skip, match="map"):
        open_photo(written(RGB, extratags=[(33550, 12, 3, (1, 1, 0), True)]))


def test_a_huge_page_is_refused_from_its_header():
    data = written(GREY).replace(struct.pack("<II", 1, 180), struct.pack("<II", 1, 10**7))
    with pytest.raises(PhotoError, match="limit"):
        open_photo(data)


def test_a_truncated_file_is_an_error():
    with pytest.raises(PhotoError):
        corrected(written(RGB)[:-5000], 90)


SEEDS = [written(DEEP[:20, :20], compression="lzw", predictor=True, tile=(16, 16))]
SEEDS.append(saved(photo().resize((16, 8)).convert("P"), "TIFF", tiffinfo={274: 6}))


@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(4, 250), st.integers(0, 255)), max_size=4),
    st.sampled_from([0, 3]),
)
def test_any_bytes_give_a_valid_file_or_a_clean_refusal(seed, edits, tilt):
    check_valid_or_refused(seed, edits, tilt)


def test_a_files_bytes_are_let_go_without_the_garbage_collector():
    tifffile.imwrite(file := io.BytesIO(), np.zeros((80, 90, 3), np.uint16), metadata=None)
    data = bytes(file.getbuffer())
    before = sys.getrefcount(data)
    gc.disable()
    try:
        open_photo(data).preview(50)
        assert sys.getrefcount(data) == before
    finally:
        gc.enable()
