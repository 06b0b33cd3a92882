"""Scans, RAW files and videos through the command, with the real networks."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from models.evaluation.flatbed import Laid, scanned
from tests import clips
from tests.formats.test_raw import dng
from tests.running import contents, crooked, photo, records, shown
from tests.samples import difference, sample

pytestmark = pytest.mark.usefixtures("here")
BED = (238, 238, 236)


def laid(name, centre, tilt, turn=0):
    picture = sample(name).rotate(-turn, expand=True)
    return Laid(picture, centre, picture.size, tilt)


def assert_shows(path, name):
    result, original = shown(path), sample(name)
    assert result.size == pytest.approx(original.size, rel=0.02)
    assert difference(result.resize((40, 40)), original.resize((40, 40))) < 6


def page(path):
    prints = [laid("rocket", (400, 400), 4, 90), laid("astronaut", (1050, 420), 2, 180)]
    scanned([*prints, laid("coffee", (700, 1100), 3)], (1500, 1500), BED).save(path, dpi=(300, 300))


def test_a_print_is_cut_from_the_bed_and_turned_upright(here):
    scanned([laid("rocket", (520, 480), -7, 90)], (1000, 1000), BED).save("a.jpg", quality=92)
    assert records("a.jpg", "-n", "--crop", "none")[0].get("region") is None
    (record,) = records("a.jpg", "-i")
    assert record["applied"] == pytest.approx(83, abs=0.1)
    assert_shows("a.jpg", "rocket")
    once = contents(here)
    records("a.jpg", "-i")
    assert contents(here) == once


def test_a_page_is_levelled_whole_and_its_line_mentions_split():
    page("a.png")
    (record,) = records("a.png")
    assert record["tilt"] == pytest.approx(3, abs=0.1)
    assert "--split" in record["reason"]
    assert record["region"]["width"] > 0.9


@pytest.mark.parametrize(("tilts", "expected"), [((2, 30), 2), ((-4, 6), 0)])
def test_a_page_is_not_tilted_halfway_between_two_prints(tilts, expected):
    prints = [laid("rocket", (400, 400), tilts[0]), laid("coffee", (1000, 1000), tilts[1])]
    scanned(prints, (1500, 1500), BED).save("a.jpg", quality=92)
    assert records("a.jpg", "-n")[0]["applied"] == pytest.approx(expected, abs=0.1)


def test_split_writes_each_print_upright_and_keeps_the_page(here):
    page("a.png")
    before = Path("a.png").read_bytes()
    found = records("a.png", "--split", "-i")
    assert [record["output"] for record in found] == ["a-1.png", "a-2.png", "a-3.png"]
    for record, name in zip(found, ["rocket", "astronaut", "coffee"], strict=True):
        assert_shows(record["output"], name)
        assert Image.open(record["output"]).info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert Path("a.png").read_bytes() == before
    once = contents(here)
    records(*here.glob("*.png"), "--split", "-i")
    assert contents(here) == once


def test_each_page_of_a_tiff_gets_its_own_angle():
    crooked("rocket", 90).save("a.tif", save_all=True, append_images=[crooked("astronaut", 180)])
    assert records("a.tif", "-i")[0]["pages"] == [90, 180]
    with Image.open("a.tif") as result:
        result.seek(1)
        assert difference(result, sample("astronaut")) == 0


def test_apply_cuts_each_page_s_print_out_as_a_direct_run_does():
    prints = [laid("rocket", (380, 300), -7), laid("coffee", (620, 700), 4)]
    beds = [scanned([each], (1000, 1000), BED) for each in prints]
    crooked("astronaut", 90).save("a.tif", save_all=True, append_images=beds)
    (record,) = records("a.tif", "-o", "direct")
    assert [bool(region) for region in record["page_regions"]] == [False, True, True]
    Path("orders.jsonl").write_text(json.dumps(record))
    records("--apply", "orders.jsonl", "-o", "applied")
    with Image.open("direct/a.tif") as direct, Image.open("applied/a.tif") as applied:
        for number, name in enumerate(["astronaut", "rocket", "coffee"]):
            direct.seek(number)
            applied.seek(number)
            assert applied.size == pytest.approx(sample(name).size, rel=0.02)
            assert difference(direct, applied) < 0.1


def test_a_raw_gets_a_sidecar_that_undo_takes_away(here):
    Path("a.dng").write_bytes(dng(preview=crooked("rocket", 185)))
    before = contents(here)
    (record,) = records("a.dng")
    assert (record["output"], record["turn"]) == ("a.xmp", 180)
    assert Path("a.dng").read_bytes() == before["a.dng"]
    assert records("a.dng", "--check")[0]["status"] == "level"
    records("a.dng", "--undo")
    assert contents(here) == before


def test_an_existing_sidecar_is_merged_into_and_restored(here):
    photo("a.jpg", 90)
    Path("a.xmp").write_text(
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmp:Rating="5"/>'
        "</rdf:RDF></x:xmpmeta>"
    )
    before = contents(here)
    records("a.jpg", "--sidecar")
    assert 'Rating="5"' in Path("a.xmp").read_text()
    assert 'Orientation="8"' in Path("a.xmp").read_text()
    records(".", "--undo")
    assert contents(here) == before
    records("a.jpg", "--sidecar", "-o", "out")
    assert Path("out/a.jpg").read_bytes() == before["a.jpg"]
    assert 'Orientation="8"' in Path("out/a.xmp").read_text()


def test_a_raw_and_its_jpeg_get_one_angle_and_only_once(here):
    Path("a.dng").write_bytes(dng(preview=crooked("rocket", 5)))
    photo("a.jpg", 5.4)
    raw, jpeg = records(".", "-i", "--no-backup")
    assert raw["applied"] == jpeg["applied"] == pytest.approx(5, abs=1)
    once = contents(here)
    records(".", "-i", "--no-backup")
    assert contents(here) == once


def test_a_video_is_touched_only_when_named(here):
    clips.film("clip.mp4", clips.views([6] * 5))
    before = contents(here)
    assert records(".", "-i", "--angle", 6) == []
    records("clip.mp4", "-i", "--angle", 6)
    assert np.abs(clips.tilts_of(clips.played("clip.mp4"))).max() < 0.5
    records("clip.mp4", "--undo")
    assert contents(here) == before
