"""The review page in a real browser, from clicks and keys to the pixels that `--apply` writes."""

import base64
import io
import json
import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import click
import pytest
from click.testing import CliRunner
from PIL import Image, ImageOps
from straighten.cli.review.page import ReviewPage

from straighten.cli.main import main
from straighten.geometry import Region, split_angle
from straighten.options import Options
from straighten.results import Result
from straighten.storage.files import digest
from tests.samples import difference, sample

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PICTURE = sample("coffee").resize((480, 320))
REPORT = Path("review.html")
LEFT, RIGHT = Region(0.25, 0.4, 0.3, 0.2), Region(0.75, 0.6, 0.2, 0.3)


@pytest.fixture(autouse=True)
def in_photo_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def browser_tab():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_FLAGS)
        yield browser.new_page(viewport={"width": 1400, "height": 900})
        browser.close()


@pytest.fixture
def tab(browser_tab):
    """Fails the test on a script error, a breach of the page's policy, or a request."""
    trouble = []
    listeners = {
        "pageerror": lambda error: trouble.append(error),
        "console": lambda message: message.type == "error" and trouble.append(message.text),
        "request": lambda request: (
            request.url.startswith(REPORT.absolute().as_uri()) or trouble.append(request.url)
        ),
    }
    for event, listener in listeners.items():
        browser_tab.on(event, listener)
    yield browser_tab
    for event, listener in listeners.items():
        browser_tab.remove_listener(event, listener)
    assert not trouble


def straighten(*words, status=0):
    outcome = CliRunner().invoke(main, words, catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.output


def photo(name, status="straightened", angle=0.0, **fields):
    """A file, and a dry run's result for it."""
    if not Path(name).exists():
        PICTURE.save(name, compress_level=1)
    turn, tilt = split_angle(angle)
    fields.setdefault("applied", angle if status == "straightened" else 0.0)
    return Result(Path(name), status, angle, turn, tilt, 0.7, sha256=digest(Path(name)), **fields)


def write_page(results, path=REPORT, **options):
    page = ReviewPage(path, Options(dry_run=True, **options))
    for result in results:
        if result.angle is not None:
            page.observe(result, PICTURE)
        page.add(result)
    page.write()


def show(tab):
    tab.goto(REPORT.absolute().as_uri())


def press(tab, keys):
    for key in keys.split():
        tab.keyboard.press(key)


def card(tab, name):
    return tab.locator("article", has_text=name)


def download(tab, label="Download decisions"):
    with tab.expect_download() as started:
        tab.get_by_role("button", name=label).click()
    saved = Path("Downloads", started.value.suggested_filename)
    started.value.save_as(saved)
    return saved


def decisions(tab):
    records = [json.loads(line) for line in download(tab).read_bytes().splitlines()]
    press(tab, "Escape")
    return records


def applied(tab):
    return {Path(record["path"]).name: record["applied"] for record in decisions(tab)}


def follow_the_page(tab, status=0):
    """Download, then run the commands that the page gives, from the downloads folder."""
    folder = download(tab).parent
    if tab.locator("#undo").is_visible():
        download(tab, "Download the list")
    commands = [shlex.split(text) for text in tab.locator("pre:visible").all_inner_texts()]
    press(tab, "Escape")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        return "".join(straighten(*words[1:], status=status) for words in commands)


def displayed(path):
    with Image.open(path) as image:
        return ImageOps.exif_transpose(image)


def after_picture(tab, name):
    card(tab, name).scroll_into_view_if_needed()
    canvas = card(tab, name).locator("canvas:not([width='0'])")
    address = canvas.evaluate("canvas => canvas.toDataURL()")
    return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))


def assert_same_picture(shown, written):
    assert shown.width / shown.height == pytest.approx(written.width / written.height, rel=0.02)
    assert difference(shown.resize((40, 40)), written.resize((40, 40))) < 4


def test_clicks_reach_the_pixels(tab):
    for name in ("kept.png", "rejected.png", "turned.png", "nudged.png"):
        PICTURE.save(name)
    straighten(
        ".", "--angle", "90", "--dry-run", "--crop", "none", "-o", "out", "--report", "review.html"
    )
    show(tab)
    card(tab, "rejected.png").get_by_role("button", name="Reject").click()
    card(tab, "turned.png").get_by_role("button", name="Turn left").click()
    card(tab, "nudged.png").get_by_role("button", name="Turn right").click()
    for _ in range(2):
        card(tab, "nudged.png").get_by_role("button", name="Nudge right").click(modifiers=["Shift"])
    follow_the_page(tab)

    assert difference(displayed("out/kept.png"), PICTURE.rotate(90, expand=True)) == 0
    assert difference(displayed("out/turned.png"), PICTURE.rotate(180)) == 0
    assert Path("out/rejected.png").read_bytes() == Path("rejected.png").read_bytes()
    nudged = displayed("out/nudged.png")
    assert nudged.size == (491, 337)
    expected = PICTURE.rotate(-2, Image.Resampling.BICUBIC, translate=(0.5, 0.5))
    assert difference(nudged.crop((5, 8, 485, 328)), expected) < 1


def test_unsure_photos_come_first_and_count_only_once_accepted(tab):
    write_page(
        [
            photo("level.png", "level", 0.2),
            photo("sure.png", angle=3.5),
            photo("bordered.png", angle=92, applied=90, reason="not tilted: its border"),
            photo("album.png", angle=90.2, applied=90, reason="a page of 3 prints"),
            photo("unsure.png", "unsure", -88, reason="cannot tell which way is up"),
            photo("half.png", angle=93, applied=90, reason="may need +3.0°"),
        ]
    )
    show(tab)
    names = ["unsure.png", "half.png", "sure.png", "bordered.png", "album.png", "level.png"]
    assert tab.locator("h3").all_text_contents() == names
    facts = card(tab, "unsure.png").locator(".facts").text_content()
    assert "turn 90° right, tilt 2° left 70% sure cannot tell which way is up" in facts
    assert applied(tab) == dict(zip(names, [0, 90, 3.5, 90, 90, 0], strict=True))
    press(tab, "a a a a a a")
    assert applied(tab) == dict(zip(names, [-88, 93, 3.5, 90, 90, 0], strict=True))


@pytest.mark.parametrize(("only", "expected"), [("turn", 90), ("tilt", 3)])
def test_a_guess_keeps_to_what_was_asked_for(tab, only, expected):
    write_page([photo("a.png", "unsure", 93)], only=only)
    show(tab)
    press(tab, "a")
    assert applied(tab) == {"a.png": expected}


def test_keys_decide_and_a_reload_forgets_nothing(tab):
    write_page([photo(f"{name}.png", angle=92) for name in "abcdef"])
    show(tab)
    press(tab, "ArrowLeft ArrowLeft ArrowLeft Shift+ArrowRight a")
    press(tab, "l l Control+x ArrowDown")
    press(tab, "0 a")
    press(tab, "x")
    press(tab, "r u ArrowDown")
    press(tab, "x r ArrowUp")
    assert "e.png" in tab.locator("[aria-current] h3").text_content()
    tab.reload()
    assert list(applied(tab).values()) == [91.3, -88, 90, 0, 92, -90]
    assert tab.locator("#tally").text_content() == "0 undecided · 5 accepted · 1 rejected"


@pytest.mark.parametrize("crop", ["aspect", "max", "none"])
def test_after_shows_what_apply_writes(tab, crop):
    results = [photo(f"at{angle}.png", angle=angle) for angle in (7, -98, 150, 45, 135)]
    results += [photo("scan.png", angle=100, region=LEFT)]
    write_page(results, crop=crop)
    show(tab)
    follow_the_page(tab)
    for result in results:
        written = displayed("straightened" / result.path)
        assert_same_picture(after_picture(tab, result.path.name), written)


def test_each_print_of_a_page_is_decided_alone(tab):
    write_page(
        [
            photo("page.png", angle=5, region=LEFT, part=1),
            photo("page.png", angle=-8, region=RIGHT, part=2),
            photo("scan.png", angle=5, region=LEFT),
        ],
        split=True,
    )
    show(tab)
    press(tab, "x l Shift+ArrowLeft a x")
    follow_the_page(tab)
    assert sorted(path.name for path in Path("straightened").glob("*.png")) == [
        "page-2.png",
        "scan.png",
    ]
    assert displayed("straightened/page-2.png").size == (144, 96)
    assert_same_picture(after_picture(tab, "print 2"), displayed("straightened/page-2.png"))
    assert Path("straightened/scan.png").read_bytes() == Path("scan.png").read_bytes()


def test_only_the_page_shown_is_adjusted_and_rejecting_spares_all(tab):
    for name in ("a.tif", "b.tif"):
        PICTURE.save(name, save_all=True, append_images=[PICTURE])
    write_page([photo(name, angle=90, pages=(0, 90)) for name in ("a.tif", "b.tif")])
    show(tab)
    assert_same_picture(after_picture(tab, "a.tif"), PICTURE)
    press(tab, "r a x")
    assert [record["pages"] for record in decisions(tab)] == [[-90, 90], [0, 0]]


def test_each_page_keeps_its_print_until_the_file_is_rejected(tab):
    for name in ("a.tif", "b.tif"):
        PICTURE.save(name, save_all=True, append_images=[PICTURE])
    scan = {"pages": (0, 0), "region": LEFT, "page_regions": (LEFT, RIGHT)}
    write_page([photo(name, angle=0, **scan) for name in ("a.tif", "b.tif")])
    show(tab)
    press(tab, "a x")
    kept, rejected = decisions(tab)
    assert [Region(**region) for region in kept["page_regions"]] == [LEFT, RIGHT]
    assert "page_regions" not in rejected


def test_a_photo_edited_since_is_refused(tab):
    write_page([photo("a.png", angle=90)], inplace=True)
    sample("rocket").save("a.png")
    edited = Path("a.png").read_bytes()
    show(tab)
    assert "changed since" in follow_the_page(tab, status=1)
    assert Path("a.png").read_bytes() == edited


def test_after_a_run_in_place_only_the_overruled_are_undone(tab):
    for name in ("a.png", "b.png", "c.png"):
        PICTURE.save(name)
    original = Path("a.png").read_bytes()
    straighten(".", "--angle", "90", "--inplace", "--report", "review.html")
    changed = Path("a.png").stat()
    show(tab)
    assert "already changed 3" in tab.locator(".notice").inner_text()
    press(tab, "a x l")
    follow_the_page(tab)
    assert Path("a.png").stat().st_ctime_ns == changed.st_ctime_ns
    assert Path("b.png").read_bytes() == original
    assert difference(displayed("c.png"), PICTURE.rotate(180)) == 0


def test_rejecting_takes_back_a_sidecar_that_the_run_wrote(tab):
    PICTURE.save("a.jpg")
    straighten("a.jpg", "--angle", "3", "--sidecar", "--report", "review.html")
    assert list(Path().glob("*.xmp"))
    show(tab)
    press(tab, "x")
    follow_the_page(tab)
    assert not list(Path().glob("*.xmp"))


def test_a_photo_with_no_original_cannot_be_decided_again(tab):
    PICTURE.save("a.png")
    straighten("a.png", "--angle", "90", "--inplace", "--no-backup", "--report", "review.html")
    show(tab)
    press(tab, "l x")
    assert "kept no originals" in tab.locator(".notice").inner_text()
    assert decisions(tab) == []


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_file_names_stay_text_and_survive_the_round_trip(tab):
    Path("<").mkdir()
    names = [
        "</script><img src=x onerror=alert(1)>.png",
        "<!--<script>.png",
        '"it\'s" &amp; {{ 7 }} \\.png',
        "two\nlines\r\u2028.png",
        "写真 🙂.png",
        os.fsdecode(b"caf\xe9\xff.png"),
    ]
    for name in names:
        PICTURE.save(name)
    Path("<b>.png").write_text("no picture")
    straighten(*names, "<b>.png", "--angle", "90", "-i", "--report", "review.html", status=1)
    show(tab)
    assert tab.locator("img").count() == len(names)
    titles = [title.get_attribute("title") for title in tab.locator("h3").all()]
    assert titles == [*names[:3], r"two\nlines\r\u2028.png", names[4], r"caf\udce9\udcff.png"]
    assert tab.locator("#unseen th").text_content() == "<b>.png"
    press(tab, "l a " * len(names))
    follow_the_page(tab)
    for name in names:
        assert difference(displayed(name), PICTURE.rotate(180)) == 0


def test_skipped_files_are_passed_on_and_failed_ones_only_listed(tab):
    skipped = replace(photo("tiny.png", "skipped", reason="too small"), angle=None)
    write_page([skipped, Result(Path("cut.jpg"), "error", reason="truncated")])
    show(tab)
    press(tab, "a ArrowDown l")
    assert tab.locator("td").all_text_contents() == ["skipped", "too small", "error", "truncated"]
    assert applied(tab) == {"tiny.png": 0}


def test_of_two_thousand_photos_only_those_near_the_screen_are_drawn(tab):
    page = ReviewPage(REPORT, Options(dry_run=True))
    first, speck = photo("a.png", angle=2), PICTURE.resize((12, 8))
    for number in range(2000):
        result = replace(first, path=Path(f"{number:04}.png"))
        page.observe(result, speck)
        page.add(result)
    page.write()
    show(tab)
    last = tab.locator("article").last
    last.scroll_into_view_if_needed()
    last.locator("[data-action=reject]").click()
    assert 0 < tab.locator("canvas:not([width='0'])").count() < 30
    with tab.expect_download() as started:
        press(tab, "d")
    lines = started.value.path().read_bytes().splitlines()
    assert [json.loads(line)["applied"] for line in lines] == [2] * 1999 + [0]


def test_a_photo_named_as_the_report_is_refused_before_any_work():
    for name in ("a.jpg", "b.jpg"):
        PICTURE.save(name)
    before = Path("a.jpg").read_bytes()
    assert "not an HTML page" in straighten("--angle", "90", "--report", "a.jpg", "b.jpg", status=2)
    assert Path("a.jpg").read_bytes() == before
    assert not Path("straightened").exists()


def test_a_photo_that_arrives_during_the_run_is_not_replaced():
    page = ReviewPage(Path("a.png"), Options())
    PICTURE.save("a.png")
    with pytest.raises(click.BadParameter):
        page.write()
    assert difference(displayed("a.png"), PICTURE) == 0


@pytest.mark.parametrize(
    "name", ["file/review.html", "x" * 300 + ".html"], ids=["in a file", "long"]
)
def test_a_page_that_cannot_be_written_fails_at_once(name):
    Path("file").touch()
    with pytest.raises(click.BadParameter, match="cannot write"):
        ReviewPage(Path(name), Options())


def test_a_page_makes_its_folder_and_replaces_an_earlier_page():
    path = Path("new/review.html")
    write_page([photo("first.png")], path)
    write_page([photo("second.png")], path)
    text = path.read_text(encoding="utf-8")
    assert "second.png" in text
    assert "first.png" not in text
    assert text.count("data:image/webp") == 1
