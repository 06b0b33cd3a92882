import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from tests.running import COMMAND, contents, photo, records, remaining_angle, run, shown

pytestmark = pytest.mark.usefixtures("here")


def test_help_opens_with_examples_and_loads_nothing_heavy():
    code = "import sys, straighten.cli.main; print({'numpy', 'PIL', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert run("--help").stdout.split("Options:")[0].count("straighten *.jpg") == 3
    assert run("--version").stdout.startswith("straighten 0.")


def test_the_process_prints_records_on_stdout_and_plain_lines_on_stderr():
    photo("a.jpg", 90)
    done = subprocess.run([*COMMAND, "--json", "a.jpg"], capture_output=True, encoding="utf-8")
    assert list(json.loads(done.stdout))[:9] == (
        "path status angle turn tilt confidence applied output reason".split()  # noqa: SIM905
    )
    first, _, summary = done.stderr.splitlines()
    assert first.startswith("a.jpg: turned 90° left")
    assert summary == "1 photo: 1 straightened. Ran on CPU."


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["a.jpg", "-i", "-o", "out"],
        ["a.jpg", "--no-backup"],
        ["a.jpg", "--force"],
        ["a.jpg", "--angle", "nan"],
        ["a.jpg", "--min-confidence", "90"],
        ["a.jpg", "--max-tilt", "60"],
        ["a.jpg", "--undo", "--check"],
    ],
)
def test_wrong_usage_exits_2(arguments):
    assert run(*arguments).exit_code == 2


def test_bad_files_get_one_line_each_and_the_batch_goes_on(here):
    whole = photo("good.jpg", 90).read_bytes()
    bad = {"empty.jpg": b"", "cut.jpg": whole[: len(whole) // 2], "text.jpg": b"hello"}
    for name, data in bad.items():
        Path(name).write_bytes(data)
    outcome = run("-i", "-q", *bad, "missing.jpg", "good.jpg")
    assert outcome.exit_code == 1
    assert [line.split(": ")[:2] for line in outcome.stderr.splitlines()] == [
        [name, "error"] for name in [*bad, "missing.jpg"]
    ]
    assert "unexpected" not in outcome.stderr
    assert Path("good.jpg").read_bytes() != whole
    assert all(Path(name).read_bytes() == data for name, data in bad.items())


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize(
    "name",
    [
        "a b [1].jpg",
        "[bold]x:smile:.jpg",
        "a\nb\x1b[2J.jpg",
        "-a.jpg",
        "\udcff.jpg",
        "n" * 251 + ".jpg",
    ],
)
def test_any_name_works_and_stays_text(name):
    before = photo(name).read_bytes()
    outcome = run("--json", "-i", "--angle", 90, "--", name)
    assert json.loads(outcome.stdout)["path"] == name
    assert outcome.stderr.startswith(ascii(name)[1:-1] + ": turned")
    assert [record["path"] for record in records("--undo", ".")] == [name]
    assert Path(name).read_bytes() == before


def test_results_go_beside_the_photos_and_the_set_is_complete():
    level, turned = photo("trip/level.jpg"), photo("trip/turned.jpg", 180)
    before = turned.read_bytes()
    records("trip")
    assert Path("trip/straightened/level.jpg").read_bytes() == level.read_bytes()
    assert abs(remaining_angle(shown("trip/straightened/turned.jpg"))) < 1
    assert turned.read_bytes() == before


def test_a_scan_passes_over_what_is_not_a_photo_of_the_user():
    photo("a.jpg"), photo("deep/B.JPG")
    Path("._a.jpg").write_bytes(b"\0\5\26\7")
    Path("notes.txt").write_text("hello")
    Path("README").write_text("hello")
    records("a.jpg", "--angle", 90), records("a.jpg", "-i", "--angle", 90)
    assert [record["path"] for record in records(".", "-n", "--angle", 0)] == ["a.jpg"]
    for _ in range(2):
        found = records(".", "-r", "-o", "out", "--angle", 0)
        assert [Path(record["output"]) for record in found] == [
            Path("out/a.jpg"),
            Path("out/deep/B.JPG"),
        ]


def test_two_inputs_never_land_on_one_name():
    one, other = photo("one/a.jpg"), photo("other/a.jpg", name="coffee")
    together = records(one, other, "-o", "out", "--angle", 0)
    apart = [records(path, "-o", "flat", "--angle", 0)[0] for path in (one, other, one, other)]
    assert [Path(record["output"]).as_posix() for record in together + apart] == [
        "out/one/a.jpg",
        "out/other/a.jpg",
        *["flat/a.jpg", "flat/a (2).jpg"] * 2,
    ]
    assert Path("flat/a (2).jpg").read_bytes() == other.read_bytes()


def test_a_result_replaces_only_an_earlier_result(here):
    photo("a.jpg")
    records("a.jpg", "--angle", 90), records("a.jpg", "--angle", 180)
    assert shown("straightened/a.jpg").size == (640, 427)
    photo("straightened/a.jpg", name="coffee"), photo("theirs/a.jpg", name="coffee")
    before = contents(here)
    for folder in ("straightened", "theirs", "."):
        assert records("a.jpg", "--angle", 90, "-o", folder, exit_code=1)[0]["status"] == "error"
    assert contents(here) == before


@pytest.mark.parametrize(
    "listing", [b"a.jpg\nb c.jpg\n", b"\xef\xbb\xbfa.jpg\r\n\r\nb c.jpg", b"a.jpg\0b c.jpg\0"]
)
def test_files_from(listing):
    photo("a.jpg"), photo("b c.jpg")
    found = records("--files-from", "-", "-n", "--angle", 0, stdin=listing)
    assert [record["path"] for record in found] == ["a.jpg", "b c.jpg"]


def test_records_keep_the_order_of_the_input():
    names = [str(photo(f"{number}.jpg")) for number in (3, 1, 4, 15, 9, 2, 6)]
    assert [record["path"] for record in records(*names, "-j", 4, "--angle", 3)] == names


def test_only_a_photo_with_no_date_inside_keeps_its_file_date():
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2001:02:03 04:05:06"
    paths = photo("scan.jpg"), photo("camera.jpg", exif=exif)
    for path in paths:
        os.utime(path, (10**9, 10**9))
    records(*paths, "-i", "--angle", 90)
    assert [path.stat().st_mtime == 10**9 for path in paths] == [True, False]
    records(*paths, "--undo")
    assert [path.stat().st_mtime for path in paths] == [10**9] * 2


def test_edited_records_are_applied_unless_the_photo_has_changed():
    photo("a.jpg", 6), photo("b.jpg")
    edited = [record | {"applied": 6} for record in records("a.jpg", "b.jpg", "-n", "--angle", 0)]
    Path("edits.jsonl").write_text("".join(json.dumps(record) + "\n" for record in edited))
    changed = photo("b.jpg", name="coffee").read_bytes()
    found = records("--apply", "edits.jsonl", "-i", exit_code=1)
    assert [record["status"] for record in found] == ["straightened", "error"]
    assert abs(remaining_angle(shown("a.jpg"))) < 0.3
    assert Path("b.jpg").read_bytes() == changed


@pytest.mark.parametrize(
    "line", ["{", "[]", '{"path": "a.jpg", "applied": "3,5"}', '{"path": "a.jpg", "applied": NaN}']
)
def test_a_bad_record_names_its_line_and_nothing_is_applied(here, line):
    photo("a.jpg")
    before = contents(here)
    outcome = run("--apply", "-", "-i", stdin='{"path": "a.jpg", "applied": 90}\n' + line)
    assert outcome.exit_code == 2
    assert "line 2" in outcome.stderr
    assert contents(here) == before
