"""Turn and tilt a page by its geometry alone, so that the picture keeps its bytes."""

import copy
from dataclasses import replace
from itertools import accumulate, batched, chain
from typing import Any

import numpy as np
import pikepdf
from pikepdf import Array, Matrix, Rectangle

from straighten.errors import CannotTilt
from straighten.formats.pdf.contents import Picture, matrix_of, picture_on, rectangle_of
from straighten.geometry import Correction

_BOXES = ("/CropBox", "/BleedBox", "/TrimBox", "/ArtBox")
_POINT_LISTS = ("/QuadPoints", "/Vertices", "/L", "/CL")


def check_flat(correction: Correction) -> None:
    if correction.region.corners if correction.region else correction.pitch:
        raise CannotTilt("a PDF page cannot hold a change of perspective")


def _move_of(picture: Picture, correction: Correction) -> tuple[Matrix, Rectangle]:
    """What moves the page's contents, and the part that is kept of them.

    The middle of that part stays in its place, and with it the targets of bookmarks.
    """
    warp = replace(correction, turn=0).warp(picture.size, 1, upright=True)
    origin, right, down = (np.array(warp.locate(*corner)) for corner in ((0, 0), (1, 0), (0, 1)))
    landing = picture.to_fractions @ Matrix(*(right - origin), *(down - origin), *origin)
    x, y = landing.inverse().transform((0.5, 0.5))
    shares = np.divide(warp.size, picture.size)[:: -1 if picture.turn % 180 else 1]
    width, height = shares * (picture.bounds.width, picture.bounds.height)
    kept = Rectangle(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    return landing @ replace(picture, bounds=kept).to_fractions.inverse(), kept


def _moved_points(numbers: Any, move: Matrix) -> Array:
    points = batched(map(float, numbers), 2, strict=False)
    return Array(chain.from_iterable(move.transform((x, y)) for x, y in points))


def _move_annotation(note: Any, move: Matrix) -> None:
    place = rectangle_of(note["/Rect"])
    note["/Rect"] = move.transform(place).as_array()
    for key in _POINT_LISTS:
        if isinstance(note.get(key), Array):
            note[key] = _moved_points(note[key], move)
    if "/InkList" in note:
        note["/InkList"] = Array(_moved_points(stroke, move) for stroke in note["/InkList"])
    look = note.get("/AP", {}).get("/N")
    if isinstance(look, pikepdf.Stream) and place.width and place.height:
        # A viewer stretches the look over the annotation's place. Other notes may share it.
        drawn = matrix_of(look).transform(rectangle_of(look["/BBox"]))
        stretch = Matrix().scaled(
            place.width / (drawn.width or 1), place.height / (drawn.height or 1)
        )
        own = look.copy()
        own["/Matrix"] = (matrix_of(look) @ stretch @ move).as_array()
        note["/AP"] = copy.copy(note["/AP"])
        note["/AP"]["/N"] = own


def _wrap_contents(page: pikepdf.Page, move: Matrix, kept: Rectangle) -> None:
    # Contents that restore more often than they save would restore the move away.
    instructions = pikepdf.parse_content_stream(page, "q Q")
    depths = [0, *accumulate(1 if str(each.operator) == "q" else -1 for each in instructions)]
    spare = -min(depths)
    clip = " ".join(f"{number:.4f}" for number in (kept.llx, kept.lly, kept.width, kept.height))
    matrix = " ".join(f"{number:.8f}" for number in move.shorthand)
    page.contents_add(f"q {clip} re W n {matrix} cm{' q' * spare}\n".encode(), prepend=True)
    page.contents_add(b"\nQ" * (1 + spare + depths[-1]))


def _tilt(page: pikepdf.Page, correction: Correction) -> None:
    check_flat(correction)
    picture = picture_on(page)
    move, kept = _move_of(picture, correction)
    _wrap_contents(page, move, kept)
    margins = np.subtract(
        *([*box.lower_left, *box.upper_right] for box in (picture.sheet, picture.bounds))
    )
    sheet = Rectangle(*(np.add(margins, [*kept.lower_left, *kept.upper_right])))
    page.obj["/MediaBox"] = sheet.as_array()
    # A crop box can be inherited, so the page always gets its own.
    for box in _BOXES:
        if box in page.obj or box == "/CropBox":
            page.obj[box] = sheet.as_array()
    if "/Thumb" in page.obj:
        del page.obj["/Thumb"]
    for note in page.obj.get("/Annots", ()):
        if isinstance(note, pikepdf.Dictionary) and "/Rect" in note:
            _move_annotation(note, move)


def correct(page: pikepdf.Page, correction: Correction) -> None:
    if correction.resamples:
        _tilt(page, correction)
    if correction.turn:
        page.obj["/Rotate"] = (page.rotation - correction.turn) % 360
