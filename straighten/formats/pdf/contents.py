"""Follow what a page draws, to tell whether all that shows is one scanned picture."""

from dataclasses import dataclass, field, replace
from typing import Any

import pikepdf
from pikepdf import Matrix, Rectangle

from straighten.errors import PhotoError, Skip
from straighten.formats.base import check_size
from straighten.geometry import Size
from straighten.reasons import Reason

MAX_NESTING = 16
# A text layer takes about five operators a word, and a newspaper's page has 10,000 words.
MAX_OPERATORS = 200_000
_MAX_CONTENT_BYTES = 8_000_000
# A scanner's strips are a few dozen, and the ink layers of a compact PDF a few hundred.
_MAX_IMAGES = 1000
# As shares of the page's area. A smaller picture is a logo or a figure.
_LEAST_COVER, _FULL_COVER = 0.2, 0.9
_SPECK = 0.01
# Programs that print to PDF paint the paper white first.
_MOST_BACKDROPS = 2

_WRITES = {"Tj", "TJ", "'", '"'}
_PAINTS = {"S", "s", "f", "F", "f*", "B", "B*", "b", "b*", "sh"}
_OPERATORS = " ".join({"q", "Q", "cm", "gs", "Tr", "Do", "BI", "ID", "EI", *_WRITES, *_PAINTS})
_UNSEEN_TEXT_MODES = (3, 7)
_UNIT_SQUARE = Rectangle(0, 0, 1, 1)


def _not_a_scan() -> Skip:
    return Skip("not a scanned page")


@dataclass(frozen=True)
class Placed:
    stream: Any  # None for an image that lies within the page's contents.
    size: Size
    matrix: Matrix
    is_layer: bool  # What lies beneath shows through it.

    @property
    def bounds(self) -> Rectangle:
        return self.matrix.transform(_UNIT_SQUARE)

    @property
    def density(self) -> float:
        """Pixels to a unit of the page, along the finer side."""
        across, down = complex(self.matrix.a, self.matrix.b), complex(self.matrix.c, self.matrix.d)
        return max(self.size[0] / abs(across), self.size[1] / abs(down))


@dataclass(frozen=True)
class Picture:
    """What a scanned page shows."""

    images: list[Placed]
    sheet: Rectangle  # The part of the page that a viewer displays.
    bounds: Rectangle  # The part of the sheet that the picture covers.
    turn: int  # The page's /Rotate, which is clockwise.

    @property
    def density(self) -> float:
        """That of its finest layer. A speck may be drawn at any density."""
        least = _SPECK * max(_area(image.bounds) for image in self.images)
        return max(image.density for image in self.images if _area(image.bounds) >= least)

    @property
    def size(self) -> Size:
        """As displayed, in pixels."""
        width = max(1, round(self.bounds.width * self.density))
        height = max(1, round(self.bounds.height * self.density))
        return (height, width) if self.turn % 180 else (width, height)

    @property
    def to_fractions(self) -> Matrix:
        return to_fractions(self.bounds, self.turn)


def to_fractions(box: Rectangle, turn: int) -> Matrix:
    """From the page's units to fractions of a box as displayed, from its top left corner."""
    centred = Matrix(1, 0, 0, 1, -(box.llx + box.urx) / 2, -(box.lly + box.ury) / 2)
    flipped = Matrix(1 / box.width, 0, 0, -1 / box.height, 0, 0)
    return centred @ flipped @ Matrix().rotated(turn) @ Matrix(1, 0, 0, 1, 0.5, 0.5)


def rectangle_of(numbers: Any) -> Rectangle:
    """A file may name any two opposite corners."""
    left, bottom, right, top = map(float, numbers)
    return Rectangle(min(left, right), min(bottom, top), max(left, right), max(bottom, top))


def matrix_of(form: Any) -> Matrix:
    return Matrix(*map(float, form.get("/Matrix", (1, 0, 0, 1, 0, 0))))


def _area(box: Rectangle) -> float:
    return max(0, box.width) * max(0, box.height)


def _shared(one: Rectangle, other: Rectangle) -> Rectangle:
    left, bottom = max(one.llx, other.llx), max(one.lly, other.lly)
    right, top = min(one.urx, other.urx), min(one.ury, other.ury)
    return Rectangle(left, bottom, max(left, right), max(bottom, top))


@dataclass(frozen=True)
class _State:
    matrix: Matrix
    hides_text: bool = False
    is_clear: bool = False


@dataclass
class _Drawing:
    images: list[Placed] = field(default_factory=list)
    operators: int = 0
    # What is drawn before the first image. OCR programs hide their text there.
    texts: int = 0
    paints: int = 0

    def follow(
        self, holder: Any, streams: list[Any], resources: Any, state: _State, depth: int
    ) -> None:
        if depth > MAX_NESTING:
            raise PhotoError(
                f"a page nests its parts deeper than the limit of {MAX_NESTING}", Reason.TOO_LARGE
            )
        if sum(len(stream.read_bytes()) for stream in streams) > _MAX_CONTENT_BYTES:
            raise _not_a_scan()
        instructions: list[Any] = pikepdf.parse_content_stream(holder, _OPERATORS)
        self.operators += len(instructions) + 1
        if self.operators > MAX_OPERATORS:
            raise _not_a_scan()
        saved = []
        for operands, operator in instructions:
            match str(operator):
                case "q":
                    saved.append(state)
                case "Q" if saved:
                    state = saved.pop()
                case "cm":
                    state = replace(state, matrix=Matrix(*map(float, operands)) @ state.matrix)
                case "Tr":
                    state = replace(state, hides_text=operands[0] in _UNSEEN_TEXT_MODES)
                case "gs":
                    opacity = resources.get("/ExtGState", {}).get(str(operands[0]), {}).get("/ca")
                    state = state if opacity is None else replace(state, is_clear=opacity == 0)
                case "Do":
                    self._draw(resources["/XObject"][operands[0]], resources, state, depth)
                case "INLINE IMAGE":
                    self._place(None, operands[0].size, operands[0].image_mask, state)
                case name if name in _WRITES and not (state.hides_text or state.is_clear):
                    self.texts += 1
                    self._check_is_beneath()
                case name if name in _PAINTS and not state.is_clear:
                    self.paints += 1
                    self._check_is_beneath()

    def _check_is_beneath(self) -> None:
        if self.images:
            raise _not_a_scan()

    def _draw(self, part: Any, resources: Any, state: _State, depth: int) -> None:
        if part.get("/Subtype") == "/Image":
            is_layer = bool(part.get("/ImageMask")) or "/Mask" in part or "/SMask" in part
            self._place(part, (int(part["/Width"]), int(part["/Height"])), is_layer, state)
        elif part.get("/Subtype") == "/Form":
            within = replace(state, matrix=matrix_of(part) @ state.matrix)
            self.follow(part, [part], part.get("/Resources", resources), within, depth + 1)

    def _place(self, stream: Any, size: Size, is_layer: bool, state: _State) -> None:
        check_size(size)
        if state.matrix.a * state.matrix.d != state.matrix.b * state.matrix.c:
            self.images.append(Placed(stream, size, state.matrix, is_layer))
        if len(self.images) > _MAX_IMAGES:
            raise _not_a_scan()


def _are_one_picture(images: list[Placed]) -> bool:
    """Layers of ink over a background, or the strips in which a scanner wrote it."""
    first, *others = images
    if all(image.is_layer for image in others):
        return True
    steps = [image.matrix @ first.matrix.inverse() for image in images]
    strips = sorted((step.transform(_UNIT_SQUARE) for step in steps), key=lambda box: box.lly)
    is_aligned = all(abs(strip.llx) + abs(strip.urx - 1) < 0.004 for strip in strips)
    spanned, covered = strips[-1].ury - strips[0].lly, sum(strip.height for strip in strips)
    return is_aligned and abs(covered / spanned - 1) < 0.01


def picture_on(page: pikepdf.Page) -> Picture:
    """Raises `Skip` for a page that shows anything else."""
    sheet = _shared(rectangle_of(page.cropbox), rectangle_of(page.mediabox))
    contents = page.obj.get("/Contents", pikepdf.Array())
    streams = list(contents) if isinstance(contents, pikepdf.Array) else [contents]
    drawing = _Drawing()
    drawing.follow(page, streams, page.get_resources() or {}, _State(Matrix()), 0)
    if not (drawing.images and _area(sheet) and _are_one_picture(drawing.images)):
        raise _not_a_scan()
    boxes = [image.bounds for image in drawing.images]
    low = min(box.llx for box in boxes), min(box.lly for box in boxes)
    high = max(box.urx for box in boxes), max(box.ury for box in boxes)
    bounds = _shared(Rectangle(*low, *high), sheet)
    hides_more = drawing.texts or drawing.paints > _MOST_BACKDROPS
    if _area(bounds) < (_FULL_COVER if hides_more else _LEAST_COVER) * _area(sheet):
        raise _not_a_scan()
    picture = Picture(drawing.images, sheet, bounds, page.rotation // 90 * 90 % 360)
    check_size(picture.size)
    return picture
