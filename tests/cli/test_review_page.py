"""The review page, served and saved, in Chromium."""

import http.client
import json
import re
import shlex
import urllib.parse
from pathlib import Path

import numpy as np
import pytest

from straighten.cli.review import page as review_page
from straighten.geometry import Correction, Region
from tests.cli.browsing import apply, by_name, chromium, expect, press, reviewing, tabs
from tests.formats.judging import xmp_with
from tests.pipeline.test_scans_and_sidecars import page as album_page
from tests.pipeline.test_shots import bracket
from tests.running import contents, photo, records, remaining_angle, run, shown

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def opened(browser):
    with tabs(browser) as opened:
        yield opened


@pytest.fixture
def state(tmp_path_factory):
    return tmp_path_factory.mktemp("state")


def three(folder="p"):
    return (
        photo(f"{folder}/a.jpg", 90),
        photo(f"{folder}/b.jpg", 5),
        photo(f"{folder}/c.jpg", 0, "gravel"),
    )


def saved(opened, *arguments):
    records(*arguments, "--report", "page.html")
    by_name(page := opened(Path("page.html").absolute().as_uri()))
    return page


def downloaded(page):
    page.click("#apply-button")
    with page.expect_download() as download:
        page.click("#confirm-button")
    download.value.save_as(download.value.suggested_filename)
    command = shlex.split(page.inner_text("#command"))[1:]
    page.keyboard.press("Escape")
    return command


def test_by_keyboard_alone_apply_does_what_the_page_shows_in_any_order(opened, state):
    three()
    before = contents("p")
    with reviewing(state, "p", "-i") as address:
        by_name(page := opened(address))
        press(page, "x", "a", "ArrowRight", "ArrowLeft", "ArrowRight")
        expect(page.locator("#left")).to_have_text("1 left")
        assert contents("p") == before
        assert "1 file corrected" in apply(page)
        assert Path("p/a.jpg").read_bytes() == before["a.jpg"]
        once = Path("p/b.jpg").read_bytes()
        press(page, "Home", "a", "Shift+Period")
        apply(page)
        assert abs(remaining_angle(shown("p/a.jpg"))) < 0.5
        assert remaining_angle(shown("p/b.jpg")) == pytest.approx(1, abs=0.6)
        press(page, "Control+z")
        apply(page)
        assert Path("p/b.jpg").read_bytes() == once
    records("--undo", "p")
    assert contents("p") == before


def test_decisions_outlive_tabs_the_command_and_changes_to_the_folder(opened, state):
    three()
    with reviewing(state, "p", "-i") as address:
        first, second = opened(address), opened(address)
        by_name(first), by_name(second)
        press(second, "End", "x")
        first.bring_to_front()
        press(first, "ArrowRight", "t")
        first.keyboard.type("-2.5\n")
        for page in (first, second):
            expect(page.locator("#left")).to_have_text("1 left")
        apply(first)
    expect(first.locator("#trouble")).to_contain_text("The command has ended")
    Path("p/a.jpg").unlink(), Path("p/c.jpg").rename("p/d.jpg")
    with reviewing(state, "p", "-i") as address:
        by_name(page := opened(address))
        expect(page.locator("#left")).to_have_text("0 left")
        expect(page.locator("#facts")).to_contain_text("tilt 2.5° right")
        press(page, "x")
        apply(page)
    assert remaining_angle(shown("p/b.jpg")) == pytest.approx(5, abs=0.2)


def test_a_drawn_line_or_a_drag_sets_the_angle(opened, state):
    photo("a.jpg")
    with reviewing(state, "a.jpg") as address:
        press(page := opened(address), "0", "h")

        def drag(*points):
            page.mouse.move(*points[0]), page.mouse.down()
            page.mouse.move(*points[1], steps=4), page.mouse.up()
            return float(page.input_value("#tilt"))

        assert drag((300, 300), (900, 321)) == pytest.approx(2, abs=0.02)
        assert drag((600, 150), (664, 150)) == pytest.approx(1, abs=0.02)
        press(page, "Control+z")
        assert float(page.input_value("#tilt")) == pytest.approx(2, abs=0.02)
        page.keyboard.down("b")
        expect(page.locator("#before")).to_be_visible()
        page.keyboard.up("b")
        press(page, "0", "z")
        assert page.locator("#picture img").bounding_box()["width"] == pytest.approx(640, abs=1)


def test_bulk_decisions_a_shot_as_one_and_keys_that_need_the_photo_on_screen(opened):
    bracket()
    for number in range(40):
        photo(f"x{number}.png").write_bytes(Path(f"x{number}.png").read_bytes() + bytes([number]))
    page = saved(opened, ".", "-n")
    expect(page.locator("#status option").first).to_have_text("All (43)")
    expect(page.locator("#name")).to_have_text("0.jpg + 2")
    press(page, "v", "Shift+ArrowRight", "Shift+ArrowRight", "x")
    expect(page.locator("#left")).to_have_text("38 left")
    page.evaluate("overview.scrollTop = 1e4")
    press(page, "x")
    expect(page.locator("#left")).to_have_text("38 left")
    press(page, "Shift+A")
    expect(page.locator("#left")).to_have_text("0 left")
    press(page, "Control+z")
    page.reload()
    expect(page.locator("#left")).to_have_text("38 left")
    expect(page.locator("#picture img")).to_be_attached()
    page.evaluate(
        "key => document.body.dispatchEvent("
        "new KeyboardEvent('keydown', {key, code: 'KeyU', bubbles: true}))",
        "\N{CYRILLIC SMALL LETTER GHE}",
    )
    expect(page.locator("#left")).to_have_text("39 left")


def test_a_saved_page_s_command_rewrites_the_run_s_own_results(opened):
    three("photos/2026/trip")
    page = saved(opened, "-r", "photos", "-o", "out")
    press(page, "x")
    records(*downloaded(page))
    assert (
        sorted(path.parent.as_posix() for path in Path("out").rglob("*.jpg"))
        == ["out/2026/trip"] * 3
    )
    assert Path("out/2026/trip/a.jpg").read_bytes() == Path("photos/2026/trip/a.jpg").read_bytes()


@pytest.mark.parametrize("flag", ["-i", "--sidecar"])
def test_after_a_run_a_photo_can_be_taken_back_and_accepted_again(opened, flag):
    photo("a.jpg", 90)
    page = saved(opened, "a.jpg", flag)
    for key, turn in (("x", 90), ("a", 0)):
        press(page, key)
        records(*downloaded(page))
        assert records("a.jpg", "-n", flag)[0]["applied"] == turn


def test_a_rejected_print_is_taken_away_and_only_what_can_be_written_is_offered(opened, state):
    album_page("a.png")
    photo(
        "depth.jpg",
        xmp=xmp_with('xmlns:GDepth="http://ns.google.com/photos/1.0/depthmap/" GDepth:Data="AA"'),
    )
    with reviewing(state, ".", "--split", "-o", "out") as address:
        by_name(page := opened(address))
        apply(page)
        press(page, "x", "End", "Comma")
        expect(page.locator("#slider")).to_be_disabled()
        expect(page.locator("#facts")).to_contain_text("depth map")
        assert page.input_value("#tilt") == "0"
        apply(page)
    assert sorted(path.name for path in Path("out").glob("*.*g")) == [
        "a-2.png",
        "a-3.png",
        "depth.jpg",
    ]


def test_names_stay_text_and_a_phone_s_window_holds_every_control(browser):
    photo("<img src=x onerror=alert(1)>.jpg", 4), Path("<b>.jpg").write_bytes(b"no")
    run(".", "-n", "--report", "page.html")
    with tabs(browser, viewport={"width": 390, "height": 760}) as opened:
        page = opened(Path("page.html").absolute().as_uri())
        expect(page.locator("#name")).to_have_text("<img src=x onerror=alert(1)>.jpg")
        for control in page.locator(
            "header :is(button, select):visible, footer :is(button, input):visible"
        ).all():
            box = control.bounding_box()
            assert box["x"] + box["width"] <= 390 and box["y"] + box["height"] <= 760


def test_the_page_s_geometry_is_the_product_s(browser):
    slanted = Region(0.4, 0.5, 0.3, 0.2, ((-0.45, -0.5), (0.45, -0.5), (0.55, 0.5), (-0.55, 0.5)))
    corrections = [Correction(90, -7, crop) for crop in ("aspect", "max", "none")]
    corrections += [Correction(0, 3, pitch=14), Correction(-90, 2, region=slanted)]
    page, size = browser.new_page(), (3000, 2000)
    page.add_script_tag(content=review_page._joined("geometry.js", set()))
    outline = """([size, order, crop]) => {
        const {matrix, sides} = corrected(size, order, crop);
        return cornersOf(sides).map((corner) => projected(inverse(matrix), corner));
    }"""
    for each in corrections:
        order = {
            "applied": each.angle,
            "pitch": each.pitch,
            "region": each.region and vars(each.region),
        }
        drawn = np.add(
            page.evaluate(outline, [size, json.loads(json.dumps(order)), each.crop]), (1500, 1000)
        )
        assert drawn == pytest.approx(
            each.warp(size, 1, upright=True).outline, abs=25 if each.crop == "max" else 2
        )


def test_strangers_are_refused_and_only_the_run_s_photos_are_served(state):
    photo("a.jpg"), photo("other.jpg")
    with reviewing(state, "a.jpg") as address:
        parts = urllib.parse.urlsplit(address)

        def status(path, body=None, **headers):
            connection = http.client.HTTPConnection(parts.hostname, parts.port)
            headers["Content-Type"] = "application/json"
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            return connection.getresponse().status

        assert parts.hostname == "127.0.0.1" and status(parts.path) == 200
        assert status("/") == status("/guess/") == status(parts.path, Host="example.com") == 403
        sync = f"{parts.path}sync"
        assert status(sync, {"since": 0, "decisions": []}, Origin="http://example.com") == 403
        assert status(sync, {"since": 0, "decisions": [["no photo's", None]]}) == 400
        assert status(f"{parts.path}picture/1/0") == status(f"{parts.path}other.jpg") == 404


def test_only_an_earlier_report_is_replaced():
    photo("a.jpg"), Path("index.html").write_text("<!doctype html><title>Mine</title>")
    assert run("a.jpg", "-n", "--report", "index.html").exit_code == 2
    assert "Mine" in Path("index.html").read_text()
    for _ in range(2):
        records("a.jpg", "-n", "--report", "page.html")
    assert not re.search(r"https?://", Path("page.html").read_text())
