"""Prints are found on a bed or a page by their edges, and ordinary photos are never cut."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from models.evaluation.flatbed import BEDS, BORDERS, PAGES, Laid, scanned
from models.evaluation.scans import Outcome, outcomes_of, scan_of
from models.photos import load
from straighten.correct.resampling import shown_corrected
from straighten.estimators.prints import Scan, find_scan, has_border
from straighten.geometry import Correction, rotation
from tests.samples import SHARED, difference, needs_shared, sample

BED = (900, 1000)
PERFECT = Outcome(True, True, True, True, True, True)


def cut_out(image, found):
    return shown_corrected(image, Correction(tilt=found.tilt, region=found.region))


def pasted(photo, size, colour, corner):
    canvas = Image.new("RGB", size, colour)
    canvas.paste(photo, corner)
    return canvas


@pytest.mark.parametrize("bed", BEDS)
@pytest.mark.parametrize(("border", "tilt"), list(zip(BORDERS, (2.3, -41.0, -0.7), strict=True)))
def test_a_print_comes_out_level_and_whole_without_the_bed(bed, border, tilt):
    laid = Laid(sample("coffee"), (430, 470), (630, 440), tilt, border)
    assert outcomes_of(scanned([laid], BED, BEDS[bed]), [laid]) == [PERFECT]


def test_the_pixels_cut_out_are_the_photo():
    photo = sample("chelsea")
    image = scanned([Laid(photo, (500, 400), photo.size, -17.0)], BED, BEDS["grey"])
    result = cut_out(image, scan_of(image).prints[0])
    assert result.size == pytest.approx(photo.size, abs=1)
    assert difference(result.resize(photo.size), photo) < 5


def test_a_border_as_white_as_the_bed_is_kept():
    laid = Laid(sample("coffee"), (430, 470), (630, 440), 3.0, "white", BEDS["white"])
    assert outcomes_of(scanned([laid], BED, BEDS["white"], shadow=0.15), [laid]) == [PERFECT]


@pytest.mark.parametrize("bed", BEDS)
def test_a_print_pushed_into_the_corner_is_found(bed):
    laid = Laid(sample("coffee"), (300, 200), (600, 400), 0.0)
    assert outcomes_of(scanned([laid], BED, BEDS[bed]), [laid]) == [PERFECT]


@pytest.mark.parametrize(("fill", "angle"), [("black", 1.5), ("white", -7), ("black", 36)])
def test_a_photo_rotated_in_an_editor_comes_back_whole(fill, angle):
    photo = sample("chelsea")
    image = photo.rotate(angle, Image.Resampling.BICUBIC, expand=True, fillcolor=fill)
    (found,) = scan_of(image).prints
    assert found.tilt == pytest.approx(-angle, abs=0.1)
    assert cut_out(image, found).size == pytest.approx(photo.size, abs=2)


@pytest.mark.parametrize("angle", [2, 9, 30])
def test_a_rotated_photo_that_its_frame_cuts_off_is_no_print(angle):
    assert scan_of(sample("chelsea").rotate(angle, Image.Resampling.BICUBIC)) is None


def framed_picture_on_a_wall(colour):
    framed = ImageOps.expand(sample("chelsea"), 14, "#402810").convert("RGBA")
    framed = framed.rotate(3, Image.Resampling.BICUBIC, expand=True)
    light = np.linspace(0.75, 1, 800)[:, None] * np.ones((600, 1, 1)) * colour
    wall = Image.fromarray(light.astype(np.uint8))
    wall.paste(framed, (120, 90), framed)
    return wall


def window_seen_from_one_side():
    room = Image.new("L", (600, 400))
    ImageDraw.Draw(room).polygon([(120, 60), (480, 90), (480, 320), (120, 350)], 255)
    return Image.composite(sample("coffee"), Image.new("RGB", room.size, "#0c0c0c"), room)


def product_on_white():
    shape = Image.new("L", (600, 400))
    ImageDraw.Draw(shape).ellipse((130, 40, 450, 370), 255)
    return Image.composite(sample("coffee"), Image.new("RGB", shape.size, "white"), shape)


def collage():
    canvas = pasted(sample("chelsea"), (980, 400), "white", (20, 50))
    canvas.paste(sample("chelsea"), (500, 50))
    return canvas


ORDINARY = {
    "wall": lambda: framed_picture_on_a_wall((235, 235, 235)),
    "painted wall": lambda: framed_picture_on_a_wall((200, 220, 180)),
    "window": window_seen_from_one_side,
    "product": product_on_white,
    "box on white": lambda: pasted(sample("chelsea"), (801, 800), "white", (175, 250)),
    "letterbox": lambda: pasted(sample("coffee"), (600, 600), "black", (0, 100)),
    "border": lambda: ImageOps.expand(sample("coffee"), 30, "white"),
    "instant print": lambda: ImageOps.expand(sample("astronaut"), (30, 30, 30, 130), "white"),
    "screenshot": lambda: pasted(sample("chelsea"), (800, 600), "#f0f0f0", (250, 70)),
    "collage": collage,
    "thread": lambda: sample("coffee").resize((800, 3)),
    **{name: lambda name=name: sample(name) for name in ("camera", "rocket", "brick")},
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_photo_is_no_scan_and_is_not_decoded_again(name):
    preview = ORDINARY[name]()
    preview.thumbnail((800, 800))
    assert find_scan(preview, lambda: pytest.fail("decoded again")) is None


def test_a_print_is_not_cut_out_if_that_would_lose_something_beside_it():
    image = scanned([Laid(sample("coffee"), (430, 300), (600, 400), 3.0)], BED, BEDS["white"])
    ImageDraw.Draw(image).ellipse((300, 700, 480, 900), "brown")
    assert scan_of(image) is None


@pytest.mark.parametrize("bed", BEDS)
def test_a_blank_bed_and_the_back_of_a_print_hold_no_prints(bed):
    back = Image.new("RGB", (600, 400), (244, 240, 230))
    ImageDraw.Draw(back).text((200, 180), "Summer 1974", "navy", font_size=24)
    for prints in ([], [Laid(back, (430, 470), back.size, 4.0)]):
        assert scan_of(scanned(prints, BED, BEDS[bed])) == Scan(())


@pytest.mark.parametrize("page", PAGES)
def test_a_patterned_page_under_glare_gives_its_prints_in_reading_order(page):
    places = [(230, 270, 3.0), (670, 230, -5.0), (240, 720, -1.0), (660, 760, 8.0)]
    prints = [Laid(sample("chelsea"), (x, y), (360, 260), tilt, "white") for x, y, tilt in places]
    image = scanned(prints, BED, PAGES[page], pattern=True, glare=True)
    assert outcomes_of(image, prints) == [PERFECT] * 4
    assert len(scan_of(image).prints) == 4


@pytest.mark.parametrize("step", [(0, 331), (90, 331)])
def test_prints_that_touch_are_parted(step):
    centres = (400, 300) + np.array([(0, 0), step]) @ rotation(2)
    photos = sample("coffee"), sample("chelsea")
    prints = [Laid(p, tuple(at), (490, 330), 2.0) for p, at in zip(photos, centres, strict=True)]
    assert outcomes_of(scanned(prints, BED, PAGES["cream"]), prints) == [PERFECT] * 2


def test_prints_that_overlap_much_stay_together():
    prints = [
        Laid(sample("coffee"), (360, 380), (500, 340), 2.0),
        Laid(sample("chelsea"), (520, 540), (500, 340), 2.0),
    ]
    image = scanned(prints, BED, BEDS["white"])
    (group,) = scan_of(image, expected=True).prints
    assert group.overlapping
    assert cut_out(image, group).size == pytest.approx((666, 494), abs=16)


@pytest.mark.parametrize(("colour", "width"), [("white", 25), ("black", 8), ("#e8dcc0", 50)])
def test_a_border_that_follows_the_frame_is_noticed(colour, width):
    assert has_border(ImageOps.expand(sample("coffee"), width, colour))


@pytest.mark.parametrize("name", ["camera", "rocket", "brick", "letterbox", "product", "thread"])
def test_a_photo_without_a_border_has_none(name):
    assert not has_border(ORDINARY[name]())


@needs_shared
@pytest.mark.parametrize(
    ("name", "overlapping"),
    [
        ("bjoerm_0_only_back", []),
        ("bjoerm_0_white_background", []),
        ("bjoerm_1a_three_images_overlap", [False] * 3),
        ("bjoerm_1b_five_images_overlap", [True]),
        ("bjoerm_2a", [False] * 2),
        ("bjoerm_2c_diag", [False] * 2),
        ("bjoerm_3a", [False] * 3),
        ("bjoerm_4a", [False] * 4),
        ("danvk_715892f", [False] * 3),
        ("z80z80z80_example1", [False]),
        ("z80z80z80_example2", [False]),
    ],
)
def test_real_scans_give_their_prints_once(name, overlapping):
    image = load(SHARED / "scans" / f"{name}.jpg", 1200)
    for expected in (False, True):
        prints = scan_of(image, expected=expected).prints
        assert [found.overlapping for found in prints] == overlapping
    assert all(scan_of(cut_out(image, found)) is None for found in prints if not found.overlapping)


@needs_shared
def test_a_real_print_cropped_to_its_deckled_edge_is_left_as_it_is():
    preview = load(SHARED / "scans" / "murniox_example_01.jpg", 800)
    assert scan_of(preview) is None
    assert has_border(preview)
