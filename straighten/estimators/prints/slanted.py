"""Prints that were photographed, and so are any quadrilateral, on a table, a cloth or a page."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from straighten.estimators.prints import ground
from straighten.estimators.prints.boxes import Floats, Mask, Pixels, depth_in_frame, size_of
from straighten.estimators.prints.layout import SMALLEST_SHARE
from straighten.geometry import CORNERS, area, homography_between

STRETCHES = 24
# In lengths of the frame: how far a side is looked for from where an outline has it.
REACH = 0.022
# Of each side, the share that has to show an edge. One may be weaker.
LEAST_SUPPORT, WEAKEST_SUPPORT = 0.8, 0.55
SHARPEST_CORNER = 55.0


@dataclass(frozen=True, eq=False)
class Quadrilateral:
    corners: Floats  # Clockwise from the top left.
    supports: Floats

    def mask(self, pixels: Pixels, factor: float = 1) -> Mask:
        canvas = np.zeros(pixels.shape[:2], np.uint8)
        cv2.fillConvexPoly(canvas, (self.corners / factor).round().astype(np.int32), 1)
        return canvas.astype(bool)


def _unlike(small: Pixels, where: Mask) -> Floats:
    """How far each pixel is from any colour that is common there, under more light or less."""
    lab = cv2.cvtColor(cv2.blur(small, (3, 3)), cv2.COLOR_RGB2LAB)
    light, green, blue = (np.asarray(lab, np.intp) // (8, 3, 3)).transpose(2, 0, 1)
    counts = np.zeros((32, 86, 86), np.float32)
    np.add.at(counts, (light[where], green[where], blue[where]), 1 / where.sum())
    spread = cv2.GaussianBlur(counts.reshape(32, -1), (1, 5), 0, sigmaY=1).reshape(counts.shape)
    spread = np.stack([cv2.GaussianBlur(each, (3, 3), 0.6) for each in spread])
    return np.asarray(-np.log10(np.asarray(spread, float)[light, green, blue] + 1e-6))


def _masks(small: Pixels) -> Iterator[Mask]:
    rim = np.ones(small.shape[:2], bool)
    margin = max(2, min(rim.shape) // 25)
    rim[margin:-margin, margin:-margin] = False
    unlike = _unlike(small, rim)
    yield from (unlike > level for level in (3.2, 4.2, 5.5))
    for colour in ground.ground_colours(ground.shrunk(small, 100)[0]):
        near = ground.distance(small, colour) < 22
        yield from (~near, _unlike(small, near & (ground.roughness(small) < 20)) > 4.5)
    for low in (15, 45):
        outlines = cv2.dilate(
            cv2.Canny(cv2.GaussianBlur(small, (0, 0), 1), low, 2 * low), np.ones((3, 3), np.uint8)
        )
        outside = np.pad(outlines, 1)
        cv2.floodFill(outside, None, (0, 0), (1,))
        yield outside[1:-1, 1:-1] != 1


def _ordered(corners: Floats) -> Floats:
    offsets = corners - corners.mean(axis=0)
    corners = corners[np.arctan2(offsets[:, 1], offsets[:, 0]).argsort()]
    sides = np.roll(corners, -1, axis=0) - corners
    return np.roll(corners, -int((sides[:, 0] / np.hypot(*sides.T)).argmax()), axis=0)


def _is_sound(corners: Floats, pixels: Pixels) -> bool:
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.hypot(*sides.T)
    turns = np.diff(np.degrees(np.arctan2(sides[:, 1], sides[:, 0]))[[0, 1, 2, 3, 0]]) % 360
    return bool(
        (abs(turns - 90) < 90 - SHARPEST_CORNER).all()
        and lengths.max() < 3.6 * lengths.min()
        and depth_in_frame(corners, size_of(pixels)).min() > -0.01 * max(pixels.shape)
        and SMALLEST_SHARE < area(np.asarray(corners, float)) / math.prod(size_of(pixels)) < 0.97
    )


def _edge_near(pixels: Pixels, start: Floats, end: Floats, reach: int) -> tuple[Floats, float]:
    """The outermost clear straight edge, as a line's coefficients, and how much shows."""
    outward = (end - start)[::-1] * (1, -1) / np.hypot(*(end - start))
    along = 0.04 + 0.92 * (np.arange(4 * STRETCHES) + 0.5) / (4 * STRETCHES)
    offsets = np.arange(-reach - 4, reach + 5)
    points = start + along[:, None, None] * (end - start) + offsets[:, None] * outward - 0.5
    strip = cv2.remap(
        pixels, points.astype(np.float32), None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    colours = strip.reshape(STRETCHES, 4, len(offsets), 3).mean(axis=1)
    steps = abs(colours[:, 2:] - colours[:, :-2]).max(axis=2)
    clarity = steps / (steps + 3 + 2.5 * np.median(steps, axis=1, keepdims=True))
    ends = np.stack(
        np.meshgrid(*[np.arange(-reach, reach + 0.1, max(0.5, reach / 16))] * 2), axis=-1
    ).reshape(-1, 2)
    middles = along.reshape(STRETCHES, 4).mean(axis=1)
    columns = np.rint(ends @ np.stack([1 - middles, middles]) + reach + 3).astype(int)
    met = clarity[np.arange(STRETCHES), columns]
    scores = met.mean(axis=1)
    # A border's inner edge is often clearer than the paper's own.
    best = int((scores + 0.05 * ends.mean(axis=1) / reach).argmax())
    first, last = (
        np.append(point + shift * outward, 1)
        for point, shift in zip((start, end), ends[best], strict=True)
    )
    near = clarity[np.arange(STRETCHES)[:, None], columns[best, :, None] + (-1, 0, 1)].max(axis=1)
    return np.cross(first, last), float((near > 0.5).mean())


def fitted(pixels: Pixels, corners: Floats, reach: float) -> Quadrilateral:
    found = [
        _edge_near(pixels, corners[side - 1], corners[side], max(2, round(reach)))
        for side in range(4)
    ]
    lines, supports = (np.array(each) for each in zip(*found, strict=True))
    meetings = np.cross(lines, np.roll(lines, -1, axis=0))
    return Quadrilateral(meetings[:, :2] / meetings[:, 2:], supports)


def _candidates(pixels: Pixels) -> Iterator[Quadrilateral]:
    small, factor = ground.shrunk(pixels, 375)
    tried: list[Floats] = []
    for mask in _masks(small):
        for closing, speck in ((1, 3), (7, 7)):
            whole = cv2.morphologyEx(
                ground.without_specks(mask, 2), cv2.MORPH_CLOSE, np.ones((closing,) * 2, np.uint8)
            )
            for outline in ground.outlines(whole > 0, SMALLEST_SHARE / 2, speck):
                if len(hull := cv2.convexHull(outline)) < 4:
                    continue
                corners = _ordered(factor * cv2.approxPolyN(hull, 4).reshape(4, 2).astype(float))
                if any(abs(corners - other).max() < 2 * factor for other in tried) or not _is_sound(
                    corners, pixels
                ):
                    continue
                tried.append(corners)
                found = fitted(pixels, corners, REACH * max(pixels.shape))
                weakest, *others = np.sort(found.supports)
                if (
                    weakest >= WEAKEST_SUPPORT
                    and others[0] >= LEAST_SUPPORT
                    and _is_sound(found.corners, pixels)
                ):
                    yield found


def _outermost(thumbnail: Pixels, factor: int, found: list[Quadrilateral]) -> list[Quadrilateral]:
    """A print rather than the picture within its border, but prints rather than their page."""
    chosen, taken = [], np.zeros(thumbnail.shape[:2], bool)
    masks = {each: each.mask(thumbnail, factor) for each in found}
    for outer, covers in masks.items():
        if taken[covers].mean() > 0.15:
            continue
        within = [
            each
            for each, own in masks.items()
            if own.sum() < 0.62 * covers.sum() and covers[own].mean() > 0.97
        ]
        inner = _outermost(thumbnail, factor, within)
        used = np.any([covers & False, *(masks[each] for each in inner)], axis=0)
        rest = cv2.erode((covers & ~used).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
        is_page = (
            inner
            and rest.any()
            and np.mean(ground.distance(thumbnail, np.median(thumbnail[rest], axis=0))[rest] < 30)
            > 0.8
        )
        for each in inner if is_page and used.sum() > 0.15 * covers.sum() else [outer]:
            chosen.append(each)
            taken |= masks[each]
    return chosen


def find_slanted(pixels: Pixels) -> list[Quadrilateral]:
    found = sorted(
        _candidates(pixels),
        key=lambda each: -area(np.asarray(each.corners, float)) * each.supports.mean() ** 2,
    )
    return _outermost(*ground.shrunk(pixels, 200), found)


def true_sides(corners: Floats, size: tuple[int, int], focal: float | None) -> Floats:
    """The print's width and height, with as many pixels as it covers. `focal` is in pixels."""
    across, down = homography_between(CORNERS, np.asarray(corners - np.divide(size, 2), float)).T[
        :2
    ]
    if focal is None:
        # Its corners are square, which tells the lens if it is slanted both ways.
        square = -(across[:2] @ down[:2]) / (across[2] * down[2] or 1e-12)
        is_told = (0.5 * max(size)) ** 2 < square < (2 * max(size)) ** 2
        focal = math.sqrt(square) if is_told else 0.8 * max(size)
    shape = np.linalg.norm(across * (1, 1, focal)) / np.linalg.norm(down * (1, 1, focal))
    return np.asarray(np.sqrt(area(np.asarray(corners, float)) * np.array([shape, 1 / shape])))
