"""Letters, PDFs, film, stereo cards and prints shot with a phone, through the command."""

import json
from pathlib import Path

import numpy as np
import pikepdf
import pytest
from PIL import Image, ImageDraw, ImageOps

from models.evaluation.flatbed import BEDS, Laid, scanned
from models.evaluation.shoebox import GROUNDS, film_strip, photographed, typed_page
from tests.formats.judging import exif_with
from tests.pipeline.test_scans_and_sidecars import assert_shows, laid, page
from tests.running import contents, crooked, records, run, shown
from tests.samples import difference, sample

pytestmark = pytest.mark.usefixtures("here")
PHONE = exif_with(Make="Maker", FocalLength=4.2, FocalLengthIn35mmFilm=27)


def ink(image):
    return (np.asarray(image.convert("L")) < 140).sum()


@pytest.mark.parametrize("needs", [3, 86, -177, -92.5])
def test_a_typed_page_comes_upright_and_square_with_all_its_ink(needs):
    typed_page(needs, None, np.random.default_rng(3)).save("a.png")
    (record,) = records("a.png")
    assert (record["applied"], record["evidence"]) == (pytest.approx(needs, abs=0.2), ["text"])
    assert ink(shown(record["output"])) == pytest.approx(ink(shown("a.png")), rel=0.05)


def test_handwriting_is_squared_and_not_turned():
    rng, sheet = np.random.default_rng(0), Image.new("RGB", (900, 1200), "ivory")
    for top, left in np.ndindex(20, 7):
        t = np.linspace(0, 1, 200)
        x, y = (
            30 + 120 * left + 95 * t + 5 * np.sin(45 * t),
            40 + 58 * top + rng.uniform(5, 9) * np.cos(45 * t),
        )
        ImageDraw.Draw(sheet).line(np.column_stack([x, y]).ravel().tolist(), "navy", 2)
    sheet.rotate(2, Image.BICUBIC, fillcolor="ivory").rotate(90, expand=True).save("a.png")
    (record,) = records("a.png")
    assert (record["applied"], record["code"]) == (pytest.approx(-2, abs=0.2), "top_unknown")
    result = shown(record["output"])
    assert (
        ink(ImageOps.crop(result, 3)) == ink(result) == pytest.approx(ink(shown("a.png")), rel=0.08)
    )


def test_a_pdf_is_named_by_a_scan_straightened_when_named_and_undone(here):
    letter = typed_page(-177, None, np.random.default_rng(3))
    crooked("rocket", 90).save("a.pdf", save_all=True, append_images=[letter], quality=90)
    before = contents(here)
    assert "  a.pdf" in run(".").stderr
    assert records("a.pdf", "-i")[0]["pages"] == pytest.approx([90, -177], abs=0.2)
    with pikepdf.open("a.pdf") as result:
        assert [each.rotation for each in result.pages] == [270, 180]
    assert records("a.pdf", "--check")[0]["status"] == "level"
    records("--undo", "a.pdf")
    assert contents(here) == before


def test_prints_are_cut_out_of_a_pdf_s_pages_directly_or_by_decisions():
    page("page.png")
    sample("rocket").save("a.pdf", save_all=True, append_images=[shown("page.png")], quality=95)
    found = records("a.pdf", "--split", "-o", "direct")
    assert [(each["part"], each["page"]) for each in found] == [(1, 2), (2, 2), (3, 2)]
    assert found[0]["reason"] == "no prints found on page 1"
    assert_shows("direct/a-2.jpg", "astronaut")
    records("--apply", "-", "-o", "applied", stdin="\n".join(map(json.dumps, found)))
    assert difference(shown("direct/a-3.jpg"), shown("applied/a-3.jpg")) < 0.1


@pytest.mark.parametrize("ground", GROUNDS)
def test_a_photographed_print_gets_its_true_shape_only_when_asked(ground):
    image, ((_, shape),) = photographed([sample("rocket")], ground, np.random.default_rng(5))
    image.save("a.jpg", exif=PHONE, quality=92)
    assert "region" not in records("a.jpg", "-n")[0]
    (record,) = records("a.jpg", "--split")
    result = shown(record["output"])
    assert result.width / result.height == pytest.approx(shape, rel=0.02)
    inner = ImageOps.crop(result, result.width // 20).resize((8, 8))
    assert difference(inner, sample("rocket").resize((8, 8))) < 20


def test_a_camera_s_photo_of_a_picture_on_a_wall_is_not_cropped_to_it():
    scanned([laid("rocket", (800, 600), 2)], (1600, 1200), BEDS["white"]).save("a.jpg", exif=PHONE)
    assert "region" not in records("a.jpg", "-n")[0]
    assert "region" in records("a.jpg", "-n", "--kind", "scan")[0]


@pytest.mark.parametrize(
    ("colour", "sides"), [("white", (0, 0, 200, 500)), ("#181818", (60, 0, 0, 0))]
)
def test_padding_or_a_dark_band_does_not_hide_a_print(colour, sides):
    ImageOps.expand(
        scanned([laid("rocket", (450, 350), -3)], (900, 700), BEDS["grey"]), sides, colour
    ).save("a.png")
    assert records("a.png", "-i")[0]["applied"] == pytest.approx(-3, abs=0.1)
    assert_shows("a.png", "rocket")


def test_glare_costs_only_the_prints_under_it_and_is_told():
    names = ("rocket", "coffee", "chelsea", "astronaut")
    prints = [
        Laid(sample(name), (400 + 700 * (n % 2), 350 + 650 * (n // 2)), (520, 390), 2 - n)
        for n, name in enumerate(names)
    ]
    pixels = np.asarray(scanned(prints, (1500, 1400), (40, 38, 38)), float)
    y, x = np.mgrid[:1400, :1500]
    glare = np.exp(-(((y - 1000) / 260) ** 2)) * (0.75 + 0.25 * np.sin(x / 23 + y / 9))
    Image.fromarray((pixels + (255 - pixels) * glare[..., None]).astype(np.uint8)).save("a.png")
    found = records("a.png", "--split")
    assert [each["tilt"] for each in found[:2]] == pytest.approx([2, 1], abs=0.2)
    assert len(found) == 4 or found[0]["code"] == "print_missed"


def test_split_says_so_where_there_is_no_print():
    sample("rocket").save("a.png")
    assert "a.png: unsure: no prints found" in run("a.png", "--split", "-n").stderr


def test_a_strip_of_negatives_is_cut_up_judged_as_positives_and_stays_negative():
    names = ("rocket", "astronaut", "coffee", "chelsea")
    film_strip([sample(name).rotate(180) for name in names], 2, np.random.default_rng(1)).save(
        "a.png"
    )
    found = records("a.png", "--split")
    assert len(found) == 4 and [each["turn"] for each in found[:2]] == [180, 180]
    first = shown(found[0]["output"])
    assert first.size == pytest.approx((288, 192), abs=6)
    greys = [np.ravel(each.convert("L").resize((30, 20))) for each in (first, sample("rocket"))]
    assert np.corrcoef(greys)[0, 1] < -0.9


@pytest.mark.parametrize("mount", [0, 60])
def test_a_stereo_card_stays_whole(mount):
    card = Image.new("RGB", (760 + 2 * mount + mount // 6, 380 + mount), (200, 170, 120))
    for side in range(2):
        card.paste(
            sample("rocket").crop((100 + 14 * side, 20, 480 + 14 * side, 400)),
            (mount + (380 + mount // 6) * side, mount // 2),
        )
    scanned([Laid(card, (600, 450), card.size, 3)], (1200, 900), BEDS["white"]).save("a.png")
    (record,) = records("a.png", "--split")
    assert shown(record["output"]).size == pytest.approx(card.size, rel=0.03)
    assert Path(record["output"]).name == "a-1.png"
