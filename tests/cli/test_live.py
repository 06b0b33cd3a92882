"""The live view, with a file as its source."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from PIL import Image

from straighten.cli.live.showing import pairs
from straighten.errors import PhotoError
from straighten.options import Options
from tests.clips import SIZE, film, noisy_estimator, rocking, tilts_of, views
from tests.samples import difference

pytestmark = pytest.mark.usefixtures("here")
needs_xvfb = pytest.mark.skipif(not shutil.which("xvfb-run"), reason="Xvfb is not installed")


class AtOnce(Executor):
    def submit(self, work, *arguments):
        future = Future()
        future.set_result(work(*arguments))
        return future


class Never(Executor):
    def submit(self, work, *arguments):
        return Future()


@pytest.fixture
def panes(monkeypatch):
    def shown(images, worker=None, **options):
        monkeypatch.setattr("straighten.estimators.motion.survey.estimate_scene", noisy_estimator())
        film("a.mkv", images, "ffv1")
        both = [pixels for _, pixels in pairs("a.mkv", Options(**options), worker or AtOnce())]
        return [[Image.fromarray(np.hsplit(each, 2)[side]) for each in both] for side in (0, 1)]

    return shown


def test_a_rocking_picture_settles_level_beside_the_original(panes):
    truth = rocking(45)
    before, after = panes(views(truth), crop="none")
    assert abs(tilts_of(before[:5]) - truth[:5]).max() < 0.2
    zooms = [max(abs(np.sin(t)) * 1.5 + np.cos(t), 1) for t in np.radians(truth)]
    restored = [
        image.resize([round(side * zoom) for side in SIZE])
        for image, zoom in zip(after, zooms, strict=True)
    ]
    assert abs(tilts_of(restored[25:])).max() < 0.5


def test_the_zoom_hides_the_corners(panes):
    _, after = panes(views(rocking(25)))
    assert min(np.asarray(image).max(axis=2).min() for image in after) > 0


def test_only_past_frames_count(panes):
    images = views(rocking(20))
    assert panes(images[:12])[1] == panes(images)[1][:12]


def test_a_steady_level_picture_is_not_touched(panes):
    before, after = panes(views([0] * 20))
    assert before == after


def test_no_frame_waits_for_an_estimate(panes):
    before, after = panes(views([6] * 5), Never())
    assert (len(after), before) == (5, after)


@pytest.mark.parametrize(
    ("source", "reason"), [("gone.mp4", "no such file"), ("notes.mp4", "invalid data")]
)
def test_a_source_that_cannot_be_read_says_why(here, source, reason):
    (here / "notes.mp4").write_text("no video")
    with pytest.raises(PhotoError, match=reason):
        next(pairs(source, Options(), Never()))


def run(code, *launcher):
    start = (
        "from straighten.options import Options\nfrom straighten.cli.live import showing as live\n"
    )
    blind = {name: value for name, value in os.environ.items() if name != "DISPLAY"}
    command = [*launcher, sys.executable, "-c", start + code]
    return subprocess.run(command, capture_output=True, text=True, env=blind, timeout=120)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_it_says_so():
    film("a.mp4", views([0]))
    last_line = run("live.show_live('a.mp4', Options())").stderr.splitlines()[-1]
    assert "PhotoError: --live needs a display" in last_line


WATCH = """
import tkinter
from PIL import ImageGrab

live.show_live("a.mp4", Options(device="cpu"))
for way in ("q", "<Escape>", "close"):
    for count, _ in enumerate(live.play("a.mp4", Options(angle=180), paced=False), 1):
        root = tkinter._default_root
        if count == 3:
            ImageGrab.grab((0, 0, root.winfo_width(), root.winfo_height())).save("screen.png")
            root.focus_force()
            root.update()
            if way == "close":
                root.tk.call(root.protocol("WM_DELETE_WINDOW"))
            else:
                root.event_generate(way)
    print(count)
"""


@needs_xvfb
def test_the_window_shows_both_pictures_until_the_end_a_key_or_its_closing():
    (image,) = views([0])
    film("a.mp4", [image] * 6)
    ended = run(WATCH, "xvfb-run", "-a", "-s", "-screen 0 640x480x24")
    assert (ended.returncode, ended.stderr, ended.stdout.split()) == (0, "", ["3"] * 3)
    with Image.open("screen.png") as screen:
        left, right = (Image.fromarray(half) for half in np.hsplit(np.asarray(screen), 2))
    assert difference(left, image) < 4
    assert difference(right, image.rotate(180)) < 4
