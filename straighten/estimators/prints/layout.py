"""Find the pieces of paper in an image, without asking yet whether it is a scan."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from straighten.estimators.prints import edges, ground, stereo
from straighten.estimators.prints.boxes import Box, Floats, Mask, Pixels, size_of
from straighten.estimators.prints.shapes import LONGEST_SHAPE, Shape, parted

# No one distance from the ground's colour suits both a pale sky and a patterned page.
# With each goes the width of what is a speck: wider ones part a print from a stain or a crease.
_TOLERANCES = ((3, 3), (8, 3), (18, 3), (18, 7), (32, 3), (50, 7), (75, 3))
# A passport photo on an A4 bed covers a fortieth of it.
SMALLEST_SHARE = 0.012


@dataclass(frozen=True, eq=False)
class Piece:
    box: Box
    supports: Floats  # The share of each side that shows an edge; NaN along the frame.
    skew: float = 0.0  # The degrees by which its sides disagree.
    group: Floats | None = None  # The outline of prints that could not be parted.

    @property
    def is_firm(self) -> bool:
        return self.group is None and not (self.supports < 0.8).any()

    @property
    def area(self) -> float:
        return self.box.area if self.group is None else cv2.contourArea(self.group)

    def mask(self, pixels: Pixels, factor: int) -> Mask:
        """What it covers of an image at 1 / `factor` of the size."""
        if self.group is None:
            return self.box.scaled(1 / factor).mask(size_of(pixels))
        canvas = np.zeros(pixels.shape[:2], np.uint8)
        cv2.fillPoly(canvas, [(self.group / factor).astype(np.int32)], 1)
        return canvas.astype(bool)


def uncovered(thumbnail: Pixels, factor: int, pieces: list[Piece]) -> Mask:
    covered = np.any([piece.mask(thumbnail, factor) for piece in pieces], axis=0)
    return ~cv2.dilate(covered.astype(np.uint8), np.ones((5, 5), np.uint8)).astype(bool)


def is_blank(thumbnail: Pixels, factor: int, piece: Piece) -> bool:
    """Bare paper, but for a stamp or a few words."""
    where = cv2.erode(piece.mask(thumbnail, factor).astype(np.uint8), np.ones((5, 5), np.uint8)) > 0
    if not where.any():
        return True
    colour = np.median(thumbnail[where], axis=0)
    marked = ground.distance(thumbnail, colour)[where] > 22
    return bool(colour.mean() > 170 and marked.mean() < 0.03)


def _shapes(small: Pixels, colours: list[Floats]) -> Iterator[Shape]:
    size = size_of(small)
    for colour in colours:
        distance = ground.distance(small, ground.lit(small, colour))
        for tolerance, speck in _TOLERANCES:
            outlines = ground.outlines(distance > tolerance, 0.001, speck)
            patches = [Shape.of(outline, size) for outline in outlines]
            yield from patches
            if len(patches) > 1 and tolerance < 10:
                # Parts of a picture that match the ground cut it into islands.
                points = np.vstack([patch.points for patch in patches])
                hull = cv2.convexHull(points)[:, 0].astype(np.float32)
                yield replace(Shape.of(hull, size), straight_share=0)


def _single(pixels: Pixels, rough: Box, slack: float) -> Piece | None:
    box, doubt, _ = edges.aligned(pixels, rough, 1.5 * slack)
    if doubt > 0.5:
        return None
    box, supports = edges.settled(pixels, box, slack + 0.02 * float(box.sides.max()), slack)
    for side in np.flatnonzero(np.isnan(supports)).tolist():
        box = edges.off_the_frame(pixels, box, side)
    if (supports < 0.8).sum() == 1:
        box = edges.completed(pixels, box, int(np.nanargmin(supports)))
    box, _, skew = edges.aligned(pixels, box, 2)
    box, supports = edges.settled(pixels, box, 2, 2)
    beside_frame = np.isnan(supports)
    shown = supports[~beside_frame]
    if (beside_frame[:2] & beside_frame[2:]).any() or skew > 2:
        return None
    if (shown >= 0.8).sum() < 2 or shown.mean() < 0.65:
        return None
    return Piece(box, supports, skew)


def _could_be_several(small: Pixels, shape: Shape) -> bool:
    """Straight, square and sharp all round, as the fading of a sky is not."""
    if shape.straight_share <= 0.8 or shape.framed_share > 0.4 or not shape.is_square_cornered:
        return False
    x, y = shape.points.astype(int).T
    return bool((ground.roughness(small)[y, x] > 14).mean() > 0.8 * (1 - shape.framed_share))


def _candidates(pixels: Pixels, colours: list[Floats]) -> Iterator[Piece]:
    small, factor = ground.shrunk(pixels, 400)
    least = SMALLEST_SHARE * small.shape[0] * small.shape[1]
    tried: list[tuple[Box, bool]] = []
    for shape in _shapes(small, colours):
        if shape.area < least or len(shape.lengths) < 2 or shape.framed_share > 0.65:
            continue
        rough = shape.box()
        filled = shape.area / rough.area
        several = filled < 0.95 and _could_be_several(small, shape)
        if filled < 0.3 or (rough.sides.max() > LONGEST_SHAPE * rough.sides.min() and not several):
            continue
        if any(
            kind == several and np.abs(box.corners - rough.corners).max() < 1.5
            for box, kind in tried
        ):
            continue
        tried.append((rough, several))
        single = _single(pixels, rough.scaled(factor), 2 * factor)
        if single and single.box.area < least * factor**2:
            continue
        if single and (single.is_firm or not several):
            yield single
        elif several and shape.area > 2 * least:
            parts = parted(pixels, shape, factor)
            yield from (Piece(part, np.ones(4)) for part in parts)
            if not parts and shape.right_angles >= 5:
                yield Piece(rough.scaled(factor), np.ones(4), group=shape.points * factor)


def _holds(
    thumbnail: Pixels, factor: int, outer: Piece, inner: list[Piece], expected: bool
) -> bool:
    """Whether `outer` is only a page, or the space that the `inner` prints happen to span."""
    if len(inner) == 2 and stereo.are_a_pair(
        thumbnail, *(each.box.scaled(1 / factor) for each in inner)
    ):
        return False
    covers = outer.mask(thumbnail, factor)
    around = covers & uncovered(thumbnail, factor, inner)
    bare = float(around.sum() / covers.sum())
    if len(inner) == 1 and inner[0].group is None:
        return expected and inner[0].is_firm and bare > 0.5 and is_plain(thumbnail, around)
    if bare > 0.8 or np.mean([piece.is_firm or piece.group is not None for piece in inner]) < 0.6:
        return False
    if bare > 0.15:
        return is_plain(thumbnail, around)
    gaps = covers & ~np.any([piece.mask(thumbnail, factor) for piece in inner], axis=0)
    gaps &= outer.box.scaled(1 / factor).grown(-2).mask(size_of(thumbnail))
    beside = ~covers & outer.box.scaled(1 / factor).grown(4).mask(size_of(thumbnail))
    if outer.group is not None or not gaps.any() or not beside.any():
        return outer.group is not None
    alike = ground.distance(thumbnail, np.median(thumbnail[beside], axis=0)) < 25
    return bool(alike[gaps].mean() > 0.6 and all(piece.is_firm for piece in inner))


def _outermost(thumbnail: Pixels, factor: int, pieces: list[Piece], expected: bool) -> list[Piece]:
    """Prefer a print to the picture within its border, but prints to the page that they lie on."""
    chosen: list[Piece] = []
    taken = np.zeros(thumbnail.shape[:2], bool)
    for piece in pieces:
        if taken[piece.mask(thumbnail, factor)].mean() > 0.2:
            continue
        within = [
            other
            for other in pieces
            if other.area < 0.85 * piece.area
            and other.box.shared_area(piece.box) > 0.85 * other.box.area
            and taken[other.mask(thumbnail, factor)].mean() <= 0.2
        ]
        inner = _outermost(thumbnail, factor, within, expected)
        for kept in (
            inner if inner and _holds(thumbnail, factor, piece, inner, expected) else [piece]
        ):
            chosen.append(kept)
            taken |= kept.mask(thumbnail, factor)
    return chosen


def is_plain(thumbnail: Pixels, where: Mask) -> bool:
    """Whether this could be a page: a pattern, captions and glare, but no picture."""
    roughness = ground.roughness(cv2.blur(thumbnail, (3, 3)))
    return not where.any() or bool((roughness[where] < 20).mean() > 0.7)


def _overshoots(pixels: Pixels, piece: Piece, other: Piece) -> bool:
    """Whether `piece` is `other` and a strip of ground, up to the edge of the page or the frame."""
    if abs(piece.box.tilt - other.box.tilt) > 0.5:
        return False
    extra = Box.around(piece.box.corners, other.box.tilt).reach - other.box.reach
    side = int(extra.argmax())
    if np.sort(np.abs(extra))[2] > 2.5 or not 5 < extra[side] < 0.2 * other.box.sides[side % 2]:
        return False
    borders = piece.box.reach - edges.picture_within(pixels, piece.box).reach
    if abs(np.median(borders) - extra[side]) < 0.3 * extra[side]:
        return False
    past = edges.strip_of(pixels, other.box, side, 0, extra[side] - 2)
    beside = edges.strip_of(pixels, other.box, (side + 1) % 4, 0, 8)
    if past is None or beside is None:
        return False
    change = np.abs(past.colours[:, 2:] - np.median(beside.colours[:, -1], axis=0)).max(axis=2)
    return bool(np.percentile(change, 75) < 12)


def pieces_in(pixels: Pixels, colours: list[Floats], expected: bool) -> list[Piece]:
    def rank(piece: Piece) -> float:
        shown = np.nanmean(piece.supports) ** 1.5 * piece.box.share_in_frame(size_of(pixels)) ** 4
        return float(-piece.box.area * shown / (1 + piece.skew / 20))

    thumbnail, factor = ground.shrunk(pixels, 200)
    pieces = sorted(_candidates(pixels, colours), key=rank)
    firm = [piece for piece in pieces if piece.is_firm]
    firm_masks = [piece.mask(thumbnail, factor) for piece in firm]

    def is_stray(piece: Piece) -> bool:
        """A shadow or a streak of glare can make one print look longer, or like several."""
        if piece.group is None:
            return any(_overshoots(pixels, piece, other) for other in firm)
        covers = piece.mask(thumbnail, factor)
        return any((covers & mask).sum() > 0.82 * (covers | mask).sum() for mask in firm_masks)

    pieces = [piece for piece in pieces if not is_stray(piece)]
    return _outermost(thumbnail, factor, pieces, expected)
