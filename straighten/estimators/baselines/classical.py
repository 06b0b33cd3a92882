"""The baselines of Fischer et al., section 3.3: the strongest direction is taken to be level."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from straighten.decide import belief
from straighten.decide.belief import Floats
from straighten.decide.evidence import Estimate
from straighten.estimators.shipped import MODELS
from straighten.options import Method, Options

Plane = NDArray[np.float32]

CALIBRATION = MODELS / "classical.json"
TILTS = np.arange(-45, 45, 0.5)
# The (down, right) normals of lines that each tilt makes upright, then of those it makes level.
_RADIANS = np.radians(np.append(TILTS, TILTS + 90))
_NORMALS = np.column_stack([np.sin(_RADIANS), np.cos(_RADIANS)]).astype(np.float32)

WORKING_PIXELS = 400
FADED_SHARE = 0.1
FAINTEST = 1e-3
# Standard deviations, in pixels.
LINE_AND_AROUND = (0.6, 3.0)
HOUGH_POWER = 6
SPECTRUM_SIDE = 512
# In cycles across the spectrum. Lower ones have no clear direction; higher ones show the pixels.
FREQUENCIES = np.arange(10, 200, dtype=np.float32)
RIVAL_DISTANCE = 3.0


def _fade(shape: tuple[int, ...]) -> Plane:
    """Weights that fall to zero at the frame, whose own sides would otherwise vote for 0°."""
    inward = (0.5 - abs(np.linspace(-0.5, 0.5, side)) for side in shape)
    rows, columns = (np.sin(np.pi / 2 * np.minimum(1, each / FADED_SHARE)) ** 2 for each in inward)
    return np.outer(rows, columns).astype(np.float32)


def _prewitt_edges(grey: Plane) -> Plane:
    """The length of edge in each pixel, since a slanted edge crosses fewer than a level one."""
    slope, even = np.array([-1.0, 0.0, 1.0]), np.ones(3)
    across = abs(cv2.sepFilter2D(grey, -1, slope, even))
    down = abs(cv2.sepFilter2D(grey, -1, even, slope))
    strength = np.hypot(across, down)
    crest = np.where(
        across > down, cv2.dilate(strength, even[None]), cv2.dilate(strength, even[:, None])
    )
    edges = (strength >= crest) & (strength > 2 * np.sqrt(np.mean(strength**2)) + FAINTEST)
    return np.asarray(edges * strength / (np.maximum(across, down) + FAINTEST), np.float32)


def _canny_edges(grey: Plane) -> Plane:
    """The length of edge in each pixel. Past 22.5°, Canny draws a staircase of more pixels."""
    # Canny takes whole numbers, and rounding faint gradients would bend them towards the grid.
    smooth = cv2.GaussianBlur(16 * grey, (0, 0), 1.4)
    gradients = np.array([cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)], np.float32)
    strength = np.hypot(*gradients)
    strong = float(np.quantile(strength, 0.7))
    across, down = gradients.astype(np.int16)
    edges = cv2.Canny(across, down, 0.4 * strong, strong, L2gradient=True) > 0
    less, more = abs(gradients).min(axis=0), abs(gradients).max(axis=0)
    pixels = more + less * (less > np.tan(np.pi / 8) * more)
    return np.asarray(edges * strength / (pixels + FAINTEST), np.float32)


def _hough(edges: Plane) -> Floats:
    """For each normal, the length of edge on each line, less the average of the lines around it.

    That average follows the frame's shape, and would favour its long side or its diagonals.
    """
    weights = (edges * _fade(edges.shape))[edges > 0].astype(float)
    # Pixel centres line up at 0° and 45°. Points scattered within their pixels do not.
    scatter = np.random.default_rng(0).random((len(weights), 2))
    # A row of pixels must not fall into a single cell, as no slanted line does.
    centre = np.floor_divide(edges.shape, 2) + 1 / 3
    points = (np.argwhere(edges) + scatter - centre).astype(np.float32)
    lines = ((points @ normal + WORKING_PIXELS).astype(int) for normal in _NORMALS)
    counts = np.array([np.bincount(each, weights, 2 * WORKING_PIXELS) for each in lines], float)
    line, around = (cv2.GaussianBlur(counts, (19, 1), width) for width in LINE_AND_AROUND)
    return np.subtract(line, around, dtype=float)


def _hough_variance(grey: Plane) -> Floats:
    return np.asarray(_hough(_prewitt_edges(grey)).var(axis=1))


def _hough_power(grey: Plane) -> Floats:
    return np.asarray((_hough(_canny_edges(grey)).clip(0) ** HOUGH_POWER).sum(axis=1))


def _fourier(grey: Plane) -> Floats:
    """Sampled along rays, since the spectrum's own cells crowd onto its axes and diagonals."""
    fade = _fade(grey.shape)
    faded = (grey - np.average(grey, weights=fade)) * fade
    spectrum = np.fft.fftshift(abs(np.fft.fft2(faded, (SPECTRUM_SIDE, SPECTRUM_SIDE))))
    rows, columns = _NORMALS.T[..., None] * FREQUENCIES + SPECTRUM_SIDE // 2
    # A ray's share of the spectrum widens with the frequency.
    return np.asarray(cv2.remap(spectrum, columns, rows, cv2.INTER_LINEAR) @ FREQUENCIES, float)


SCORERS: dict[Method, Callable[[Plane], Floats]] = {
    "hough-var": _hough_variance,
    "hough-pow": _hough_power,
    "fourier": _fourier,
}


def scores_of(image: Image.Image, method: Method) -> Floats:
    """Positive scores for each of `TILTS`: a row for upright lines, and one for level lines."""
    grey = image.convert("L")
    grey.thumbnail((WORKING_PIXELS, WORKING_PIXELS), Image.Resampling.LANCZOS)
    unfolded = SCORERS[method](np.asarray(grey, np.float32))
    return unfolded.reshape(2, -1) + 1e-9


def fold(angles: Floats) -> Floats:
    """These methods cannot tell angles a quarter turn apart."""
    return (angles + 45) % 90 - 45


def doubts_of(scores: Floats) -> Floats:
    """The signs that tell how far off the best of the scores may be."""
    folded = scores.sum(axis=0)
    distances = abs(fold(TILTS - TILTS[folded.argmax()]))
    heights = np.log(folded / np.median(folded))
    # Receding lines make a sharp peak too, but seldom one that lines across them share.
    near = scores[:, distances <= 1].max(axis=1)
    shared = np.log(near / np.median(scores, axis=1)).min()
    excess = heights.clip(0) ** 4 + 1e-12
    signs = [
        0.02 + heights.max(),
        0.02 + heights.max() - heights[distances > RIVAL_DISTANCE].max(),
        0.05 + max(shared, 0),
        0.1 + np.average(distances, weights=excess),
    ]
    return np.append(np.log(signs), 1)


def support_of(tilt: float, error: float) -> Floats:
    """The signs that applying `tilt` helps.

    These methods miss by far more often than `belief` allows for, so its odds are only one sign.
    """
    chance = belief.tilt_confidence(tilt, error)
    return np.array([np.log((chance + 1e-3) / (1 - chance + 1e-3)), np.log(error), 1])


@dataclass(frozen=True)
class Weights:
    """One method's calibration, fitted by models.training.calibrate_classical."""

    doubts: list[float]  # They give the logarithm of the error.
    support: list[float]  # They give the log odds that the tilt helps.


@functools.cache
def shipped_weights(method: Method) -> Weights:
    return Weights(**json.loads(CALIBRATION.read_bytes())[method])


def estimate(image: Image.Image, options: Options) -> Estimate:
    """The photo is taken to be the right way up, so the turn is 0 and not in doubt."""
    scores = scores_of(image, options.method)
    folded = scores.sum(axis=0)
    # Among equals, as in a blank frame, the smallest tilt wins.
    order = np.lexsort((abs(TILTS), -folded, abs(TILTS) > options.max_tilt))
    tilt = float(TILTS[order[0]])
    if folded[order[0]] < folded.max():
        # The direction that the method believes in is out of range.
        return Estimate(0, tilt, 1.0, 0.0, 45.0)
    weights = shipped_weights(options.method)
    error = min(float(np.exp(doubts_of(scores) @ weights.doubts)), 45.0)
    confidence = float(1 / (1 + np.exp(-support_of(tilt, error) @ weights.support)))
    return Estimate(0, tilt, 1.0, confidence, error)
