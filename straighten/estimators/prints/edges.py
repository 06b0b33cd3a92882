"""Move a rough box onto the edges of the paper, to a fraction of a pixel."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from straighten.estimators.prints.boxes import (
    Box,
    Floats,
    Mask,
    Pixels,
    depth_in_frame,
    normals,
    size_of,
)

# A side is averaged in this many stretches, which evens out grain, dust and a deckled edge.
STRETCHES = 28
_ALONG = (np.arange(1, STRETCHES - 1) + 0.5) / STRETCHES - 0.5
# Corners may be rounded, torn or under a mount.
_USED = 0.94
# The least step that counts as an edge, in 8-bit levels a pixel.
_FAINTEST = 0.8
# An edge stands out from this many pixels to each side.
_SURROUND = 7
# As a share of the shorter side.
_WIDEST_BORDER = 0.16


@dataclass(frozen=True)
class Strip:
    """The pixels across one side. Rows are stretches, and columns go outward."""

    samples: Pixels  # Stretches × pixels along × columns × bands.
    offsets: Floats  # Of each column, from the side.
    seen: Mask  # The stretches in which the side is within the frame.

    @cached_property
    def colours(self) -> Floats:
        """Each stretch is blended with its neighbours, so that no wave survives."""
        means = self.samples.mean(axis=1, dtype=np.float32)
        return np.asarray((means[:-2] + 2 * means[1:-1] + means[2:]) / 4)

    @cached_property
    def steps(self) -> Floats:
        change = np.abs(np.gradient(self.colours, axis=1))
        return np.asarray(np.maximum.reduce([change[..., band] for band in range(3)]))

    def support(self) -> Floats:
        """For each column, the share of the stretches that have an edge there."""
        steps = self.steps
        padded = np.pad(steps, ((0, 0), (_SURROUND, _SURROUND)), mode="reflect")
        windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _SURROUND + 1, axis=1)
        usual = np.sort(windows, axis=2)[..., _SURROUND - 2]
        peaks = windows[..., _SURROUND - 1 : _SURROUND + 2].max(axis=2)
        return np.asarray((peaks > _FAINTEST + 3 * usual)[self.seen].mean(axis=0))

    def strength(self) -> Floats:
        """For each column, the step that most stretches reach."""
        return np.asarray(np.median(self.steps[self.seen], axis=0))

    def lines(self, least_support: float) -> list[int]:
        """The columns of straight edges, from the inside out."""
        strength = self.strength()
        peaks = (strength >= np.roll(strength, 1)) & (strength > np.roll(strength, -1))
        peaks[[0, -1]] = False
        return np.flatnonzero(peaks & (self.support() >= least_support)).tolist()


def strip_of(pixels: Pixels, box: Box, side: int, inward: float, outward: float) -> Strip | None:
    """None for a side that lies along the frame or beyond it."""
    start, end = box.corners[side - 1], box.corners[side]
    middle, span, normal = (start + end) / 2, (end - start) * _USED, normals(box.tilt)[side]
    seen = depth_in_frame(middle + _ALONG[:, None] * span, size_of(pixels)) > 1.5
    if seen.mean() < 0.3:
        return None
    offsets = np.arange(-math.ceil(inward), math.ceil(outward) + 1.0)
    rows = STRETCHES * max(1, round(math.hypot(*span) / STRETCHES / 1.5))
    origin = middle - span / 2 + span / rows / 2 + offsets[0] * normal - 0.5
    samples = cv2.warpAffine(
        pixels,
        np.column_stack([normal, span / rows, origin]),
        (len(offsets), rows),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return Strip(samples.reshape(STRETCHES, -1, len(offsets), 3), offsets, seen)


def _slant(strip: Strip, most: float) -> tuple[float, float]:
    """How many pixels the clearest line drifts outward over the strip, and the doubt in that."""
    steps, along = strip.steps[strip.seen], _ALONG[strip.seen]
    rows, last = np.arange(len(along))[:, None], steps.shape[1] - 1
    drifts = np.arange(-math.ceil(most), math.ceil(most) + 1)
    paths = (drifts[:, None] * along).round().astype(int)[..., None] + np.arange(last + 1)
    # The root keeps a short, strong edge in the picture from outvoting a long, faint one.
    votes = np.sqrt(steps)[rows, paths.clip(0, last)].sum(axis=1)
    best, column = np.unravel_index(votes.argmax(), votes.shape)
    near = (paths[best, :, column, None] + np.arange(-4, 5)).clip(0, last)
    weights = steps[rows, near] ** 2 + 1e-6
    found = (near * weights).sum(axis=1) / weights.sum(axis=1)
    clear = weights.max(axis=1) > _FAINTEST**2
    if clear.sum() < STRETCHES / 4:
        return 0.0, math.inf
    found, along = found[clear], along[clear]
    first, second = np.triu_indices(len(along), 1)
    drift = np.median((found[second] - found[first]) / (along[second] - along[first]))
    misses = np.abs(found - drift * along - np.median(found - drift * along))
    scatter = 0.05 + 1.5 * np.median(misses)
    kept = misses < 3 * scatter
    doubt = 1.5 * scatter / along[kept].std() / math.sqrt(kept.sum())
    return float(np.polyfit(along[kept], found[kept], 1)[0]), float(doubt)


class Alignment(NamedTuple):
    box: Box
    doubt: float  # In its tilt, in degrees.
    skew: float  # The degrees by which the clear sides disagree: paper is square, a view is not.


def aligned(pixels: Pixels, box: Box, slack: float) -> Alignment:
    """Turn a box whose sides are within `slack` pixels of edges to run along them."""
    measured = []
    for side in range(4):
        if strip := strip_of(pixels, box, side, slack + 3, slack + 3):
            length = box.sides[1 - side % 2] * _USED
            measured.append(np.degrees(np.divide(_slant(strip, 1.5 * slack), length)))
    slants, doubts = np.reshape(measured, (-1, 2)).T
    if not (doubts < 0.5).any():
        return Alignment(box, math.inf, math.inf)
    weights = 1 / (doubts + 0.01) ** 2
    agreed = slants[(np.abs(slants - slants[:, None]) @ weights).argmin()]
    weights *= np.abs(slants - agreed) < 0.3 + 2 * doubts
    slant = float(np.average(slants, weights=weights))
    skew = max(0, (slants - 2 * doubts).max() - (slants + 2 * doubts).min())
    return Alignment(box.tilted(box.tilt - slant), float(weights.sum() ** -0.5), float(skew))


def _paper_edge(strip: Strip, lines: list[int], shadow: float) -> float:
    """The outermost line, unless that is only the far side of the paper's shadow."""
    strength = strip.strength()
    column = max((line for line in lines if line >= lines[-1] - shadow), key=strength.__getitem__)
    before, peak, after = strength[column - 1 : column + 2]
    return float(strip.offsets[column] + (after - before) / (4 * peak - 2 * before - 2 * after))


def settled(pixels: Pixels, box: Box, inward: float, outward: float) -> tuple[Box, Floats]:
    """Move each side onto an edge, and give the share of it that shows; NaN along the frame."""
    moves, supports = np.zeros(4), np.full(4, np.nan)
    for side in range(4):
        strip = strip_of(pixels, box, side, inward + _SURROUND, outward + _SURROUND)
        if strip is None:
            continue
        lines = [line for line in strip.lines(0.55) if -inward <= strip.offsets[line] <= outward]
        if lines:
            moves[side] = _paper_edge(strip, lines, 0.012 * float(box.sides.max()))
        supports[side] = strip.support()[np.abs(strip.offsets - moves[side]) < 1.5].max()
    return box.grown(moves), supports


def completed(pixels: Pixels, box: Box, side: int) -> Box:
    """Move a side that shows no edge out to one, past a sky or a shade of the ground's colour."""
    strip = strip_of(pixels, box, side, _SURROUND, box.sides[side % 2])
    if strip is None or not (lines := [line for line in strip.lines(0.6) if line > _SURROUND]):
        return box
    # The edge of the page, or of the next print, leads to something other than the ground.
    beside = strip_of(pixels, box, (side + 2) % 4, 0, _SURROUND)
    beyond = strip.colours[:, : lines[0] + _SURROUND][:, -1]
    if beside and np.median(np.abs(beyond - beside.colours[:, -1]).max(axis=1)) > 12:
        return box
    return box.grown(np.eye(4)[side] * strip.offsets[lines[0]])


def off_the_frame(pixels: Pixels, box: Box, side: int) -> Box:
    """Move a side in past the wedge of bed between the frame and a print that only touches it."""
    wedge = 2 - float(depth_in_frame(box.corners[[side - 1, side]], size_of(pixels)).min())
    inner = box.grown(-wedge * np.eye(4)[side])
    strip = strip_of(pixels, inner, side, _SURROUND, wedge / 2)
    if wedge < 6 or strip is None or not (lines := strip.lines(0.8)):
        return box
    offset = strip.offsets[max(lines, key=strip.strength().__getitem__)]
    return inner.grown(np.eye(4)[side] * offset) if offset > -3 else box


def with_deckle(pixels: Pixels, box: Box) -> Box:
    """Move each side from the middle of a wavy edge out to its tips."""
    moves = np.zeros(4)
    for side in range(4):
        if strip := strip_of(pixels, box, side, 0, 0.015 * float(box.sides.max()) + 3):
            waves = np.median(strip.samples[..., 1].std(axis=1), axis=0)
            # A JPEG ripples beside a strong edge, but by far less than the edge's own contrast.
            contrast = np.ptp(np.median(strip.colours[..., 1], axis=0))
            wavy = waves > max(0.3 * waves[0], 0.2 * contrast, 2 * waves[-1] + 1)
            moves[side] = max(0, int(wavy.argmin()) - 1)
    return box.grown(moves) if np.count_nonzero(moves) > 1 else box


def picture_within(pixels: Pixels, box: Box) -> Box:
    """Move each side in to the clearest edge that could end a border."""
    moves = np.zeros(4)
    for side in range(4):
        strip = strip_of(pixels, box, side, _WIDEST_BORDER * float(box.sides.min()), 0)
        if strip and (lines := strip.lines(0.6)):
            moves[side] = strip.offsets[max(lines, key=strip.strength().__getitem__)]
    return box.grown(moves)


def with_pale_border(pixels: Pixels, box: Box) -> Box:
    """Take in a border of the ground's own colour, which only a hairline or a shadow gives away."""
    short, long = sorted(map(float, box.sides))
    nearest, widest = max(4.0, 0.015 * long), _WIDEST_BORDER * short
    widths = np.full(4, np.nan)
    for side in range(4):
        strip = strip_of(pixels, box, side, 0, (2.2 * widest) + _SURROUND)
        if strip is None:
            continue
        lines = [line for line in strip.lines(0.6) if line >= nearest]
        if not lines:
            continue
        lines = [line for line in lines if line <= lines[0] + nearest]
        colours = np.median(strip.colours[strip.seen], axis=0)
        border, beyond = colours[lines[0] // 2], colours[lines[-1] :][: 2 * _SURROUND][-1]
        if border.min() > 170 and np.abs(border - beyond).max() < 16:
            widths[side] = _paper_edge(strip, lines, nearest)
    # Light from one side hides two edges. Two sides that agree give the width of the others.
    agreeing = np.abs(widths - widths[:, None]) < 0.3 * widths
    usual = widths[(agreeing.sum(axis=0) >= 2) & (widths < widest)]
    if not usual.size:
        return box
    taken_in = (box.reach - picture_within(pixels, box).reach) / usual.min()
    has_it = (taken_in > 0.6) & (taken_in < 1.7)
    widths = np.where(np.isnan(widths), np.where(has_it, 0, usual.min()), widths)
    middles = (box.corners + np.roll(box.corners, 1, axis=0)) / 2
    outer = middles + normals(box.tilt) * widths[:, None]
    return box.grown((widths + depth_in_frame(outer, size_of(pixels)).clip(max=0)).clip(min=0))


def ends_a_border(pixels: Pixels, frame: Box, side: int) -> bool:
    """Whether an even band runs along one side of the frame, up to a straight edge."""
    widest = round(0.2 * frame.sides.min())
    inner = frame.grown(-0.1 * np.tile(frame.sides, 2) * (np.arange(4) % 2 != side % 2) - 2)
    strip = strip_of(pixels, inner, side, widest, 2)
    if strip is None or np.ptp(strip.colours[2:-2, -3], axis=0).min() > 90:
        return False
    for line in strip.lines(0.6)[::-1]:
        band = strip.colours[:, min(line + 2, len(strip.offsets) - 1) :][:, :4]
        if np.percentile(np.abs(band - np.median(band, axis=0)), 90) < 10:
            return True
    return False
