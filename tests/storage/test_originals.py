"""Whatever happens, every photo is whole and its original comes back."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from straighten.storage import files
from tests.running import contents, photo, records, run, shown, start

pytestmark = [
    pytest.mark.usefixtures("here"),
    pytest.mark.skipif(
        sys.platform != "linux", reason="uses Linux's links, signals and attributes"
    ),
]


def turn(*paths, angle=90, exit_code=0):
    return records("-i", "--angle", angle, *paths, exit_code=exit_code)


def test_undo_restores_every_byte_after_several_runs(here):
    photo("a.jpg"), photo("b.png")
    before = contents(here)
    for angle in (90, 4, -7):
        turn(".", angle=angle)
    assert Path(".straighten/originals/1/a.jpg").read_bytes() == before["a.jpg"]
    assert [record["status"] for record in records("--undo", ".")] == ["restored"] * 2
    assert contents(here) == before
    assert not Path(".straighten").exists()


def test_no_backup_leaves_nothing_behind(here):
    turn(photo("a.jpg"), "--no-backup")
    assert os.listdir(here) == ["a.jpg"]  # noqa: PTH208
    assert records("--undo", "a.jpg")[0]["status"] == "skipped"


def test_undo_refuses_an_edited_photo_unless_forced():
    original = photo("a.jpg").read_bytes()
    turn("a.jpg")
    edited = photo("a.jpg", name="coffee").read_bytes()
    assert "--force" in records("--undo", "a.jpg", exit_code=1)[0]["reason"]
    assert Path("a.jpg").read_bytes() == edited
    records("--undo", "--force", "a.jpg")
    assert Path("a.jpg").read_bytes() == original


def test_an_edit_between_two_runs_is_an_original_too():
    original = photo("a.jpg").read_bytes()
    turn("a.jpg")
    edited = photo("a.jpg", name="coffee").read_bytes()
    turn("a.jpg")
    records("--undo", "a.jpg")
    assert Path("a.jpg").read_bytes() == edited
    records("--undo", "--force", "a.jpg")
    assert Path("a.jpg").read_bytes() == original


def test_undo_survives_moving_the_folder():
    original = photo("old/deep/a.jpg").read_bytes()
    turn("old", "-r")
    Path("old").rename("new")
    records("--undo", "-r", "new")
    assert contents("new") == {"deep/a.jpg": original}


def test_a_deleted_photo_comes_back_only_when_named():
    original = photo("a.jpg").read_bytes()
    turn("a.jpg")
    Path("a.jpg").unlink()
    assert records("--undo", ".")[0]["status"] == "skipped"
    records("--undo", "a.jpg")
    assert Path("a.jpg").read_bytes() == original


def test_a_damaged_backup_never_replaces_the_photo():
    turn(photo("a.jpg"))
    result = Path("a.jpg").read_bytes()
    Path(".straighten/originals/1/a.jpg").write_bytes(b"rot")
    assert "damaged" in records("--undo", "--force", "a.jpg", exit_code=1)[0]["reason"]
    assert Path("a.jpg").read_bytes() == result


def test_after_backups_are_dropped_the_next_run_keeps_a_new_one():
    turn(photo("a.jpg"))
    shutil.rmtree(".straighten/originals")
    once = Path("a.jpg").read_bytes()
    turn("a.jpg", angle=5)
    records("--undo", "a.jpg")
    assert Path("a.jpg").read_bytes() == once


@pytest.mark.parametrize(("version", "restored"), [(1, True), (2, False)])
def test_a_version_1_store_opens(version, restored):
    Path("a.jpg").write_bytes(b"new")
    Path(".straighten/originals/1").mkdir(parents=True)
    Path(".straighten/originals/1/a.jpg").write_bytes(b"old")
    change = {
        "file": "a.jpg",
        "original": "cba06b5736faf67e54b07b561eae94395e774c517a7d910a54369e1263ccfbd4",
        "mtime_ns": 10**18,
        "copy": 1,
        "results": ["11507a0e2f5e69d5dfa40a62a1bd7b6ee57e6bcd85c67c9b8431b36fff21c437"],
        "levelled": [],
    }
    Path(".straighten/undo").mkdir()
    record = {"version": version, "photo": "a.jpg", "changes": [change]}
    Path(".straighten/undo/a.jpg.json").write_text(json.dumps(record))
    records("--undo", ".", exit_code=0 if restored else 1)
    assert Path("a.jpg").read_bytes() == (b"old" if restored else b"new")


def test_links_permissions_and_attributes_are_kept():
    real = photo("store/a.jpg")
    original = real.read_bytes()
    real.chmod(0o640)
    os.setxattr(real, "user.rating", b"5")
    Path("soft.jpg").symlink_to(real)
    Path("hard.jpg").hardlink_to(real)

    assert len(turn("soft.jpg", real, real)) == 1
    assert (shown(real).size, Path("hard.jpg").read_bytes()) == ((427, 640), original)
    records("--undo", ".")
    assert real.read_bytes() == original
    assert Path("soft.jpg").is_symlink()
    turn(real)
    assert (real.stat().st_mode & 0o777, os.getxattr(real, "user.rating")) == (0o640, b"5")


def test_a_read_only_file_is_refused(here, monkeypatch):
    photo("a.jpg").chmod(0o444)
    before = contents(here)
    if os.geteuid() == 0:  # Root may write anything.
        monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    assert "read-only" in turn("a.jpg", exit_code=1)[0]["reason"]
    assert contents(here) == before


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
@pytest.mark.parametrize("step", range(3))
def test_a_full_disk_or_read_only_folder_costs_nothing(monkeypatch, step, code):
    original = photo("a.jpg").read_bytes()
    real_pour, writes = files.pour, itertools.count()

    def failing_pour(content, target):
        real_pour(content, target)
        if next(writes) == step:
            raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch:
        patch.setattr(files, "pour", failing_pour)
        assert turn("a.jpg", exit_code=1)[0]["reason"] == os.strerror(code).lower()
    assert Path("a.jpg").read_bytes() == original
    turn("a.jpg")
    records("--undo", "a.jpg")
    assert contents(".") == {"a.jpg": original}


KILLED_AT_A_FLUSH = """
import itertools, os, signal, sys
from straighten.cli.main import run
flushes, last = itertools.count(), int(sys.argv.pop())
os.fsync = lambda _: next(flushes) == last and os.kill(os.getpid(), signal.SIGKILL)
run()
"""


def test_a_kill_at_each_step_leaves_the_photo_whole_and_undoable():
    for step in itertools.count():
        path = photo(f"{step}/a.jpg")
        original = path.read_bytes()
        names = [path, path.with_name("b.jpg")]
        names[1].hardlink_to(path)
        command = [sys.executable, "-c", KILLED_AT_A_FLUSH, "-qi", "--angle=90", path, str(step)]
        killed = subprocess.run(command).returncode == -signal.SIGKILL
        assert all(shown(name).size in ((640, 427), (427, 640)) for name in names)
        assert run("--undo", path).exit_code == 0
        assert all(name.read_bytes() == original for name in names)
        if not killed:
            break
    assert step >= 6


def test_ctrl_c_stops_the_batch_and_undo_works(here):
    original = photo("0.jpg").read_bytes()
    for number in range(1, 400):
        Path(f"{number}.jpg").write_bytes(original)
    with start("--json", "-qi", "--angle", 3, ".", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert 0 < len(records("--undo", ".")) < 400
    assert {path.read_bytes() for path in here.glob("*.jpg")} == {original}


def test_several_processes_on_one_folder_lose_nothing(here):
    paths = [photo(f"{number}.jpg") for number in range(8)]
    before = contents(here)
    processes = [start("-qi", "--angle", angle, *paths, *paths) for angle in (2, 90, -3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    records("--undo", ".")
    assert contents(here) == before
