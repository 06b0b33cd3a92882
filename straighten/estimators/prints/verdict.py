"""Tell a scan from an ordinary photo that has a rectangle in it. In doubt, it is a photo."""

import cv2
import numpy as np

from straighten.estimators.prints import edges, ground
from straighten.estimators.prints.boxes import Box, Floats, Mask, Pixels, depth_in_frame, size_of
from straighten.estimators.prints.layout import SMALLEST_SHARE, Piece, is_plain, uncovered
from straighten.estimators.prints.shapes import Shape
from straighten.geometry import Size

# Software lays a picture exactly level, and a hand does not.
LEVEL = 0.12


def shows_a_corner(thumbnail: Pixels, colours: list[Floats]) -> bool:
    """The quick test that spares most photos the search."""
    for colour in colours[:2]:
        distance = ground.distance(thumbnail, colour)
        # A picture that is much like the bed has a broken outline, but bare bed all around it.
        rim = distance[~_clear_of_rim(thumbnail)]
        if ground.is_neutral(colour) and (rim <= 7).mean() > 0.95:
            return True
        for tolerance in (7, 30):
            mask = distance > tolerance
            shapes = [
                Shape.of(o, size_of(thumbnail)) for o in ground.outlines(mask, SMALLEST_SHARE)
            ]
            square = sum(
                shape.area
                for shape in shapes
                if shape.straight_share > 0.5 and shape.framed_share < 0.65
                if shape.is_square_cornered and shape.area > 0.4 * shape.box().area
            )
            if square > 0.3 * np.count_nonzero(mask):
                return True
    return False


def _clear_of_rim(thumbnail: Pixels) -> Mask:
    """Many scanners see a strip of their own housing."""
    rim = max(1, round(0.025 * max(size_of(thumbnail))))
    clear = np.zeros(thumbnail.shape[:2], bool)
    clear[rim:-rim, rim:-rim] = True
    return clear


def is_empty_bed(thumbnail: Pixels) -> bool:
    """Or one with the back of a print on it, which is as pale but for a stamp."""
    colour = np.median(thumbnail[::8, ::8], axis=(0, 1))
    if not ground.is_neutral(colour):
        return False
    distance = ground.distance(thumbnail, colour)[_clear_of_rim(thumbnail)]
    return bool((distance > 8).mean() < 0.2 and (distance > 24).mean() < 0.002)


def _margins(box: Box, size: Size) -> Floats:
    """From the frame to the right, bottom, left and top side of a box that is nearly level."""
    return np.concatenate([size - box.centre, box.centre]) - np.tile(box.sides, 2) / 2


def _is_bordered_picture(pixels: Pixels, box: Box) -> bool:
    """A picture can sit a little askew on its own paper, but never reaches the paper's edge."""
    size = size_of(pixels)
    margins = _margins(box, size) / min(size)
    uneven = np.abs(margins[:2] - margins[2:])
    if abs(box.tilt) < LEVEL:
        return bool(margins.max() < 0.16 or uneven.min() < 0.01)
    # An instant print is wider at the bottom.
    three = np.sort(margins)[:3]
    even = uneven.max() < 0.025 or np.ptp(three) < 0.025
    clear = depth_in_frame(box.corners, size).min() / min(size) > 0.4 * three[0] > 0
    if not (abs(box.tilt) < 1.2 and three[2] < 0.12 and even and clear):
        return False
    # What surrounds a print that has a border of its own is the bed.
    border = box.reach - edges.picture_within(pixels, box).reach
    return bool(three[0] < 0.04 or border.min() < 0.02 * box.sides.min())


def _has_grain(pixels: Pixels, pieces: list[Piece]) -> bool:
    """A sensor leaves some, and a canvas drawn by software has none."""
    bare = cv2.erode(uncovered(pixels, 1, pieces).astype(np.uint8), np.ones((17, 17), np.uint8)) > 0
    return bool(bare.any() and (ground.roughness(pixels)[bare] > 0).mean() > 0.25)


def _lies_on_a_bed(pixels: Pixels, piece: Piece) -> bool:
    """All else is one even, neutral colour, so that cutting out the print loses nothing."""
    thumbnail, factor = ground.shrunk(pixels, 200)
    shaded = Piece(piece.box.grown(0.012 * float(piece.box.sides.max())), piece.supports)
    bare = uncovered(thumbnail, factor, [shaded])
    if bare.mean() < 0.03:
        thumbnail, bare = pixels, uncovered(pixels, 1, [piece])
    if not bare.any():
        return False
    colour = np.median(thumbnail[bare], axis=0)
    distance = ground.distance(thumbnail, colour)
    marks = ground.without_specks(bare & _clear_of_rim(thumbnail) & (distance > 20))
    even = np.percentile(distance[bare], 85) <= 9
    return bool(ground.is_neutral(colour) and even and marks.mean() < 0.001)


def is_one_print(pixels: Pixels, piece: Piece, expected: bool) -> bool:
    box, size = piece.box, size_of(pixels)
    cut_off = depth_in_frame(box.corners, size) < -0.005 * max(size)
    if cut_off.sum() > 2 or box.share_in_frame(size) < 0.93:
        return False
    if _is_bordered_picture(pixels, box):
        return False
    if expected and piece.is_firm and box.area < 0.75 * size[0] * size[1]:
        return is_page(pixels, [piece], expected)
    if box.area > 0.9 * size[0] * size[1]:
        # So little bed is a ragged border, unless an editor rotated the photo and kept it whole.
        touches = np.abs(depth_in_frame(box.corners, size)).max() < 2.5
        if not (touches and piece.skew < 0.1 and np.nanmin(piece.supports) > 0.6):
            return False
    in_corner = np.isnan(piece.supports).sum() == 2
    if (
        (not piece.is_firm and (piece.supports < 0.9).sum() > 1)
        or piece.skew > 1
        or (in_corner and not piece.is_firm)
    ):
        return False
    if abs(box.tilt) < LEVEL and not in_corner and not _has_grain(pixels, [piece]):
        return False
    return _lies_on_a_bed(pixels, piece)


def is_page(pixels: Pixels, pieces: list[Piece], expected: bool) -> bool:
    """The prints lie on one colour, and little else is to be seen."""
    thumbnail, factor = ground.shrunk(pixels, 200)
    bare, near = _around(thumbnail, factor, pieces)
    if not near.any():
        return expected and all(piece.is_firm for piece in pieces)
    smooth = cv2.medianBlur(thumbnail, 3)
    colour = np.median(smooth[near], axis=0)
    distance = ground.distance(smooth, colour)
    if not is_plain(thumbnail, bare) or (distance[near] < 22).mean() < 0.55:
        return False
    if expected:
        return True
    level = np.median([abs(piece.box.tilt) for piece in pieces]) < LEVEL
    if level and (bare.mean() < 0.25 or not _has_grain(pixels, pieces)):
        return False
    # Past the page there is only the bed.
    # A dim room is no black page, though few levels part its colours.
    tolerance = 8 + colour.mean() / 16
    rest = bare & (distance >= tolerance)
    if rest.any():
        rest &= ground.distance(smooth, np.median(smooth[rest], axis=0)) >= tolerance
    groups = sum(piece.group is not None for piece in pieces)
    if groups and bare.mean() < 0.35:
        return False
    sound = sum(piece.is_firm and piece.skew < 1.3 for piece in pieces) + groups
    clean = rest[bare].mean() < 0.25 and rest[near].mean() < 0.2
    return bool(sound > len(pieces) / 2 and bare.mean() < 0.88 and clean)


def _around(thumbnail: Pixels, factor: int, pieces: list[Piece]) -> tuple[Mask, Mask]:
    """What the pieces leave bare, and the part of that which is next to them."""
    bare = uncovered(thumbnail, factor, pieces)
    return bare, bare & (cv2.dilate((~bare).astype(np.uint8), np.ones((7, 7), np.uint8)) > 0)


def stands_out(pixels: Pixels, piece: Piece) -> bool:
    """One colour lies nearly all round it, whatever else is on the page."""
    thumbnail, factor = ground.shrunk(pixels, 200)
    near = thumbnail[_around(thumbnail, factor, [piece])[1]]
    return bool(len(near) and np.mean(abs(near - np.median(near, axis=0)).max(axis=1) < 22) > 0.75)


def has_more(pixels: Pixels, pieces: list[Piece]) -> bool:
    """Whether a patch as large as a print differs from the ground, and is no table beyond it."""
    thumbnail, factor = ground.shrunk(pixels, 200)
    bare, near = _around(thumbnail, factor, pieces)
    if not near.any():
        return False
    unlike = bare & (
        ground.distance(cv2.blur(thumbnail, (3, 3)), np.median(thumbnail[near], axis=0)) > 35
    )
    if (unlike & (ground.roughness(thumbnail) > 40)).mean() > 2 * SMALLEST_SHARE:
        return True
    patches = ground.outlines(unlike, SMALLEST_SHARE, 7)
    return any((depth_in_frame(each, size_of(thumbnail)) < 2).mean() < 0.1 for each in patches)
