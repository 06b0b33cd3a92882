"""TIFF and BigTIFF. Pages are stored again as they were, and only their pixels and size change."""

from collections.abc import Sequence
from dataclasses import replace

from PIL import Image

from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats.base import Photo, check_plausible, check_size
from straighten.formats.metadata import changes as metadata
from straighten.formats.metadata.changes import Change
from straighten.formats.metadata.exif import BYTE, EXIF_IFD, ORIENTATION, TagEditor
from straighten.formats.metadata.previews import redrawn, small_jpeg
from straighten.formats.pixels import displayed, fitted, preview_of
from straighten.formats.tiff.pixels import DESCRIPTION, Raster, can_store, is_lossless
from straighten.formats.tiff.tree import (
    BITS,
    COMPRESSION,
    HEIGHT,
    JPEG_THUMBNAIL,
    MAKER_NOTE,
    STRIPS,
    SUB_IFDS,
    SUBFILE_TYPE,
    TILES,
    WIDTH,
    Directory,
    Tag,
    Tree,
    exif_block,
)
from straighten.geometry import Correction, Size, Warp

_X_RESOLUTION, _Y_RESOLUTION, _XMP, _PHOTOSHOP, _LAYERS = 282, 283, 700, 34377, 37724
_SAMPLES = 277
_REDUCED, _MASK = 1, 4
_OLD_JPEG = 6
# GeoTIFF's three ways to place a map, then the microscope formats STK, LSM and NDPI.
_MEASURED = {33550, 33922, 34264, 33629, 34412, 65420}


class Tiff(Photo):
    """Thumbnails, reduced copies and masks are not pages: they follow the page they belong to."""

    keeps_pixels = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        tree = Tree(data)
        self._pages = _pages(tree)
        self._raster: Raster | None = None
        if not self._pages:
            raise PhotoError("the TIFF is damaged or truncated: it holds no picture")
        if tree.is_cut_short or any(map(_has_lost_pixels, tree.chain)):
            raise PhotoError("the TIFF is cut short: a page is missing")
        self.pixel_bytes = _pixel_bytes(self._pages[0][0])
        for main, *_ in self._pages:
            check_size(main.size)
            check_plausible(main.size, _pixel_bytes(main), len(data))
            if main.number(COMPRESSION) == _OLD_JPEG:
                raise Skip("the obsolete kind of JPEG in this TIFF is not supported")
        first = self._pages[0][0]
        if first.tags.keys() & _MEASURED or first.raw(DESCRIPTION).rstrip(b"\0\n ").endswith(
            b"OME>"
        ):
            raise Skip("the coordinates in a map or a microscope file could not follow")
        metadata.refuse_panorama(first.raw(_XMP))
        self.size, self.orientation, self.pages = first.size, _orientation(first), len(self._pages)
        self.exif, self.xmp = _tag_block(first), first.raw(_XMP)

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        main = self._pages[page][0]
        raster = self._decoded(main)
        image = preview_of(raster.picture(raster.samples), longest)
        if (square := _square_size(main)) != main.size:
            image = image.resize(fitted(square, longest))
        return displayed(image, _orientation(main))

    def check_tilt(self) -> None:
        for page in self._pages:
            if reason := _obstacle(page):
                raise CannotTilt(reason)

    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        tree = Tree(self.data)
        has_note = any(MAKER_NOTE in found.tags for found in tree.chain[0].walk())
        if has_note and tree.unclaimed > max(len(self.data) / 2, 1 << 20):
            raise Skip("most of this file is a camera's own data, as in a RAW file")
        for page, correction in zip(_pages(tree), corrections, strict=True):
            self._correct(page, correction)
        return tree.to_bytes(tree.chain)

    def _decoded(self, directory: Directory) -> Raster:
        """The last picture is kept, since a preview is followed by its correction."""
        if not self._raster or self._raster.directory.offset != directory.offset:
            self._raster = Raster(self.data, replace(directory, tags=dict(directory.tags)))
        return self._raster

    def _correct(self, page: list[Directory], correction: Correction) -> None:
        main, stored = page[0], _orientation(page[0])
        orientation = correction.orientation(stored)
        obstacle = _obstacle(page)
        must_move = correction.resamples or (correction.bake and orientation != 1)
        if must_move and obstacle:
            raise CannotTilt(obstacle)
        # Many programs ignore a TIFF's orientation, so the pixels turn where that costs nothing.
        if must_move or (
            correction.turn and orientation != 1 and is_lossless(main) and not obstacle
        ):
            square = _square_size(main) if correction.resamples else main.size
            change = self._move(page, correction, correction.warp(square, stored, upright=True))
        elif correction.turn or correction.write_angle:
            change = Change(correction, orientation)
        else:
            return
        _update_tags(main, change)
        for other in page[1:]:
            _update_tags(other, _without_note(change, other))

    def _move(self, page: list[Directory], correction: Correction, warp: Warp) -> Change:
        changes: list[Change] = []
        for directory in filter(_has_pixels, page):
            raster = self._decoded(directory)
            own = warp.for_size(directory.size)
            samples = raster.warped(own)
            raster.store(samples, directory, correction.quality)
            if not changes:
                step = max(1, max(own.size) // 1024)
                changes.append(Change(correction, 1, own, raster.picture(samples[::step, ::step])))
        for directory in page:
            if not _has_pixels(directory):
                thumbnail = changes[0].thumbnail()
                directory.stored[JPEG_THUMBNAIL] = [small_jpeg(thumbnail, 0xFFFF)]
                for code, side in zip((WIDTH, HEIGHT), thumbnail.size, strict=True):
                    if code in directory.tags:
                        directory.set_numbers(code, [side])
        for directory in page[0].walk():
            for code in directory.tags.keys() & {_PHOTOSHOP, MAKER_NOTE}:
                raw = redrawn(directory.raw(code), changes[0].thumbnail)
                directory.tags[code] = Tag(directory.tags[code].kind, raw)
        return changes[0]


def _tag_block(directory: Directory) -> bytes:
    """A picture's own tags and its EXIF as an EXIF block, less all that is bulky."""
    exif = [_light(child) for child in directory.children.get(EXIF_IFD, [])[:1]]
    light = replace(_light(directory), children={EXIF_IFD: exif} if exif else {})
    return exif_block(light)


def _update_tags(directory: Directory, change: Change) -> None:
    editor = TagEditor(_tag_block(directory))
    metadata.update_tags(editor, change)
    (edited,) = Tree(bytes(editor.data)).chain
    pairs = [(directory, edited)]
    for exif in edited.children.get(EXIF_IFD, []):
        pairs.append((directory.children.setdefault(EXIF_IFD, [exif])[0], exif))
    for old, new in pairs:
        bulky = old.tags.keys() - _light(old).tags.keys()
        old.tags = {code: old.tags[code] for code in bulky} | new.tags
    if packet := metadata.updated_xmp(directory.raw(_XMP), change):
        kind = directory.tags[_XMP].kind if _XMP in directory.tags else BYTE
        directory.tags[_XMP] = Tag(kind if kind in (1, 2, 7) else BYTE, packet)


def _light(directory: Directory) -> Directory:
    bulky = (MAKER_NOTE, _XMP, _PHOTOSHOP, _LAYERS)
    tags = {code: tag for code, tag in directory.tags.items() if code not in bulky}
    return Directory(directory.order, tags=tags)


def _without_note(change: Change, other: Directory) -> Change:
    """The change as a page's thumbnail or mask, which has its new size already, undergoes it."""
    warp = change.warp and replace(change.warp, size=other.size)
    return replace(change, correction=replace(change.correction, write_angle=False), warp=warp)


def _has_pixels(directory: Directory) -> bool:
    return all(directory.size) and any(directory.stored.get(code) for code in (STRIPS, TILES))


def _has_lost_pixels(directory: Directory) -> bool:
    is_page = all(directory.size) and not directory.number(SUBFILE_TYPE) & _REDUCED
    is_there = any(any(pieces) for pieces in directory.stored.values())
    return is_page and not is_there


def _pixel_bytes(directory: Directory) -> int:
    return max(1, directory.number(_SAMPLES, 1)) * max(1, directory.number(BITS) // 8)


def _pages(tree: Tree) -> list[list[Directory]]:
    """Each page's main picture, followed by those that must move with it."""
    groups: list[list[Directory]] = []
    for top in tree.chain:
        if not groups or _starts_page(top, groups[-1]):
            groups.append([])
        pictures = (top, *top.children.get(SUB_IFDS, []))
        groups[-1] += [d for d in pictures if _has_pixels(d) or d.stored.get(JPEG_THUMBNAIL)]
    for group in groups:
        group.sort(key=lambda d: (_has_pixels(d), d.size[0] * d.size[1]), reverse=True)
    return [group for group in groups if group and _has_pixels(group[0])]


def _starts_page(top: Directory, previous: list[Directory]) -> bool:
    """A thumbnail may come before its page, and some scanners mark every page as reduced."""
    if not _has_pixels(top) or top.number(SUBFILE_TYPE) & _MASK:
        return False
    if any(sorted(top.size) == sorted(other.size) for other in previous):
        return True
    follows_page = any(not other.number(SUBFILE_TYPE) & _REDUCED for other in previous)
    return follows_page and not top.number(SUBFILE_TYPE) & _REDUCED


def _obstacle(page: list[Directory]) -> str | None:
    if _LAYERS in page[0].tags:
        return "its Photoshop layers could not follow the pixels"
    if not all(can_store(directory) for directory in page if _has_pixels(directory)):
        return "its compression cannot be written"
    return None


def _orientation(directory: Directory) -> int:
    return value if 1 <= (value := directory.number(ORIENTATION)) <= 8 else 1


def _square_size(directory: Directory) -> Size:
    """The size in square pixels. Those of a fax are twice as high as wide."""
    width, height = directory.size
    across, down = directory.ratio(_X_RESOLUTION), directory.ratio(_Y_RESOLUTION)
    if directory.number(BITS, 1) == 1 and across and down and 1 / 4 <= across / down <= 4:
        return width, max(1, round(height * across / down))
    return width, height
