"""Find the prints on a flatbed scan or an album's page, and the tilt of each from its edges."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from straighten.estimators.prints import bands, edges, film, ground, slanted, stereo, verdict
from straighten.estimators.prints.boxes import Box, Pixels, size_of
from straighten.estimators.prints.layout import Piece, is_blank, pieces_in
from straighten.estimators.prints.shapes import parted_at_seams
from straighten.geometry import Region, focal_pixels

# Fewer pixels than this show no edge to measure.
_SMALLEST_SIDE = 64
# A tilt that moves no corner by a pixel of a large scan is not worth a resampling.
_NO_TILT = 0.02


@dataclass(frozen=True)
class Print:
    region: Region
    tilt: float  # The counter-clockwise correction, within ±45°.
    overlapping: bool  # A group that could not be parted; the region holds all of it.
    is_negative: bool = False


@dataclass(frozen=True)
class Scan:
    prints: tuple[Print, ...]  # In reading order; none on a blank bed or the back of a print.
    has_more: bool = False  # Something else lies there, whose edges could not be found.


def find_scan(
    preview: Image.Image, sharper: Callable[[], Image.Image], *, expected: bool = False
) -> Scan | None:
    """The prints in an RGB preview of a flatbed's scan, or None for an ordinary photo.

    `sharper` gives the same image larger, and is called only for a scan. `expected` says that
    the user has called this a page of prints, so that less evidence will do.
    """
    if min(preview.size) < _SMALLEST_SIDE:
        return None
    if expected and (frames := _film(preview, sharper)):
        return Scan(frames)
    hemmed = _within_bands(preview, sharper, expected)
    # A level one may be the picture within the border of a print that lies in the bed's corner.
    if hemmed and any(abs(each.tilt) > verdict.LEVEL for each in hemmed.prints):
        return hemmed
    return _on_a_bed(preview, sharper, expected) or hemmed


def find_photographed(
    preview: Image.Image, sharper: Callable[[], Image.Image], focal_length: float | None
) -> Scan | None:
    """The prints in a photo of them. `focal_length` is as on a 36 × 24 mm frame."""
    found = slanted.find_slanted(pixels := np.asarray(preview))
    if not found:
        return None
    sharp = np.asarray(sharper())
    size, scale = size_of(sharp), sharp.shape[1] / preview.width
    prints = {}
    for each in found:
        corners = slanted.fitted(sharp, each.corners * scale, 1.2 * scale).corners.astype(float)
        sides = slanted.true_sides(corners, size, focal_length and focal_pixels(focal_length, size))
        run = corners[1] - corners[0] + corners[2] - corners[3]
        tilt = round(float(np.clip(np.degrees(np.arctan2(run[1], run[0])), -44.9, 44.9)), 2)
        piece = Piece(Box.around(each.corners, tilt), each.supports)
        prints[piece] = Print(Region.of_outline(corners, sides, size, tilt), tilt, False)
    ordered = tuple(prints[piece] for piece in _in_reading_order(list(prints)))
    return Scan(ordered, verdict.has_more(pixels, list(prints)))


def _film(preview: Image.Image, sharper: Callable[[], Image.Image]) -> tuple[Print, ...]:
    strips = film.strips_in(np.asarray(preview), functools.cache(lambda: np.asarray(sharper())))
    ordered = sorted(strips, key=lambda strip: strip.boxes[0].centre.sum())
    return tuple(
        Print(box.region(sharper().size), box.tilt, False, strip.is_negative)
        for strip in ordered
        for box in strip.boxes
    )


def _within_bands(
    preview: Image.Image, sharper: Callable[[], Image.Image], expected: bool
) -> Scan | None:
    if (bed := bands.bed_within(_glimpse(preview, 200))) is None:
        return None

    def cut(image: Image.Image) -> Image.Image:
        return image.crop((bed * (image.size * 2)).round().tolist())

    def placed(region: Region) -> Region:
        shares = bed[2:] - bed[:2]
        x, y = bed[:2] + shares * (region.x, region.y)
        scale = float(shares[0])
        return Region(float(x), float(y), region.width * scale, region.height * scale)

    scan = min(cut(preview).size) >= _SMALLEST_SIDE and _on_a_bed(
        cut(preview), lambda: cut(sharper()), expected
    )
    if not scan or not scan.prints:
        return None
    return replace(
        scan, prints=tuple(replace(each, region=placed(each.region)) for each in scan.prints)
    )


def _on_a_bed(
    preview: Image.Image, sharper: Callable[[], Image.Image], expected: bool
) -> Scan | None:
    glimpse = ground.shrunk(_glimpse(preview), 200)[0]
    if verdict.is_empty_bed(glimpse):
        return Scan(())
    colours = ground.ground_colours(ground.shrunk(glimpse, 100)[0])
    if not (expected or verdict.shows_a_corner(glimpse, colours)):
        return None

    pixels = np.asarray(preview)
    papers = pieces_in(pixels, colours, expected)
    thumbnail, factor = ground.shrunk(pixels, 200)
    pieces = [paper for paper in papers if not is_blank(thumbnail, factor, paper)]
    if not pieces:
        return Scan(()) if papers and verdict.is_one_print(pixels, papers[0], False) else None
    pieces = [_whole(pixels, piece) for piece in pieces]
    if len(pieces) == 1 and pieces[0].group is None:
        if not verdict.is_one_print(pixels, pieces[0], expected):
            return None
    elif len(pieces) == 2 and stereo.are_a_pair(pixels, pieces[0].box, pieces[1].box):
        return None  # A card that fills the scan.
    elif not verdict.is_page(pixels, pieces, expected):
        # Glare or a pattern may spoil the page, and leave some prints on it clear.
        pieces = [
            each
            for each in pieces
            if expected and each.is_firm and verdict.stands_out(pixels, each)
        ]
        if not pieces:
            return None

    if expected:
        pieces = [part for piece in pieces for part in _parts(pixels, piece)]
    sharp = np.asarray(sharper())
    scale = sharp.shape[1] / preview.width
    prints = tuple(_measured(sharp, piece, scale) for piece in _in_reading_order(pieces))
    return Scan(prints, expected and verdict.has_more(pixels, pieces))


def has_border(preview: Image.Image) -> bool:
    """Whether a border follows the frame, so that a tilt would leave it askew."""
    if min(preview.size) < _SMALLEST_SIDE:
        return False
    glimpse = _glimpse(preview)
    frame = Box.frame(size_of(glimpse))
    return all(edges.ends_a_border(glimpse, frame, side) for side in range(4))


def _glimpse(preview: Image.Image, longest: int = 400) -> Pixels:
    """Picking pixels is many times quicker than averaging them."""
    scale = min(1, longest / max(preview.size))
    size = round(preview.width * scale), round(preview.height * scale)
    return np.asarray(preview.resize(size, Image.Resampling.NEAREST))


def _whole(pixels: Pixels, piece: Piece) -> Piece:
    if piece.group is not None:
        return piece
    box = edges.with_pale_border(pixels, piece.box)
    if box is piece.box:
        # A deckled edge is too soft to show at full size.
        half, factor = ground.shrunk(pixels, max(pixels.shape) // 2)
        box = edges.with_pale_border(half, box.scaled(1 / factor)).scaled(factor)
    return replace(piece, box=box)


def _parts(pixels: Pixels, piece: Piece) -> list[Piece]:
    if piece.group is not None:
        return [piece]
    boxes = parted_at_seams(pixels, piece.box)
    is_card = len(boxes) == 2 and stereo.are_a_pair(pixels, *boxes)
    return [piece] if is_card else [replace(piece, box=box) for box in boxes]


def _in_reading_order(pieces: list[Piece]) -> list[Piece]:
    """A row is the highest print that is left, and those whose centres are beside it."""
    ordered: list[Piece] = []
    left = sorted(pieces, key=lambda piece: piece.box.centre[1])
    while left:
        first = left[0].box
        limit = first.centre[1] + 0.4 * np.ptp(first.corners[:, 1])
        row = [piece for piece in left if piece.box.centre[1] <= limit]
        ordered += sorted(row, key=lambda piece: piece.box.centre[0])
        left = left[len(row) :]
    return ordered


def _measured(sharp: Pixels, piece: Piece, scale: float) -> Print:
    box = piece.box.scaled(scale)
    if piece.group is None:
        box, doubt, _ = edges.aligned(sharp, box, 1.5 * scale)
        if doubt > _NO_TILT:
            # The picture's edge is straighter than a deckled one, and clearer than a pale one.
            picture = edges.aligned(sharp, edges.picture_within(sharp, box), 1.5 * scale)
            if picture.doubt < doubt and abs(picture.box.tilt - box.tilt) < 0.1 + 4 * doubt:
                box = box.tilted(picture.box.tilt)
        box = edges.with_deckle(sharp, edges.settled(sharp, box, 1.5 * scale, 1.5 * scale)[0])
    box = Box.around(box.corners, box.tilt)
    tilt = box.tilt if abs(box.tilt) >= _NO_TILT else 0.0
    return Print(box.region(size_of(sharp)), tilt, piece.group is not None)
