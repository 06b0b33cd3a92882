"""HEIC and AVIF. A quarter turn is a change of `irot`; only a tilt codes the pixels anew."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats.base import Photo, check_size
from straighten.formats.heif.items import Item, Items
from straighten.formats.heif.picture import AV1, HEVC, JPEG, Picture
from straighten.formats.metadata import changes as metadata
from straighten.formats.metadata.changes import Change
from straighten.formats.metadata.exif import BadTags
from straighten.formats.pixels import Samples, fitted, preview_of
from straighten.geometry import Correction, Size, Warp, displayed_size

_TONE_MAPPED = b"tmap"  # The HDR picture, which is derived from a base and a gain map.
_XMP_LABEL = b"\0application/rdf+xml\0"
_EXIF_HEADER = b"\0\0\0\6Exif\0\0"
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")


class Heif(Photo):
    """Each picture that stands alone is a page, the primary one first."""

    keeps_pixels = True

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        if data[8:12] in (b"avis", b"msf1", b"hevc", b"hevx"):
            raise Skip("an animation cannot be straightened")
        self._items = items = Items(data)
        if items.is_sequence:
            raise Skip("an animation cannot be straightened")
        if any(group.kind == b"ster" for group in items.groups):
            raise Skip("a stereo pair would no longer match if it were rotated")
        self._pages = [Picture(items, number) for number in _page_numbers(items)]
        for picture in self._pages:
            if not all(picture.size):
                raise PhotoError("the file does not state its picture's size")
            check_size(picture.coded_size)
        first = self._pages[0]
        self.size, self.orientation, self.pages = first.size, first.orientation, len(self._pages)
        exif, xmp = _exif_item(first), _xmp_item(first)
        packet = bytes(xmp.data) if xmp else None
        metadata.refuse_panorama(packet)
        self.exif, self.xmp = _split_exif(exif)[1], packet

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        picture = self._pages[page]
        samples = picture.eight_bit(picture.samples)
        for other in _companions(picture):
            role = (other.item.find(b"auxC") or b"")[4:].rstrip(b"\0")
            is_own = picture.number in self._items.targets(b"auxl", other.number)
            if role in _ALPHA and is_own and other.size == picture.size:
                alpha = np.atleast_3d(other.eight_bit(other.samples))[..., 0]
                samples = np.dstack([samples, alpha])
                break
        return preview_of(samples, longest, picture.orientation)

    def check_tilt(self) -> None:
        items = self._items
        if any(item.kind == b"rgan" for item in items.items.values()):
            raise CannotTilt("its marked regions could not follow a tilt")
        for page in self._pages:
            for picture in (page, *_companions(page)):
                if picture.codec not in (AV1, HEVC, JPEG) or not all(picture.size):
                    raise CannotTilt(
                        "part of it is layered or coded in a way that cannot be written"
                    )
                if any(items.sources(b"auxl", tile) for tile in picture.tiles):
                    raise CannotTilt("its transparency is stored tile by tile")
                users = items.sources(b"dimg", picture.number)
                users += [n for tile in picture.tiles for n in items.sources(b"dimg", tile)]
                if any(n != picture.number and items.items[n].kind != _TONE_MAPPED for n in users):
                    raise CannotTilt("another picture in the file is made from the same pixels")

    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        items = Items(self.data)
        done: set[int] = set()
        for page, correction in zip(self._pages, corrections, strict=True):
            picture = Picture(items, page.number)
            is_baked = correction.bake and correction.orientation(page.orientation) != 1
            is_recoded = correction.resamples or is_baked
            if is_recoded:
                self.check_tilt()
                picture.samples = page.samples
            if is_recoded or correction.turn:
                companions = [other for other in _companions(picture) if other.number not in done]
                done.update(other.number for other in companions)
                change = _correct(picture, companions, correction, is_recoded)
                _update_metadata(picture, change)
            elif correction.write_angle:
                _update_metadata(picture, Change(correction, page.orientation))
        return items.to_bytes()


def _page_numbers(items: Items) -> list[int]:
    first = items.primary
    if items.items[first].kind == _TONE_MAPPED:
        first = next(iter(items.targets(b"dimg", first)), first)
    taken = {first} | {other.number for other in _companions(Picture(items, first))}
    for kind, source, targets in items.references:
        taken.update(targets if kind == b"dimg" else [source] if kind in (b"thmb", b"auxl") else [])
    others = (
        number
        for number, item in items.items.items()
        if item.find(b"ispe") and not item.hidden and item.kind != _TONE_MAPPED
    )
    return [first, *(number for number in others if number not in taken)]


def _companions(picture: Picture) -> list[Picture]:
    """Thumbnails, alpha, depth, mattes, gain maps and alternatives: all that must move with it."""
    items = picture.items
    found = [picture.number]
    for number in found:
        linked = items.sources(b"thmb", number) + items.sources(b"auxl", number)
        linked += [n for n in items.sources(b"dimg", number) if items.items[n].kind == _TONE_MAPPED]
        if items.items[number].kind == _TONE_MAPPED:
            linked += items.targets(b"dimg", number)
        for kind, _, members in items.groups:
            if kind in (b"altr", b"pymd") and number in members:
                linked += members
        found += [n for n in dict.fromkeys(linked) if n in items.items and n not in found]
    return [Picture(items, n) for n in found[1:] if items.items[n].kind != _TONE_MAPPED]


def _lies_as(other: Picture, main: Picture) -> int:
    """A companion with no orientation of its own lies as the main picture, or already upright."""
    if other.has_orientation:
        return other.orientation
    is_crosswise = (other.size[0] - other.size[1]) * (main.size[0] - main.size[1]) < 0
    return 1 if is_crosswise else main.orientation


def _correct(
    main: Picture, companions: list[Picture], correction: Correction, is_recoded: bool
) -> Change:
    items, shown = main.items, displayed_size(main.size, main.orientation)

    def orientation_after(stored: int) -> int:
        return 1 if correction.bake else correction.orientation(stored)

    def warp_for(picture: Picture, stored: int) -> Warp:
        warp = correction.warp(displayed_size(shown, stored), stored, upright=correction.bake)
        must_be_even = main.codec == HEVC and correction.resamples
        return _scaled(_evened(warp, correction) if must_be_even else warp, picture)

    change = Change(correction, orientation_after(main.orientation))
    if is_recoded:
        warp = warp_for(main, main.orientation)
        samples = main.warped(warp)
        main.store(samples, correction.quality)
        change = replace(change, warp=warp, pixels=main.eight_bit(samples))
    Picture(items, main.number).orient(change.orientation)
    for other in companions:
        stored = _lies_as(other, main)
        is_thumbnail = main.number in items.targets(b"thmb", other.number)
        if is_recoded and is_thumbnail and not items.sources(b"auxl", other.number):
            # Drawn afresh: that is sharper, and libheif cannot decode Sony's.
            stored = main.orientation
            other.store(_shrunk(samples, main.bits, other))
        elif is_recoded:
            other.store(other.warped(warp_for(other, stored)))
        Picture(items, other.number).orient(orientation_after(stored))
    _update_tone_mapped(Picture(items, main.number), change)
    return change


def _shrunk(samples: Samples, bits: int, thumbnail: Picture) -> Samples:
    import cv2

    size = fitted((samples.shape[1], samples.shape[0]), max(thumbnail.size))
    small = cv2.resize(samples, _even(size), interpolation=cv2.INTER_AREA)
    small = small * (((1 << thumbnail.bits) - 1) / ((1 << bits) - 1)) + 0.5
    return np.asarray(small, np.uint8 if thumbnail.bits == 8 else np.uint16)


def _even(size: Size) -> Size:
    return size[0] + size[0] % 2, size[1] + size[1] % 2


def _evened(warp: Warp, correction: Correction) -> Warp:
    """HEVC codes even sizes, and many viewers ignore the crop that would hide a padded row."""
    odd = np.remainder(warp.size, 2) * (1 if correction.crop == "none" else -1)
    width, height = np.maximum(odd + warp.size, 2).tolist()
    shift = warp.matrix @ odd / 2 if correction.tilt else 0
    return replace(warp, size=(width, height), offset=warp.offset - shift)


def _scaled(warp: Warp, picture: Picture) -> Warp:
    if picture.size == warp.source_size:
        return warp
    scaled = warp.for_size(picture.size)
    if picture.codec != HEVC or warp.is_exact:
        return scaled
    size = _even(scaled.size)
    return replace(scaled, size=size, matrix=scaled.matrix * np.divide(scaled.size, size))


def _update_tone_mapped(base: Picture, change: Change) -> None:
    """Its inputs bring their own orientation, so it only has to state the size that results."""
    for number in base.items.sources(b"dimg", base.number):
        derived = Picture(base.items, number)
        if derived.item.kind != _TONE_MAPPED:
            continue
        if derived.orientation != 1:
            derived.state_size(base.size)
            derived.orient(change.orientation)
        elif base.codec == AV1:  # libavif wants the base's size as it is stored.
            derived.state_size(base.coded_size)
        else:
            derived.state_size(displayed_size(base.size, base.orientation))


def _described_by(picture: Picture, kind: bytes) -> list[Item]:
    """Metadata that is linked to nothing is taken to be the primary picture's."""
    items = picture.items
    numbers = items.sources(b"cdsc", picture.number)
    if picture.number == items.primary:
        linked = {link.source for link in items.references if link.kind == b"cdsc"}
        numbers += [number for number in items.items if number not in linked]
    return [items.items[number] for number in numbers if items.items[number].kind == kind]


def _exif_item(picture: Picture) -> Item | None:
    return next(iter(_described_by(picture, b"Exif")), None)


def _xmp_item(picture: Picture) -> Item | None:
    found = _described_by(picture, b"mime")
    return next((item for item in found if _XMP_LABEL[:-1] in item.label), None)


def _split_exif(item: Item | None) -> tuple[bytes, bytes | None]:
    """The item opens with the distance to the TIFF header, which some writers get wrong."""
    if not item:
        return _EXIF_HEADER, None
    data = bytes(item.data)
    starts = [start for mark in (b"II*\0", b"MM\0*") if (start := data.find(mark)) >= 0]
    start = min(starts, default=0)
    return data[:start], data[start:]


def _update_metadata(picture: Picture, change: Change) -> None:
    def keep(item: Item | None, blank: Item, data: bytes) -> None:
        if not item:
            item = blank
            picture.items.link(b"cdsc", picture.items.add(item), [picture.number])
        item.data = data

    exif, xmp = _exif_item(picture), _xmp_item(picture)
    header, block = _split_exif(exif)
    # Viewers go by `irot`, so EXIF that cannot take the orientation does no harm.
    with suppress(BadTags):
        if (block or change.correction.write_angle) and (
            new := metadata.updated_exif(block, change)
        ):
            keep(exif, Item(b"Exif", hidden=True), header + new)
    if packet := metadata.updated_xmp(bytes(xmp.data) if xmp else None, change):
        keep(xmp, Item(b"mime", label=_XMP_LABEL, hidden=True), packet)
