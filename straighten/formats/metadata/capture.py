"""Read from a photo's tags how it was taken."""

import io
import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from straighten.decide.evidence import Capture
from straighten.geometry import Size

logging.getLogger("exifread").addHandler(logging.NullHandler())


def _tags(exif: bytes) -> dict[str, Any]:
    import exifread

    # ExifRead raises all sorts on malformed tags, which only means that they tell nothing.
    with suppress(Exception):
        return dict(exifread.process_file(io.BytesIO(exif), details=False, extract_thumbnail=False))
    return {}


def _number(tag: Any) -> float | None:
    with suppress(AttributeError, LookupError, TypeError, ValueError, ZeroDivisionError):
        return float(tag.values[0])
    return None


def _seconds(tags: dict[str, Any]) -> float | None:
    with suppress(ValueError):
        taken = datetime.strptime(str(tags.get("EXIF DateTimeOriginal")), "%Y:%m:%d %H:%M:%S")
        fraction = str(tags.get("EXIF SubSecTimeOriginal", "")).strip()
        seconds = taken.replace(tzinfo=UTC).timestamp()
        return seconds + (float(f"0.{fraction}") if fraction.isdecimal() else 0)
    return None


def capture_of(exif: bytes | None, xmp: bytes | None, size: Size, orientation: int) -> Capture:
    """`size` and `orientation` are as stored. Tags that cannot be read tell nothing."""
    tags = _tags(exif) if exif else {}
    names = ("Image Make", "Image Model", "EXIF BodySerialNumber")
    return Capture(
        device=" ".join(str(tags[name]).strip() for name in names if name in tags) or None,
        time=_seconds(tags),
        exposure=_number(tags.get("EXIF ExposureTime")),
        focal_length=_number(tags.get("EXIF FocalLength")),
        focal_length_35=_number(tags.get("EXIF FocalLengthIn35mmFilm")) or None,
    )
