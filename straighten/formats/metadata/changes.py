"""Bring EXIF and XMP up to date with a correction, whatever the container.

An EXIF block starts at its TIFF header. Metadata that cannot be read is passed on as it is.
"""

import base64
import io
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from PIL import Image

from straighten.errors import Skip
from straighten.formats.jpeg.segments import parse
from straighten.formats.metadata.exif import (
    EXIF_IFD,
    LONG,
    ORIENTATION,
    RATIONAL,
    BadTags,
    Ifd,
    TagEditor,
)
from straighten.formats.metadata.previews import redrawn, small_jpeg
from straighten.formats.metadata.regions import move_crop, move_regions, moved_area
from straighten.formats.metadata.xmp import BadXmp, Xmp
from straighten.formats.pixels import Samples, fitted, preview_of
from straighten.geometry import Correction, Warp

_WIDTH, _HEIGHT, _PIXEL_WIDTH, _PIXEL_HEIGHT = 0x0100, 0x0101, 0xA002, 0xA003
_X_RESOLUTION, _Y_RESOLUTION = 0x011A, 0x011B
_BITS, _COMPRESSION, _PHOTOMETRIC, _SAMPLES, _PLANAR = 0x0102, 0x0103, 0x0106, 0x0115, 0x011C
_STRIPS, _ROWS_PER_STRIP, _STRIP_LENGTHS = 0x0111, 0x0116, 0x0117
_THUMBNAIL, _THUMBNAIL_LENGTH = 0x0201, 0x0202
_SUBJECT_AREA, _SUBJECT_LOCATION, _USER_COMMENT = 0x9214, 0xA214, 0x9286
_THUMBNAIL_IFD = (1,)
_THUMBNAIL_SIDE = 160
_NOTE = "straighten angle="
SENSOR_OUTDATED = "straighten:LevelSensorOutdated"

# ExifRead logs each odd tag, which would otherwise land on stderr.
logging.getLogger("exifread").addHandler(logging.NullHandler())


@dataclass(frozen=True, eq=False)
class Change:
    """What a correction did to one picture."""

    correction: Correction
    orientation: int  # What the tags must now say.
    warp: Warp | None = None  # How the stored pixels moved, if they did.
    pixels: Image.Image | Samples | None = None  # The new stored pixels, for thumbnails.

    @property
    def swaps_sides(self) -> bool:
        return bool(self.warp and abs(self.warp.matrix[0, 1]) > abs(self.warp.matrix[0, 0]))

    @property
    def unrecorded(self) -> Change:
        """The same change, with nothing noted of it."""
        plain = replace(self.correction, write_angle=False, outdates_sensor=False)
        return replace(self, correction=plain)

    def thumbnail(self, longest: int = _THUMBNAIL_SIDE) -> Image.Image:
        pixels = self.pixels
        assert pixels is not None
        # Sixteen samples for each pixel are plenty, and far quicker than reading them all.
        if isinstance(pixels, Image.Image):
            pixels = pixels.resize(fitted(pixels.size, 4 * longest), Image.Resampling.NEAREST)
        else:
            step = max(1, max(pixels.shape[:2]) // (4 * longest))
            pixels = pixels[::step, ::step]
        return preview_of(pixels, longest)


def read_xmp(packet: bytes | None) -> Xmp | None:
    with suppress(BadXmp):
        return Xmp(packet) if packet else None
    return None


def orientation_in(block: bytes | None) -> int:
    with suppress(BadTags):
        if 1 <= (orientation := TagEditor(block or b"").number((0,), ORIENTATION)) <= 8:
            return orientation
    return 1


def is_dated(block: bytes | None, packet: bytes | None = None) -> bool:
    """Whether EXIF or XMP says when the picture was taken."""
    dates: list[object] = []
    if block:
        import exifread

        # ExifRead raises all sorts on malformed tags, which only means that there is no date.
        with suppress(Exception):
            tags = exifread.process_file(io.BytesIO(block), details=False, extract_thumbnail=False)
            dates += [tags.get("EXIF DateTimeOriginal"), tags.get("EXIF DateTimeDigitized")]
    if xmp := read_xmp(packet):
        dates += [xmp.get("exif:DateTimeOriginal"), xmp.get("photoshop:DateCreated")]
    return any(str(date)[:4].isdigit() and str(date)[:4] != "0000" for date in dates)


def refuse_panorama(packet: bytes | None) -> None:
    xmp = read_xmp(packet) if packet and b"ProjectionType" in packet else None
    if xmp and xmp.get("GPano:ProjectionType"):
        raise Skip("a 360° panorama cannot be rotated in the plane")


def updated_exif(block: bytes | None, change: Change, limit: int | None = None) -> bytes | None:
    """None if there was no block and none is needed. `BadTags` if the orientation cannot be set.

    What does not fit in `limit` bytes is left out: first the angle, which XMP also records.
    """
    is_needed = change.orientation != 1
    if not block and not is_needed and not change.correction.write_angle:
        return block
    if block and change.pixels is not None:
        block = redrawn(block, change.thumbnail)  # MakerNotes hold previews of their own.
    for attempt, is_tight in ((change, False), (change, True), (change.unrecorded, True)):
        try:
            tags = TagEditor(block) if block else TagEditor()
        except BadTags:
            break
        _update_thumbnail(tags, attempt, is_tight)
        update_tags(tags, attempt)
        if limit is None or len(tags.data) <= limit:
            return bytes(tags.data)
    if is_needed or orientation_in(block) != 1:
        raise BadTags("the EXIF block cannot take an orientation")
    return block


def update_tags(tags: TagEditor, change: Change, page: int = 0) -> None:
    """One page's tags, in an EXIF block or a TIFF file. Thumbnails and strips are not touched."""
    main, exif = (page,), (page, EXIF_IFD)
    if tags.number(main, ORIENTATION, 1) != change.orientation:
        tags.set_numbers(main, ORIENTATION, [change.orientation])
    if warp := change.warp:
        for tag in (_SUBJECT_AREA, _SUBJECT_LOCATION):
            _move_subject(tags, exif, tag, warp)
        places = (main, _WIDTH), (main, _HEIGHT), (exif, _PIXEL_WIDTH), (exif, _PIXEL_HEIGHT)
        for (ifd, tag), side in zip(places, warp.size * 2, strict=True):
            if entry := tags.entry(ifd, tag):
                tags.set_numbers(ifd, tag, [side], *([LONG] if entry.kind == LONG else []))
    across, down = tags.raw(main, _X_RESOLUTION), tags.raw(main, _Y_RESOLUTION)
    if change.swaps_sides and across != down and len(across) == len(down) == 8:
        tags.set_raw(main, _X_RESOLUTION, down, RATIONAL)
        tags.set_raw(main, _Y_RESOLUTION, across, RATIONAL)
    if change.correction.write_angle:
        _note_angle(tags, exif, change.correction.angle)


def updated_xmp(
    packet: bytes | None, change: Change, also: Callable[[Xmp], None] | None = None
) -> bytes | None:
    """None if there was no packet and none is needed. `also` makes a container's own edits."""
    angle, write_angle = change.correction.angle, change.correction.write_angle
    outdates = change.correction.outdates_sensor
    if not (xmp := Xmp() if (write_angle or outdates) and not packet else read_xmp(packet)):
        return packet
    xmp.update("tiff:Orientation", change.orientation)
    if warp := change.warp:
        names = (
            "tiff:ImageWidth",
            "tiff:ImageLength",
            "exif:PixelXDimension",
            "exif:PixelYDimension",
        )
        for name, side in zip(names, warp.size * 2, strict=True):
            xmp.update(name, side)
        move_regions(xmp, warp)
        move_crop(xmp, warp)
        _update_xmp_thumbnails(xmp, change)
    across, down = xmp.get("tiff:XResolution"), xmp.get("tiff:YResolution")
    if change.swaps_sides and across and down:
        xmp.update("tiff:XResolution", down)
        xmp.update("tiff:YResolution", across)
    if also:
        also(xmp)
    if write_angle and (angle or xmp.get("straighten:Angle") is None):
        xmp.set("straighten:Angle", f"{angle:.2f}")
    if outdates:
        xmp.set(SENSOR_OUTDATED, True)
    return bytes(xmp)


def _move_subject(tags: TagEditor, ifd: Ifd, tag: int, warp: Warp) -> None:
    """A point, a circle or a rectangle, by its centre and in pixels."""
    old = tags.numbers(ifd, tag)
    # An editor that shrank the picture may have left these sizes, and the subject, as they were.
    stated = tags.number(ifd, _PIXEL_WIDTH), tags.number(ifd, _PIXEL_HEIGHT)
    frame = stated if min(stated) > 0 else warp.source_size
    if len(old) not in (2, 3, 4) or old[0] > frame[0] or old[1] > frame[1]:
        return
    shape = old if len(old) == 4 else (*old[:2], 0, 0)
    area = moved_area([a / b for a, b in zip(shape, frame * 2, strict=True)], warp)
    if not area:
        tags.remove(ifd, tag)
        return
    new = [round(a * b) for a, b in zip(area, warp.size * 2, strict=True)]
    if span := tags.span(ifd, tag):
        tags.release(span.start, span.stop - span.start)
    tags.set_numbers(ifd, tag, new if len(old) == 4 else [*new[:2], *map(abs, old[2:])])


def _note_angle(tags: TagEditor, ifd: Ifd, angle: float) -> None:
    old = tags.raw(ifd, _USER_COMMENT)
    charset, body, codec = old[:8], old[8:], "latin-1"  # Latin-1 keeps any bytes as they are.
    if charset == b"UNICODE\0":
        # Writers disagree on the byte order, so the text itself has to tell.
        lean = {b"\xfe\xff": 1, b"\xff\xfe": -1}.get(body[:2])
        lean = lean or body[::2].count(0) - body[1::2].count(0)
        codec = "utf-16-be" if lean > 0 or (not lean and tags.order == ">") else "utf-16-le"
        body = body[: len(body) // 2 * 2]
    elif charset != b"JIS\0\0\0\0\0":
        has_charset = charset.startswith(b"ASCII") or not charset.strip(b"\0 ")
        charset, body = b"ASCII\0\0\0", body if has_charset else old
    text = body.decode(codec, "surrogatepass").partition("\0")[0].rstrip(" ")
    if angle or _NOTE not in text:
        text += f"{'; ' if text else ''}{_NOTE}{angle:.2f}"
        tags.set_raw(ifd, _USER_COMMENT, charset + text.encode(codec, "surrogatepass"))


def _update_thumbnail(tags: TagEditor, change: Change, is_tight: bool) -> None:
    """In a tight block, the new thumbnail leaves part of the old one's room to other values."""
    ifd = _THUMBNAIL_IFD
    if tags.entry(ifd, ORIENTATION) and (change.warp or change.correction.turn):
        tags.set_numbers(ifd, ORIENTATION, [change.orientation])
    if change.pixels is None:
        return
    image = change.thumbnail()
    start, length = tags.number(ifd, _THUMBNAIL), tags.number(ifd, _THUMBNAIL_LENGTH)
    starts, lengths = tags.numbers(ifd, _STRIPS), tags.numbers(ifd, _STRIP_LENGTHS)
    if start > 0 and length > 0 and tags.data[start + 1 : start + 2] == b"\xd8":
        tags.release(start, min(length, len(tags.data) - start))
        jpeg = small_jpeg(image, length * 3 // 4 if is_tight else 0xFFFF)
        tags.set_numbers(ifd, _THUMBNAIL, [tags.append(jpeg)], LONG)
        tags.set_numbers(ifd, _THUMBNAIL_LENGTH, [len(jpeg)], LONG)
        size = parse(jpeg).size
    elif starts and lengths and tags.number(ifd, _COMPRESSION, 1) == 1:
        for start, length in reversed(list(zip(starts, lengths, strict=False))):
            tags.release(start, length)
        room = max(sum(lengths), 3) / (3 * image.width * image.height)
        image = change.thumbnail(max(1, int(max(image.size) * min(1, room**0.5)) - 1))
        size = image.size
        tags.set_numbers(ifd, _STRIPS, [tags.append(image.tobytes())], LONG)
        tags.set_numbers(ifd, _STRIP_LENGTHS, [3 * image.width * image.height], LONG)
        layout = {_BITS: (8, 8, 8), _PHOTOMETRIC: (2,), _SAMPLES: (3,), _PLANAR: (1,)}
        for tag, values in {**layout, _ROWS_PER_STRIP: (image.height,)}.items():
            if tags.numbers(ifd, tag) not in (values, ()):
                tags.set_numbers(ifd, tag, values)
    else:
        return
    for tag, side in zip((_WIDTH, _HEIGHT), size, strict=True):
        if tags.entry(ifd, tag):
            tags.set_numbers(ifd, tag, [side])


def _update_xmp_thumbnails(xmp: Xmp, change: Change) -> None:
    if change.pixels is None:
        xmp.remove("xmp:Thumbnails")
        return
    for node in xmp.find("xmpGImg:image"):
        jpeg = small_jpeg(change.thumbnail(), len(node.value) * 3 // 4)
        xmp.set_node(node, base64.b64encode(jpeg).decode())
        fields = node.parent.fields() if node.parent else {}
        for name, side in zip(("xmpGImg:width", "xmpGImg:height"), parse(jpeg).size, strict=True):
            if name in fields:
                xmp.set_node(fields[name], side)
