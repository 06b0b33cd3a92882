"""Tell a file's format by its content, and open it with the one module that it needs."""

import re

from straighten.errors import NotAnImage, Skip
from straighten.formats.base import Photo

RAW_SUFFIXES = frozenset(
    {".dng", ".cr2", ".cr3", ".nef", ".nrw", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"}
)
SUFFIXES = RAW_SUFFIXES.union(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".bmp", ".dib", ".tif", ".tiff"},
    {".heic", ".heif", ".hif", ".avif"},
)

_BMP = rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"
_TIFF = rb"II[*+]\0|MM\0[*+]"
_HEIF = rb".{4}ftyp(.{4}){0,12}?(hei[cxms]|hev[cxms]|avi[fs]|mif1|msf1)"
_UNSUPPORTED = {
    "GIF": rb"GIF8[79]a",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "JPEG 2000": rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  ",
    "JPEG XR": rb"II\xbc",
    "Photoshop": rb"8BPS\0",
    "GIMP": rb"gimp xcf ",
    "OpenEXR": rb"v/1\x01",
    "Radiance HDR": rb"#\?(RADIANCE|RGBE)",
    "Netpbm": rb"P[1-6]\s+(#|\d+\s+\d)",
    "QOI": rb"qoif",
}


def open_photo(data: bytes) -> Photo:
    """Reads only the headers. Raises `NotAnImage`, another `PhotoError`, or `Skip`."""

    def starts(pattern: bytes) -> bool:
        return re.match(pattern, data, re.DOTALL) is not None

    if not data:
        raise NotAnImage("the file is empty")
    if starts(rb"\xff\xd8\xff"):
        from straighten.formats.jpeg.photo import Jpeg

        return Jpeg(data)
    if starts(rb"\x89PNG"):
        from straighten.formats.png.photo import Png

        return Png(data)
    if starts(rb"RIFF.{4}WEBP"):
        from straighten.formats.webp import Webp

        return Webp(data)
    if starts(_BMP):
        from straighten.formats.bmp import Bmp

        return Bmp(data)

    # Most RAW files are TIFF or ISO containers too, and writing to one would destroy it.
    from straighten.formats.raw import Raw, is_raw

    if is_raw(data):
        return Raw(data)
    if starts(_TIFF):
        from straighten.formats.tiff.photo import Tiff

        return Tiff(data)
    if starts(_HEIF):
        from straighten.formats.heif.photo import Heif

        return Heif(data)
    for name, signature in _UNSUPPORTED.items():
        if starts(signature):
            raise Skip(f"{name} files are not supported")
    raise NotAnImage("not an image")
