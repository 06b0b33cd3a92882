"""Names and files that systems treat differently. `.ci/wine` runs these on Windows's Python."""

import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

SAMPLE = Path(__file__).parents[2] / "docs/sample.jpg"
ORIGINAL = SAMPLE.read_bytes()
TURN = ("--angle", "90")
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def statuses(*arguments, stdin=b""):
    command = [sys.executable, "-m", "straighten", "--json", *map(str, arguments)]
    # Wine's desktop process inherits stderr, and would hold a pipe open.
    with tempfile.TemporaryFile() as log:
        printed = subprocess.run(command, input=stdin, stdout=-1, stderr=log, timeout=90).stdout
        log.seek(0)
        print(messages := log.read().decode(errors="replace"))
    assert "Traceback" not in messages
    return [json.loads(line)["status"] for line in printed.splitlines()]


def photo(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(SAMPLE, name))


def test_the_main_job_and_undo():
    path = photo("a.jpg")
    assert statuses(path) == ["straightened"]
    assert statuses(path, "--inplace") == ["straightened"]
    assert path.read_bytes() == Path("straightened/a.jpg").read_bytes() != ORIGINAL
    assert statuses(path, "--undo") == ["restored"]
    assert path.read_bytes() == ORIGINAL
    assert sorted(os.listdir()) == ["a.jpg", "straightened"]  # noqa: PTH208


def test_spaces_accents_brackets_and_long_names():
    names = ["my photo.jpg", "été 写真.jpg", "p[1].jpg", "100% & $x;.jpg", "n" * 150 + ".jpg"]
    paths = [photo(f"trip [2024]/{name}") for name in [*names, "console.jpg", "nul_1.jpg"]]
    assert statuses(*paths, "-i", *TURN) == ["straightened"] * len(paths)
    listing = "\r\n".join(map(str, paths)).encode("utf-16")
    assert statuses("--undo", "--files-from", "-", stdin=listing) == ["restored"] * len(paths)
    assert {path.read_bytes() for path in paths} == {ORIGINAL}


def test_a_path_of_over_260_characters():
    path = photo(Path(*["folder " * 8 + "x"] * 5, "n" * 240 + ".jpg").absolute())
    assert statuses(path, "-i", *TURN) == ["straightened"]
    assert statuses(path, "--undo") == ["restored"]
    assert path.read_bytes() == ORIGINAL


def test_names_that_differ_only_in_case_lose_nothing():
    first, second = photo("one/a.jpg"), photo("two/A.JPG")
    second.write_bytes(ORIGINAL + b"another")
    for path in (first, second):
        assert statuses(path, "-o", "out", *TURN) == ["straightened"]
    results = {path.read_bytes() for path in Path("out").iterdir() if path.is_file()}
    assert len(results) == 2


def test_processes_take_turns_in_one_folder():
    paths = [photo(f"{number}.jpg") for number in range(6)]
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(lambda _: statuses(".", "-i", *TURN), range(3)):
            assert len(found) == 6 and "error" not in found
    assert statuses(".", "--undo") == ["restored"] * 6
    assert {path.read_bytes() for path in paths} == {ORIGINAL}


@on_windows
def test_a_name_in_another_case_is_the_same_photo():
    path = photo("Holiday.jpg")
    assert statuses("holiday.JPG", "HOLIDAY.jpg", "-i", *TURN) == ["straightened"]
    assert statuses(".", "--undo") == ["restored"]
    assert (os.listdir(), path.read_bytes()) == (["Holiday.jpg"], ORIGINAL)  # noqa: PTH208


@on_windows
def test_patterns_and_the_home_folder_are_expanded(monkeypatch, tmp_path):
    photo("br [2024]/a.jpg"), photo("br [2024]/b.jpg")
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    assert statuses("~\\br [2024]\\*.jpg", "-n", *TURN) == ["straightened"] * 2


@on_windows
def test_a_reserved_name_is_an_error_and_the_batch_goes_on():
    assert statuses("NUL", "aux.jpg", photo("a.jpg"), "-i", *TURN)[-1] == "straightened"


@on_windows
def test_a_read_only_photo_stays_and_can_be_copied():
    (path := photo("a.jpg")).chmod(stat.S_IREAD)
    if os.access(path, os.W_OK):
        pytest.skip("this system lets anyone write")
    assert statuses(path, "-i", *TURN) == ["error"]
    assert statuses(path, *TURN) == statuses(path, *TURN) == ["straightened"]
    assert path.read_bytes() == ORIGINAL


@on_windows
def test_a_photo_that_another_program_holds_open_stays_whole():
    held, free = photo("a.jpg"), photo("b.jpg")
    with held.open("rb"):
        assert statuses(held, free, "-i", *TURN) == ["error", "straightened"]
    assert held.read_bytes() == ORIGINAL
    assert statuses(held, "-i", *TURN) == ["straightened"]
    assert statuses(".", "--undo") == ["restored"] * 2
    assert held.read_bytes() == free.read_bytes() == ORIGINAL
