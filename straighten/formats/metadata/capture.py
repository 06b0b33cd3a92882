"""Read from a photo's tags how it was taken, and what has been done to it since."""

import math
import re
import struct
from contextlib import suppress
from datetime import UTC, datetime

from straighten.decide.evidence import Capture, Origin, Sensor
from straighten.formats.base import Media
from straighten.formats.metadata.changes import SENSOR_OUTDATED, read_xmp
from straighten.formats.metadata.exif import EXIF_IFD, BadTags, Ifd, TagEditor
from straighten.geometry import Size, mirror_and_turn, split_angle

_MAIN, _EXIF = (0,), (0, EXIF_IFD)
_MAKE, _MODEL, _SOFTWARE, _SERIAL, _LENS = 0x010F, 0x0110, 0x0131, 0xA431, 0xA434
_EXPOSURE, _APERTURE, _TAKEN, _SUBSECOND = 0x829A, 0x829D, 0x9003, 0x9291
_FOCAL, _FOCAL_35, _MAKER_NOTE, _RENDERING = 0x920A, 0xA405, 0x927C, 0xA401
_WIDTH, _PLANE_RESOLUTION, _PLANE_UNIT = 0xA002, 0xA20E, 0xA210
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0}
# A RAW file is its own EXIF block, and has its tags near the start.
_MOST_BYTES = 1 << 20
_APPLE, _ACCELERATION, _PANORAMA = b"Apple iOS\0", 8, 6
_EDITORS = re.compile(
    r"lightroom|photoshop|camera raw|capture one|darktable|rawtherapee|gimp|snapseed|vsco|luminar"
    r"|affinity|pixelmator|photomator|dxo|on1|aperture|acdsee|paintshop|picasa|instagram|silkypix"
    r"|digital photo professional|capture nx|nx studio|darkroom|polarr|picsart|afterlight|canva",
    re.IGNORECASE,
)
_FRAME_SHAPES = (4 / 3, 3 / 2, 16 / 9, 1.0)
_SMALLEST_NATIVE = 2400
_PHONE_SIZES = {
    (side * 3 // 4, side) for side in (3264, 4000, 4032, 4080, 4128, 4160, 4624, 5712, 8064)
}
# That a level sensor's reading is stale, in a native frame, a shrunk one, and an edited one.
_STALE_NATIVE, _STALE_SHRUNK, _STALE_EDITED = 0.02, 0.1, 0.85
# In degrees: a still phone's noise, and what each g of other acceleration adds.
_SENSOR_NOISE, _NOISE_A_G = 0.3, 12.0
_STEEPEST = 60.0


def _text(tags: TagEditor, ifd: Ifd, tag: int) -> str:
    return tags.raw(ifd, tag).partition(b"\0")[0].decode(errors="replace").strip()


def _ratio(tags: TagEditor, tag: int) -> float | None:
    with suppress(struct.error, ZeroDivisionError):
        above, below = struct.unpack(f"{tags.order}II", tags.raw(_EXIF, tag))
        return float(above / below) or None
    return None


def _seconds(tags: TagEditor) -> float | None:
    with suppress(ValueError):
        taken = datetime.strptime(_text(tags, _EXIF, _TAKEN), "%Y:%m:%d %H:%M:%S")
        return taken.replace(tzinfo=UTC).timestamp() + float(f"0.{_text(tags, _EXIF, _SUBSECOND)}0")
    return None


def _focal_35(tags: TagEditor) -> float | None:
    """Canon states the size of its sensor instead."""
    found: float = tags.number(_EXIF, _FOCAL_35)
    focal, density = _ratio(tags, _FOCAL), _ratio(tags, _PLANE_RESOLUTION)
    unit, width = _MILLIMETRES.get(tags.number(_EXIF, _PLANE_UNIT, 2)), tags.number(_EXIF, _WIDTH)
    if not found and focal and density and unit and 3 < width / density * unit < 60:
        found = focal * 36 / (width / density * unit)
    return found if 8 <= found <= 2000 else None


def _is_whole_frame(size: Size) -> bool:
    """Cameras and shrinking give round sizes of a usual shape, and levelling seldom does."""
    short, long = sorted(size)
    misfit = min(abs(short - long / shape) for shape in _FRAME_SHAPES)
    if long >= _SMALLEST_NATIVE and long % 8 == short % 8 == 0:
        return misfit < 0.01 * short
    return misfit < 1 and (long % 8 == 0 or long % 50 == 0)


def _acceleration(note: bytes) -> list[float] | None:
    with suppress(struct.error, ZeroDivisionError):
        for index in range(int.from_bytes(note[14:16]) if note.startswith(_APPLE) else 0):
            tag, _, count, offset = struct.unpack_from(">HHII", note, 16 + 12 * index)
            if (tag, count) == (_ACCELERATION, 3):
                numbers = struct.unpack_from(">6i", note, offset)
                return [
                    above / below for above, below in zip(numbers[::2], numbers[1::2], strict=True)
                ]
    return None


def _sensor(tags: TagEditor, orientation: int, stale: float) -> Sensor | None:
    """Apple's back cameras. A front camera's picture may have been mirrored without a trace."""
    vector = _acceleration(tags.raw(_EXIF, _MAKER_NOTE))
    is_plain = (
        "front" not in _text(tags, _EXIF, _LENS) and tags.number(_EXIF, _RENDERING) != _PANORAMA
    )
    if not vector or not is_plain:
        return None
    x, y, z = vector
    pitch, jolt = math.atan2(z, math.hypot(x, y)), abs(math.hypot(x, y, z) - 1)
    if abs(math.degrees(pitch)) > _STEEPEST or jolt > 0.25:
        return None
    tilt = split_angle(math.degrees(math.atan2(y, -x)))[1]
    error = math.hypot(_SENSOR_NOISE, _NOISE_A_G * jolt) / math.cos(pitch) ** 2
    return Sensor(-tilt if mirror_and_turn(orientation)[0] else tilt, error, stale)


def capture_of(media: Media) -> Capture:
    """Tags that cannot be read tell nothing."""
    size, is_raw = media.size, media.is_raw
    try:
        tags = TagEditor((media.exif or b"")[:_MOST_BYTES])
    except BadTags:
        tags = TagEditor()
    packet = None if is_raw else read_xmp(media.xmp)
    tools = f"{_text(tags, _MAIN, _SOFTWARE)} {packet and packet.get('xmp:CreatorTool')}"
    is_developed = bool(packet and packet.get("crs:AlreadyApplied") == "True")
    is_edited = not is_raw and (is_developed or bool(_EDITORS.search(tools)))
    is_whole, is_large = is_raw or _is_whole_frame(size), max(size) >= _SMALLEST_NATIVE
    # Scanners name themselves too, but have no lens to tell of.
    from_camera = is_raw or any(_ratio(tags, tag) for tag in (_FOCAL, _APERTURE, _EXPOSURE))
    # Sharing a photo may strip its tags and leave it its size.
    is_a_phones = tuple(sorted(size)) in _PHONE_SIZES
    origin = Origin.CAMERA if (from_camera and is_whole) or is_a_phones else Origin.UNKNOWN
    stale = (
        _STALE_EDITED if is_edited or not is_whole else _STALE_NATIVE if is_large else _STALE_SHRUNK
    )
    levelled = bool(packet and packet.get(SENSOR_OUTDATED))
    names = (_MAIN, _MAKE), (_MAIN, _MODEL), (_EXIF, _SERIAL)
    return Capture(
        device=" ".join(_text(tags, *name) for name in names).strip() or None,
        time=_seconds(tags),
        exposure=_ratio(tags, _EXPOSURE),
        focal_length=_ratio(tags, _FOCAL),
        focal_length_35=_focal_35(tags),
        origin=Origin.FINISHED if is_edited else origin,
        from_camera=from_camera,
        from_scanner=media.cuts_pages,
        sensor=None if levelled else _sensor(tags, media.orientation, stale),
        levelled=levelled,
    )
