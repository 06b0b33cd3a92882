"""One table from a file's first bytes to its reader, which is imported only when it is needed."""

import pkgutil
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from straighten.errors import NotAnImage, Skip
from straighten.formats.base import Media, Photo, check_plausible
from straighten.formats.video import is_video


@dataclass(frozen=True)
class Format:
    name: str
    signature: bytes | Callable[[bytes], bool]  # A pattern for the file's start, or a test.
    reader: str | None = None  # None for a format that is only recognised.
    suffixes: str = ""  # What a folder scan takes.
    stays_on_disk: bool = False  # Its reader takes a path, not bytes.

    def matches(self, data: bytes) -> bool:
        if callable(self.signature):
            return self.signature(data)
        return re.match(self.signature, data, re.DOTALL) is not None

    def open(self, content: bytes | Path) -> Media:
        if not self.reader:
            raise Skip(f"{self.name} files are not supported")
        if self.stays_on_disk and isinstance(content, bytes):
            raise Skip(f"a {self.name} has to be named as a file")
        media: Media = pkgutil.resolve_name(f"straighten.formats.{self.reader}")(content)
        if isinstance(content, bytes):
            check_plausible(media.size, media.pixel_bytes, len(content))
        return media


def _is_raw(data: bytes) -> bool:
    from straighten.formats.raw import is_raw

    return is_raw(data)


RAW = Format(
    "RAW",
    _is_raw,
    "raw:Raw",
    "3fr arw cr2 cr3 crw dcr dng erf fff gpr iiq k25 kdc mef mos mrw nef nrw orf ori pef raf raw"
    " rw2 rwl sr2 srf srw x3f",
)
FORMATS = (
    Format("JPEG", rb"\xff\xd8\xff", "jpeg.photo:Jpeg", "jpg jpeg jpe jfif mpo"),
    Format("PNG", rb"\x89PNG", "png.photo:Png", "png"),
    Format("WebP", rb"RIFF.{4}WEBP", "webp:Webp", "webp"),
    Format("BMP", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "bmp:Bmp", "bmp dib"),
    # Most RAW files are TIFF or ISO containers too, and writing to one would destroy it.
    RAW,
    Format("TIFF", rb"II[*+]\0|MM\0[*+]", "tiff.photo:Tiff", "tif tiff"),
    Format(
        "HEIF",
        rb".{4}ftyp(.{4}){0,12}?(hei[cxms]|hev[cxms]|avi[fs]|mif1|msf1)",
        "heif.photo:Heif",
        "heic heif hif avif",
    ),
    Format("JPEG XL", rb"\xff\x0a|\0\0\0\x0cJXL ", "jxl.photo:Jxl", "jxl"),
    Format("PDF", rb".{0,56}?%PDF-\d", "pdf:open_pdf", stays_on_disk=True),
    Format("video", is_video, "video.clip:Clip", stays_on_disk=True),
    Format("GIF", rb"GIF8[79]a"),
    Format("JPEG 2000", rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "),
    Format("JPEG XR", rb"II\xbc"),
    Format("Photoshop", rb"8BPS\0"),
    Format("GIMP", rb"gimp xcf "),
    Format("OpenEXR", rb"v/1\x01"),
    Format("Radiance HDR", rb"#\?(RADIANCE|RGBE)"),
    Format("Netpbm", rb"P[1-6]\s+(#|\d+\s+\d)"),
    Format("QOI", rb"qoif"),
)
SUFFIXES = frozenset(f".{suffix}" for each in FORMATS for suffix in each.suffixes.split())
RAW_SUFFIXES = frozenset(f".{suffix}" for suffix in RAW.suffixes.split())
_HEAD_BYTES = 64


def _format_of(data: bytes) -> Format | None:
    return next((each for each in FORMATS if each.matches(data)), None)


def stays_on_disk(head: bytes) -> bool:
    """From a file's first 64 bytes."""
    return any(each.matches(head) for each in FORMATS if each.stays_on_disk)


def open_media(content: bytes | Path) -> Media:
    """Reads only the headers. Raises `NotAnImage`, another `PhotoError`, or `Skip`."""
    if isinstance(content, bytes):
        data = content
    else:
        with content.open("rb") as file:
            data = file.read(_HEAD_BYTES)
    if found := _format_of(data):
        return found.open(content)
    raise NotAnImage("not an image" if data else "the file is empty")


def open_photo(data: bytes) -> Photo:
    photo = open_media(data)
    assert isinstance(photo, Photo)
    return photo
