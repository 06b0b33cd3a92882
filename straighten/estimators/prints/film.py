"""A strip of film: frames of one size at even steps, with bare film between them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from straighten.estimators.prints import edges, ground
from straighten.estimators.prints.boxes import Box, Floats, Pixels, normals, size_of

SHORTEST_STRIP = 2.0  # In its own widths.
# From one frame to the next, in widths of the strip: half frames, up to 6 × 9.
PITCHES = np.geomspace(0.5, 1.75, 400)
BARE = 10  # In 8-bit levels from the film's own colour.


@dataclass(frozen=True)
class Frames:
    boxes: list[Box]
    is_negative: bool


def _laid_level(pixels: Pixels, box: Box) -> tuple[Pixels, int]:
    """Lengthwise from left to right, and the axis of the box that this is."""
    axis = int(box.sides.argmax())
    along, across = normals(box.tilt)[[axis, 1 - axis]]
    corner = -box.reach[axis + 2] * along - box.reach[3 - axis] * across
    matrix = np.column_stack([along, across, corner + (along + across - 1) / 2])
    size = round(box.sides[axis]), round(box.sides[1 - axis])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), axis


def _gaps(is_bare: Floats, width: int) -> Floats | None:
    """The middles of the gaps, with one more beyond each end."""
    length, best = len(is_bare), (0.0, np.empty(0))
    for pitch in (PITCHES * width)[PITCHES * width < 0.55 * length]:
        teeth = np.arange(0, pitch)[:, None] + pitch * np.arange(-1, length / pitch + 1)
        inner = (teeth > 0.5 * pitch) & (teeth < length - 0.5 * pitch)
        found = is_bare[teeth.clip(0, length - 1).astype(int)]
        scores = np.where(inner, found, 1).min(axis=1).round(1) * (found * inner).sum(axis=1)
        scores[np.where(inner, found, 1).min(axis=1) < 0.7] = 0
        if scores.max() > best[0]:
            best = float(scores.max()), teeth[scores.argmax()]
    return best[1] if best[0] else None


def _frames(pixels: Pixels, strip: Box) -> Frames | None:
    """Bare film is the brightest even colour of a negative, and the darkest of a slide."""
    film, axis = _laid_level(pixels, strip)
    width = len(film)
    middle = cv2.blur(film, (1, 5))[width // 4 : -width // 4, width // 3 : -width // 3]
    columns = np.median(middle, axis=0)
    even = columns[np.quantile(abs(middle - columns).max(axis=2), 0.97, axis=0) < BARE]
    if not len(even):
        return None
    levels = even.mean(axis=1)
    bright, dark = (
        np.median(even[abs(levels - end) < BARE], axis=0) for end in (levels.max(), levels.min())
    )
    # A negative's is never as white as the border of a print.
    is_film = bright.max() < 228 or bright[0] - bright[2] > 40
    for base, is_negative in ((bright, is_film), (dark, False)):
        if cuts := _cuts(film, base):
            return Frames(
                [strip.grown(-(cut[[1, 0, 3, 2]] if axis else cut)) for cut in cuts],
                bool(is_negative),
            )
    return None


def _cuts(film: Pixels, base: Floats) -> list[Floats] | None:
    """How far each frame lies within the strip's right, bottom, left and top side."""
    width, length = film.shape[:2]
    shown = ground.distance(cv2.blur(film, (3, 3)), base) > BARE
    is_bare = (shown[width // 4 : -width // 4].mean(axis=0) < 0.05).astype(float)
    gaps = _gaps(np.convolve(is_bare, [0.2, 0.6, 0.2], "same"), width)
    if gaps is None or is_bare.mean() > 0.5:
        return None
    pitch, spans = gaps[1] - gaps[0], []
    for start in gaps[:-1]:
        first = max(0, round(start))
        used = first + np.flatnonzero(is_bare[first : max(0, round(start + pitch))] == 0)
        if len(used) > 0.5 * pitch:
            spans.append((used[0], used[-1] + 1))
    if len(spans) < 2:
        return None
    # Sprocket holes lie beyond a bare margin.
    is_margin = shown[:, is_bare == 0].mean(axis=1) < 0.25
    top = width // 2 - np.append(is_margin[width // 2 - 1 :: -1], True).argmax()
    bottom = width // 2 + np.append(is_margin[width // 2 :], True).argmax()
    if bottom - top < 0.5 * width:
        return None
    return [np.array([length - stop, width - bottom, start, top]) for start, stop in spans]


def strips_in(pixels: Pixels, sharper: Callable[[], Pixels]) -> Iterator[Frames]:
    """On a ground, or filling the picture. Their boxes are in the pixels of `sharper`'s picture."""
    whole = Box.frame(size_of(pixels))
    if whole.sides.max() > SHORTEST_STRIP * whole.sides.min() and (
        frames := _frames(sharper(), Box.frame(size_of(sharper())))
    ):
        yield frames
        return
    rim = np.median(np.vstack([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]), axis=0)
    for outline in ground.outlines(ground.distance(pixels, rim) > 16, 0.015, 1):
        box = Box.around(outline, cv2.minAreaRect(outline)[2])
        is_long = box.sides.max() > SHORTEST_STRIP * box.sides.min()
        if is_long and cv2.contourArea(outline) > 0.85 * box.area:
            scale = sharper().shape[1] / pixels.shape[1]
            box = edges.aligned(sharper(), box.scaled(scale), 3 * scale).box
            if frames := _frames(sharper(), edges.settled(sharper(), box, 4 * scale, scale)[0]):
                yield frames
