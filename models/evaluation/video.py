"""Measure the tilt and jitter that remain in clips filmed inside level PANORAMAS.

Each clip is written by the product and decoded again. The rotation that each frame was given is
then found by aligning its pixels with those of the original frame.
"""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import av
import click
import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from models.panoramas import render
from models.photos import Split, panoramas_in
from straighten.decide.belief import Floats
from straighten.decide.motion.levelling import level
from straighten.estimators.motion.survey import survey
from straighten.formats.video.clip import Clip
from straighten.options import Options

OPTIONS = Options(device="cpu")
SIZE, RATE, FRAMES = (480, 270), 15, 30
_TIMES = np.arange(FRAMES) / RATE
_ROCKING = 8 * np.sin(2 * np.pi * _TIMES / 1.6)
# Each frame's true correction, and the degrees a second by which the camera pans.
MOVES = {
    "Rocking ±8°": (_ROCKING, 0),
    "Rocking ±8°, panning 15°/s": (_ROCKING, 15),
    "Level, panning 15°/s": (np.zeros(FRAMES), 15),
}


def film(path: Path, images: Iterable[Image.Image]) -> None:
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", RATE, {"crf": "20", "preset": "ultrafast"})
        stream.cctx.width, stream.cctx.height = SIZE
        for image in images:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(image))))
        output.mux(stream.encode())


def _greys(path: Path) -> Iterator[NDArray[np.float32]]:
    with av.open(path, "r") as source:
        for frame in source.decode(video=0):
            yield frame.to_ndarray(format="gray").astype(np.float32)


def given_rotations(before: Path, after: Path, guesses: Floats) -> Floats:
    """The search for each frame's rotation starts at its guess."""
    found = []
    for old, new, guess in zip(_greys(before), _greys(after), guesses, strict=True):
        centre = (np.array(new.shape[::-1]) - 1) / 2
        start = cv2.getRotationMatrix2D(centre.tolist(), -guess, 1).astype(np.float32)
        start[:, 2] += np.subtract(old.shape, new.shape)[::-1] / 2
        until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-6)
        matrix = cv2.findTransformECC(new, old, start, cv2.MOTION_EUCLIDEAN, until)[1]
        found.append(np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0])))
    return np.array(found, float)


def _remaining(view: Callable[[float, float], Image.Image], move: str) -> tuple[bool, Floats]:
    """Whether the clip was changed, and the tilt left in each of its frames."""
    truth, pan = MOVES[move]
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "before.mp4"), Path(folder, "after.mp4")
        film(before, map(view, pan * _TIMES, truth))
        clip = Clip(before)
        decision = level(survey(clip.footage(), OPTIONS), OPTIONS)
        if decision.status != "straightened":
            return False, truth
        if decision.correction.turn:
            return True, truth - decision.correction.turn
        clip.write([decision.correction], after)
        return True, truth - given_rotations(before, after, truth)


def _camera(path: Path, random: np.random.Generator) -> Callable[[float, float], Image.Image]:
    with Image.open(path) as image:
        panorama = np.asarray(image.convert("RGB"))
    yaw, pitch = random.uniform(0, 360), random.uniform(-10, 10)
    return lambda panned, tilt: render(
        panorama, SIZE, yaw=yaw + panned, pitch=pitch, correction=tilt, field_of_view=70
    )


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


@click.command(help=__doc__)
@click.argument("panoramas", type=click.Path(exists=True, path_type=Path))
@click.option("--split", type=click.Choice(["tune", "test"]), default="test", show_default=True)
@click.option("--scenes", default=7, show_default=True, help="How many panoramas to film in.")
def main(panoramas: Path, split: Split, scenes: int) -> None:
    paths = panoramas_in(panoramas, split)
    random = np.random.default_rng(0)
    outcomes: dict[str, list[tuple[bool, Floats]]] = {move: [] for move in MOVES}
    for path in paths[:: max(1, len(paths) // scenes)][:scenes]:
        view = _camera(path, random)
        for move, clips in outcomes.items():
            clips.append(_remaining(view, move))
    print("| Camera | Changed | Under 0.5° RMS | Median RMS | Worst RMS | Median jitter |")
    print("|---" * 6 + "|")
    for move, clips in outcomes.items():
        left = np.array([_rms(tilts) for _, tilts in clips])
        jitter = np.median([_rms(np.diff(tilts)) for _, tilts in clips])
        print(
            f"| {move} | {sum(changed for changed, _ in clips)} of {len(clips)}",
            f"| {(left < 0.5).sum()} | {np.median(left):.2f}° | {left.max():.2f}°",
            f"| {jitter:.3f}° |",
        )


if __name__ == "__main__":
    main()
