import struct
import subprocess
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from straighten.errors import PhotoError, Skip
from straighten.formats import open_photo
from straighten.formats.png.pixels import SIGNATURE, Header, chunk, encoded
from tests.formats.judging import (
    corrected,
    distance_from_rotated,
    exif_with,
    exifread_tags,
    opened,
    photo,
    saved,
    shown,
)
from tests.samples import difference


def layout(data):
    """Depth, colour type and interlacing."""
    return data[24:29]


def built(samples, depth, colour, interlace=0):
    header = Header(samples.shape[1], samples.shape[0], depth, colour, interlace)
    pixels = chunk(b"IDAT", encoded(header, samples))
    return SIGNATURE + header.chunk() + pixels + chunk(b"IEND", b"")


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGB", "RGBA"])
def test_each_mode_turns_exactly_and_tilts_as_itself(mode):
    image = (
        photo().quantize(200) if mode == "P" else photo().convert(mode, dither=Image.Dither.NONE)
    )
    data = saved(image, "PNG")
    turned, tilted = corrected(data, 90), corrected(data, tilt=6)
    assert opened(turned).tobytes() == image.rotate(90, expand=True).tobytes()
    assert layout(turned) == layout(tilted) == layout(data)
    assert opened(tilted).getpalette() == opened(data).getpalette()
    assert distance_from_rotated(opened(tilted), image, 6) < (12 if mode == "1" else 3)
    assert difference(open_photo(data).preview(500), image) == 0


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_16_bits_stay_16(channels):
    ramp = np.add.outer(np.arange(40) * 3, np.arange(60) * 7).astype(np.uint16) + 40000
    samples = np.dstack([ramp] * channels).squeeze()
    data = imagecodecs.png_encode(samples)
    assert np.array_equal(imagecodecs.png_decode(corrected(data, 90)), np.rot90(samples))
    tilted = np.atleast_3d(imagecodecs.png_decode(corrected(data, tilt=10))).astype(int)
    # Along a row the ramp now climbs by 7 cos 10° + 3 sin 10°, far below one 8-bit level.
    assert np.allclose(np.diff(tilted[15, 5:-5], axis=0), 7.41, atol=1.5)
    assert 150 < open_photo(data).preview(50).getpixel((9, 9))[0] < 200


def test_an_interlaced_16_bit_file_is_read_without_a_word():
    data = built(np.full((9, 9, 3), 40000, np.uint16), 16, 2, interlace=1)
    script = (
        "import sys; from straighten.formats import open_photo;"
        "print(open_photo(sys.stdin.buffer.read()).preview(9).getpixel((4, 4))[0])"
    )
    run = subprocess.run(
        [sys.executable, "-c", script], input=data, capture_output=True, check=True
    )
    assert (run.stdout.strip(), run.stderr) == (b"156", b"")


@pytest.mark.parametrize("interlace", [0, 1])
@pytest.mark.parametrize("depth", [1, 2, 4, 8])
def test_low_depths_and_interlacing_stay(depth, interlace):
    grey = np.asarray(photo().convert("L").crop((0, 0, 101, 67))) >> 8 - depth
    data = built(grey[..., None], depth, 0, interlace)
    expected = Image.fromarray(grey * (255 // (2**depth - 1)))
    assert difference(opened(corrected(data, -90)), expected.rotate(-90, expand=True)) == 0
    tilted = corrected(data, tilt=3)
    assert layout(tilted) == layout(data)
    assert distance_from_rotated(opened(tilted), expected, 3) < 12


@pytest.mark.parametrize("mode", ["RGBA", "P", "RGB"])
def test_transparency_follows_and_its_hidden_colour_does_not_bleed(mode):
    image = Image.new("P", (60, 60), 0)
    image.putpalette([0, 255, 0, 200, 0, 0, 100, 128, 0])
    image.paste(1, (15, 15, 45, 45))
    image.info["transparency"] = 0
    data = saved(image.convert(mode), "PNG")
    result = np.asarray(opened(corrected(data, tilt=30, crop="none")).convert("RGBA"))
    visible = result[result[..., 3] > 127]
    assert len(visible) == pytest.approx(900, abs=20)
    assert visible[:, 1].max() == 0


def test_chunks_stay_and_the_resolutions_swap():
    info = PngImagePlugin.PngInfo()
    info.add_text("Title", "Gran", zip=True)
    info.add(b"prVt", b"private")
    data = saved(photo(), "PNG", pnginfo=info, dpi=(254, 508), icc_profile=b"profile") + b"tail"
    result = corrected(data, 90, 2)
    assert opened(result).info == {**opened(data).info, "dpi": (508, 254)}
    assert chunk(b"prVt", b"private") in result
    assert result.endswith(b"tail")


@pytest.mark.parametrize("as_text", [False, True])
def test_an_orientation_is_honoured_and_then_reset(as_text):
    exif, info = exif_with(Orientation=5), PngImagePlugin.PngInfo()
    info.add_text("Raw profile type exif", f"\nexif\n{len(exif):8}\n{exif.hex()}\n", zip=True)
    data = saved(photo(), "PNG", **({"pnginfo": info} if as_text else {"exif": exif}))
    result = corrected(data, 90)
    assert difference(opened(result), shown(data).rotate(90, expand=True)) == 0
    assert opened(result).getexif()[0x0112] == 1


def test_writing_only_the_angle_leaves_the_pixel_data():
    data = saved(photo(), "PNG")
    result = corrected(data, write_angle=True)
    assert result.endswith(data[33:])
    assert str(exifread_tags(result)["EXIF UserComment"]) == "straighten angle=0.00"
    assert b'Angle="0.00"' in opened(result).info["xmp"]


def test_an_animation_is_skipped():
    with pytest.raises(Skip, match="animation"):
        open_photo(saved(photo(), "PNG", save_all=True, append_images=[photo().rotate(9)]))


def test_a_huge_header_is_refused_before_decoding():
    header = chunk(b"IHDR", struct.pack(">IIBBxxx", 50000, 50000, 8, 0))
    with pytest.raises(PhotoError, match="limit"):
        open_photo(SIGNATURE + header + chunk(b"IDAT", zlib.compress(b"")))
