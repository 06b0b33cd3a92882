"""Ordinary use replaces no bytes that it could not make again, and changes only what was named."""

import codecs
import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests import clips
from tests.pipeline.test_scans_and_sidecars import page
from tests.running import COMMAND, contents, photo, records, run, shown, start

pytestmark = pytest.mark.usefixtures("here")
posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX permissions or signals")
RELEASED = Path(__file__).with_name("version-1")


def outputs(*arguments):
    return [Path(record["output"]).as_posix() for record in records("--angle", 90, *arguments)]


def test_a_second_card_does_not_replace_the_first_card_s_results():
    photo("card/IMG.JPG")
    assert outputs("card", "-o", "out") == ["out/IMG.JPG"]
    first = Path("out/IMG.JPG").read_bytes()
    photo("card/IMG.JPG", name="coffee")
    assert outputs("card", "-o", "out") == outputs("card", "-o", "out") == ["out/IMG (2).JPG"]
    assert Path("out/IMG.JPG").read_bytes() == first


def test_another_page_under_the_same_name_keeps_the_first_page_s_prints(here):
    page("scan.png")
    records("scan.png", "-i", "--split")
    first = {path.read_bytes() for path in here.glob("scan-*")}
    shown("scan.png").rotate(180).save("scan.png")
    assert next(r["output"] for r in records("scan.png", "-i", "--split")) == "scan (2)-1.png"
    assert len(first) == 3 and first < set(contents(here).values())


def test_a_forced_undo_sets_aside_what_it_displaces():
    original = photo("1.jpg").read_bytes()
    outputs("-i", "1.jpg")
    other = photo("1.jpg", name="coffee").read_bytes()
    assert "1 (displaced).jpg" in run("--undo", "--force", "1.jpg").stderr
    assert contents(".") == {"1.jpg": original, "1 (displaced).jpg": other}


@pytest.mark.parametrize(
    "listing",
    [
        "é.jpg\r\n\r\n".encode("utf-16"),
        codecs.BOM_UTF16_BE + "é.jpg\n".encode("utf-16-be"),
        "é.jpg\r\n".encode("utf-8-sig"),
        "é.jpg\0".encode(),
    ],
)
def test_a_list_is_read_as_its_system_writes_it(listing):
    photo("é.jpg"), photo("b.jpg")
    assert [r["path"] for r in records("-i", "--angle=3", "--files-from=-", stdin=listing)] == [
        "é.jpg"
    ]


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [
        ("utf-16-le", "UTF-16"),
        ("utf-16-be", "UTF-16"),
        ("utf-32", "UTF-32"),
        ("cp850", "not UTF-8"),
    ],
)
def test_any_other_list_is_refused_before_a_photo_is_touched(here, encoding, cause):
    photo("é.jpg"), photo("b.jpg")
    before = contents(here)
    outcome = run("-i", "--angle=3", "--files-from=-", stdin="b.jpg\r\né.jpg".encode(encoding))
    assert (outcome.exit_code, contents(here)) == (2, before)
    assert cause in outcome.stderr


@pytest.mark.parametrize("arguments", [[""], ["a.jpg", ""], ["a.jpg", "-o", ""], ["--undo", ""]])
def test_an_empty_argument_is_a_usage_error(arguments):
    photo("a.jpg")
    assert run("--angle", 3, *arguments).exit_code == 2


def test_backups_are_never_input(here):
    original = photo("a.jpg").read_bytes()
    outputs("-i", "a.jpg")
    for named in (".straighten/originals/1/a.jpg", ".straighten/originals/1", ".straighten"):
        assert {r["status"] for r in records("-ri", "--angle", 3, named)} <= {"skipped"}
    records("--undo", ".")
    assert contents(here) == {"a.jpg": original}


def test_a_scan_passes_over_earlier_results_unless_they_are_all_there_is():
    photo("p/a.jpg")
    outputs("-r", "p", "-o", "p/out"), outputs("p")
    assert outputs("-ri", "p") == outputs("-i", "p/a.jpg", "p/straightened") == ["p/a.jpg"]
    assert "Passed over 1 earlier result." in run("-rn", "--angle", 0, "p").stderr
    assert len(records("-n", "--angle", 0, "p/out")) == 1


def test_other_programs_stores_are_passed_over_and_counted():
    stores = [
        "Photos Library.photoslibrary/originals",
        "@eaDir",
        "$RECYCLE.BIN",
        "C Previews.lrdata",
    ]
    inside = [photo(f"p/{store}/a.jpg") for store in stores]
    before = contents("p")
    assert "Passed over 4 library" in run("-ri", "--angle", 90, "p").stderr
    assert {r["status"] for r in records("-i", "--angle", 90, *inside, *Path("p").iterdir())} == {
        "skipped"
    }
    assert contents("p") == before
    assert outputs(inside[0], "-o", "out") == ["out/a.jpg"]


def test_a_snapshot_of_hard_links_stays_as_it_was():
    photo("photos/a.jpg")
    for command in (["-i", "--angle", 90], ["--undo"]):
        shutil.rmtree("snapshot", ignore_errors=True)
        shutil.copytree("photos", "snapshot", copy_function=os.link)
        before = contents("snapshot")
        records("photos", *command)
        assert contents("snapshot") == before != contents("photos")


def test_a_backup_that_cannot_be_read_for_a_moment_is_not_taken_for_deleted(here, monkeypatch):
    original = photo("a.jpg").read_bytes()
    outputs("-i", "a.jpg")
    real = Path.lstat

    def flaky(path):
        if "originals" in path.parts:
            raise OSError(errno.EIO, os.strerror(errno.EIO), str(path))
        return real(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "lstat", flaky)
        records("-i", "--angle", 3, "a.jpg", exit_code=1)
    records("--undo", ".")
    assert contents(here) == {"a.jpg": original}


def test_undo_needs_no_free_space(here, monkeypatch):
    original = photo("a.jpg").read_bytes()
    outputs("-i", "a.jpg")

    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("straighten.storage.files.pour", full)
    records("--undo", "a.jpg")
    assert contents(here) == {"a.jpg": original}


def test_what_the_first_release_stored_is_undone_exactly():
    shutil.copytree(RELEASED / "after", "folder")
    Path("folder/store").rename("folder/.straighten")
    assert {record["status"] for record in records("--undo", "folder")} == {"restored"}
    assert contents("folder") == contents(RELEASED / "before")


def test_a_sidecar_of_the_first_release_is_still_ours():
    shutil.copytree(RELEASED / "after", "folder")
    (record,) = records("folder/noted.jpg", "-i", "--angle", 4)
    assert (record["applied"], record["reason"]) == (4, None)
    sidecar = Path("folder/noted.xmp").read_text()
    assert "crs:CropAngle" not in sidecar and 'darktable:enabled="1"' not in sidecar


@posix
def test_nothing_written_is_more_open_than_its_source(here):
    photo("private/a.jpg").chmod(0o600)
    Path("private").chmod(0o700)
    for arguments in (["-o", "out"], ["--sidecar"], ["-i"], ["-n", "--report", "page.html"]):
        records("private", "--angle", 3, *arguments)
    assert [path for path in here.rglob("*") if path.stat().st_mode & 0o077] == []


@posix
def test_a_link_loop_or_a_closed_folder_costs_one_line(monkeypatch):
    photo("a.jpg"), photo("closed/b.jpg")
    Path("loop.jpg").symlink_to("loop.jpg")
    real = os.scandir

    def closed(folder):
        if str(folder).endswith("closed"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))
        return real(folder)

    monkeypatch.setattr(os, "scandir", closed)
    found = records("-ri", "--angle", 90, ".", exit_code=1)
    assert [record["status"] for record in found] == ["straightened", "error", "error"]
    assert [r["status"] for r in records("--undo", "-r", ".", exit_code=1)] == ["restored", "error"]


@posix
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL"])
def test_a_signal_leaves_no_footage_behind(here, name):
    clips.film("a.mp4", clips.views([0] * 2) * 400)
    with start("-qi", "--angle", 3, "a.mp4") as process:
        while not list(here.glob(".straighten-work-*/0*")) and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(getattr(signal, name))
    assert process.returncode != 0
    if name == "SIGKILL":
        records("-i", "--angle", 0, "a.mp4")
    assert list(contents(here)) == ["a.mp4"]


@posix
def test_when_the_records_cannot_be_written_the_run_stops_and_names_what_changed(here):
    original = photo("0.jpg").read_bytes()
    for number in range(1, 200):
        Path(f"{number}.jpg").write_bytes(original)
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "-qi", "--json", "--angle", "3", "."]
    ended = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    *lines, last = ended.stderr.splitlines()
    changed = {path.name for path in here.glob("*.jpg") if path.read_bytes() != original}
    assert ended.returncode == 1 and last.startswith("Error: stopped")
    assert {line.split(":")[0] for line in lines} == changed and len(changed) < 100
