import random

import pytest

from straighten.errors import NotAnImage, PhotoError, Skip
from straighten.formats import open_photo
from straighten.formats.png.pixels import chunk
from straighten.geometry import Correction
from tests.formats.judging import exif_with, photo, saved, xmp_with

SMALL = photo().reduce(5)
TAGS = {
    "exif": exif_with(Orientation=6, UserComment=b"ASCII\0\0\0hi", SubjectLocation=(9, 9)),
    "xmp": xmp_with('xmlns:tiff="http://ns.adobe.com/tiff/1.0/" tiff:Orientation="6"'),
}
FILES = {
    "jpeg": saved(SMALL, "JPEG", optimize=True, **TAGS),
    "progressive": saved(SMALL, "JPEG", progressive=True),
    "mpo": saved(SMALL, "MPO", save_all=True, append_images=[SMALL], optimize=True),
    "png": saved(SMALL.quantize(9), "PNG", transparency=2, **TAGS),
    "webp": saved(SMALL, "WEBP", **TAGS),
    "lossless": saved(SMALL, "WEBP", lossless=True),
    "bmp": saved(SMALL.quantize(9), "BMP"),
    "bmp32": saved(SMALL.convert("RGBA"), "BMP"),
}


def with_true_checksums(png):
    position, result = 8, png[:8]
    while position + 12 <= len(png):
        end = position + 8 + int.from_bytes(png[position : position + 4])
        result += chunk(png[position + 4 : position + 8], png[position + 8 : end])
        position = end + 4
    return result


@pytest.mark.parametrize("data", [b"", b"BMW service history, 2019", b"<html></html>", bytes(99)])
def test_other_files_are_not_images(data):
    with pytest.raises(NotAnImage):
        open_photo(data)


def test_a_gif_is_skipped_by_name():
    with pytest.raises(Skip, match="GIF"):
        open_photo(saved(SMALL, "GIF"))


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"mpo"}))
def test_a_file_cut_short_is_an_error(name):
    for length in range(1, len(FILES[name]) - 40, 23):
        with pytest.raises(PhotoError):
            open_photo(FILES[name][:length]).preview(50)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes_give_a_valid_file_or_a_clean_refusal(name, capfd):
    chance, written = random.Random(name), 0
    for _ in range(80):
        data = bytearray(FILES[name])
        for _ in range(chance.randint(1, 3)):
            place = int(len(data) * chance.random() ** 2)
            data[place] = chance.choice([0, 1, 0xFF, chance.randrange(256)])
        data = with_true_checksums(bytes(data)) if name == "png" else bytes(data)
        correction = Correction(90, chance.choice([0, 7]), write_angle=True)
        try:
            damaged = open_photo(data)
            if max(damaged.size) > 500:
                continue
            width, height = damaged.preview(500).size
            result = damaged.corrected([correction])
        except PhotoError, Skip:
            continue
        size = open_photo(result).preview(500).size
        assert size == correction.warp((width, height), 1, upright=True).size
        written += 1
    assert written > 5
    assert capfd.readouterr() == ("", "")
