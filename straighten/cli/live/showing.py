"""Show a camera, a stream or a file beside its levelled picture."""

import math
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing

import cv2
import numpy as np
from PIL import Image

from straighten.cli.live.window import Window
from straighten.decide import policy
from straighten.decide.motion.evidence import Pixels
from straighten.errors import PhotoError, Skip
from straighten.estimators.motion.tracking import TRACKED_PIXELS
from straighten.formats.video.sources import is_camera, live_frames
from straighten.geometry import rotation
from straighten.options import Options
from straighten.pipeline.following import Follower

PANE_PIXELS = 640
# The zoom that hides the corners lets go this slowly, in seconds, so that it does not pump.
ZOOM_MEMORY = 20.0


def _covering_zoom(pixels: Pixels, angle: float) -> float:
    size = np.array(pixels.shape[1::-1])
    return float((abs(rotation(angle)) @ size / size).max())


def _rotated(pixels: Pixels, angle: float, zoom: float) -> Pixels:
    height, width = pixels.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), angle, zoom)
    return np.asarray(cv2.warpAffine(pixels, matrix, (width, height)), np.uint8)


def pairs(source: str, options: Options, worker: Executor) -> Iterator[tuple[float, Pixels]]:
    """Each frame's time, and its picture with the levelled one on its right."""
    follower = Follower(options, worker)
    zoom, last = 1.0, -math.inf
    for frame in live_frames(source):
        pane, found = frame.colour(PANE_PIXELS), options.angle
        if found is None:
            found = follower.angle(frame.time, frame.grey(TRACKED_PIXELS), pane)
        correction = policy.obey(found, options).correction
        limit = options.max_tilt if options.angle is None else 45
        angle = correction.turn + min(max(correction.tilt, -limit), limit)
        needed = _covering_zoom(pane, angle)
        zoom = max(needed, zoom ** math.exp((last - frame.time) / ZOOM_MEMORY))
        last = frame.time
        levelled = _rotated(pane, angle, 1 / needed if options.crop == "none" else zoom)
        yield frame.time, np.hstack([pane, levelled])


def _on_time(timed: Iterable[tuple[float, Pixels]]) -> Iterator[tuple[float, Pixels]]:
    """Wait for each frame's moment. After a stall or a jump in time, the clock starts afresh."""
    start = -math.inf
    for moment, pixels in timed:
        early = start + moment - time.monotonic()
        if abs(early) > 1:
            start = time.monotonic() - moment
        elif early > 0:
            time.sleep(early)
        yield moment, pixels


def play(source: str, options: Options, *, paced: bool) -> Iterator[float]:
    """Show frame after frame, and yield each one's time. Unless `paced`, as fast as they come."""
    with closing(Window()) as window, ThreadPoolExecutor(1) as worker:
        timed = pairs(source, options, worker)
        for moment, pixels in _on_time(timed) if paced else timed:
            window.show(Image.fromarray(pixels))
            if not window.is_open:
                return
            yield moment


def show_live(source: str, options: Options) -> None:
    """Until the source ends, q or Esc is pressed, or the window is closed."""
    try:
        for _ in play(source, options, paced=not is_camera(source)):
            pass
    except Skip as skip:
        raise PhotoError(str(skip)) from skip
