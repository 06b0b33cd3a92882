"""A PDF, read from the disk a page at a time."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pikepdf
import pikepdf.settings
from PIL import Image, ImageChops

from straighten.errors import PhotoError, Skip
from straighten.formats.base import Media
from straighten.formats.pdf import moving
from straighten.formats.pdf.contents import Picture, picture_on
from straighten.formats.pdf.drawing import Easel, check_whole, filters_of
from straighten.formats.pixels import decoding, fitted, preview_of, warped_image
from straighten.geometry import Correction
from straighten.reasons import Reason, Why

MAX_PAGES = 5000
# A page is looked at twice, small and sharp, and one drawing at this size serves both.
_DRAWN_PIXELS = 2000
# Viewers accept this many bytes after the end marker.
_TAIL_BYTES = 1024
_JPEG_QUALITY = 95
_POINTS_AN_INCH = 72

# Only a page's contents are inflated by qpdf, and a few kilobytes can claim gigabytes.
pikepdf.settings.set_qpdf_limits(flate_max_memory=128 << 20)


def _check_ending(path: Path) -> None:
    """The repairs that a sloppy scanner's file needs would also hide the loss of pages."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 8 * _TAIL_BYTES))
        if b"%%EOF" not in file.read().rstrip(b"\0")[-_TAIL_BYTES:]:
            raise PhotoError("the PDF is truncated")


def _opened(path: Path) -> pikepdf.Pdf:
    try:
        return pikepdf.open(path, inherit_page_attributes=False)
    except pikepdf.PasswordError:
        raise Skip("the PDF is encrypted", Reason.PROTECTED) from None


def _check_unprotected(document: pikepdf.Pdf) -> None:
    if document.is_encrypted:
        raise Skip("the PDF is encrypted", Reason.PROTECTED)
    fields = document.acroform.fields if "/AcroForm" in document.Root else ()
    if "/Perms" in document.Root or any(
        field.field_type == "/Sig" and field.value is not None for field in fields
    ):
        raise Skip("the PDF is signed, and any change would void that", Reason.PROTECTED)


def _pages_of(document: pikepdf.Pdf) -> list[pikepdf.Page]:
    stated = int(document.Root["/Pages"].get("/Count", 0))
    if (count := stated if stated > MAX_PAGES else len(document.pages)) > MAX_PAGES:
        raise PhotoError(f"{count} pages are above the limit of {MAX_PAGES}", Reason.TOO_LARGE)
    if not count or count < stated:
        raise PhotoError(f"the PDF is damaged ({count} of its {stated} pages can be read)")
    return list(document.pages)


class Pdf(Media):
    cuts_pages = True

    def __init__(self, path: Path) -> None:
        self._path = path
        _check_ending(path)
        with decoding("PDF"):
            self._document = _opened(path)
            self._pages = _pages_of(self._document)
            _check_unprotected(self._document)
        self.pages = len(self._pages)
        self._easel = Easel(path, self.pages)
        self._lock = threading.Lock()
        self._last_drawn: tuple[int, Image.Image] | None = None
        try:
            self.size = self._picture(0).size
        except Skip:
            self.size = (_DRAWN_PIXELS, _DRAWN_PIXELS)

    def check_whole(self) -> None:
        with suppress(Skip):
            super().check_whole()

    def __exit__(self, *_: object) -> None:
        self._easel.close()
        self._document.close()

    def _picture(self, page: int) -> Picture:
        with decoding("PDF"):
            return picture_on(self._pages[page])

    def _drawn(self, page: int, longest: int | None) -> Image.Image:
        """At least `longest` pixels long, or with None at the scanner's own resolution."""
        with self._lock, decoding("PDF"):
            picture = self._picture(page)
            size = fitted(picture.size, max(longest, _DRAWN_PIXELS)) if longest else picture.size
            last = self._last_drawn
            if not last or (last[0], last[1].size) != (page, size):
                for image in picture.images:
                    check_whole(image)
                last = self._last_drawn = page, self._easel.draw(page, picture, size)
            return last[1]

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        return preview_of(self._drawn(page, longest), longest)

    def remark(self, corrections: Sequence[Correction]) -> Why | None:
        for correction in corrections:
            moving.check_flat(correction)
        if any(correction.write_angle for correction in corrections):
            return Why(Reason.METADATA_DROPPED, "a PDF has no tag for the angle")
        return None

    def write(self, corrections: Sequence[Correction], target: Path) -> None:
        with _opened(self._path) as document:
            with decoding("PDF"):
                for page, correction in zip(document.pages, corrections, strict=True):
                    moving.correct(page, correction)
            with target.open("wb") as file:
                document.save(
                    file,
                    compress_streams=False,
                    stream_decode_level=pikepdf.StreamDecodeLevel.none,
                    fix_metadata_version=False,
                    linearize=document.is_linearized,
                    deterministic_id=True,
                )

    def cut_suffix(self, page: int) -> str:
        with self._lock:
            is_lossy = any("/DCTDecode" in filters_of(each) for each in self._picture(page).images)
        return ".jpg" if is_lossy else ".png"

    def cut_out(self, page: int, correction: Correction, target: Path) -> None:
        scan = self._drawn(page, None)
        cut = warped_image(scan, correction.warp(scan.size, 1, upright=True))
        if not ImageChops.difference(cut, (grey := cut.convert("L")).convert("RGB")).getbbox():
            cut = grey
        with self._lock:
            dpi = (round(_POINTS_AN_INCH * self._picture(page).density),) * 2
        if self.cut_suffix(page) == ".jpg":
            quality = correction.quality or _JPEG_QUALITY
            cut.save(target, "JPEG", quality=quality, subsampling="4:4:4", dpi=dpi)
        else:
            cut.save(target, "PNG", dpi=dpi)
