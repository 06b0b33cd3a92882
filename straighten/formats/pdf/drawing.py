"""Draw a scanned page with PDFium, whatever codec and layers the scanner chose."""

import threading
import zlib
from pathlib import Path
from typing import Any

import pikepdf
import pypdfium2
from pikepdf import Matrix
from PIL import Image
from pypdfium2 import raw

from straighten.errors import PhotoError
from straighten.formats.jpeg.photo import Jpeg
from straighten.formats.pdf.contents import Picture, Placed, to_fractions
from straighten.geometry import Size

# PDFium is not safe for threads, even on different files.
_ONE_AT_A_TIME = threading.RLock()
# It keeps the bytes of every picture that it has drawn, until the file is closed.
_PAGES_PER_OPENING = 8
# In pixels. It rounds a picture's place outward, and the least excess would stretch it by a pixel.
_INSET = 0.02
_MOST_BYTES_A_PIXEL = 9
_CHUNK = 1 << 14


def filters_of(image: Placed) -> list[str]:
    named: Any = () if image.stream is None else image.stream.get("/Filter", ())
    return [str(name) for name in ([named] if isinstance(named, pikepdf.Name) else named)]


def check_whole(image: Placed) -> None:
    """PDFium draws what it can of a damaged picture, and tells nothing."""
    filters = filters_of(image)
    if filters == ["/DCTDecode"]:
        Jpeg(image.stream.read_raw_bytes()).preview(1)
    elif filters == ["/FlateDecode"]:
        # Many writers get the checksum wrong, so only the blocks between it and the header count.
        data, inflater = memoryview(image.stream.read_raw_bytes())[2:], zlib.decompressobj(-15)
        room = _MOST_BYTES_A_PIXEL * image.size[0] * image.size[1]
        for start in range(0, len(data), _CHUNK):
            room -= len(inflater.decompress(data[start : start + _CHUNK]))
            if inflater.eof or room < 0:
                return
        raise PhotoError("a picture in the PDF is truncated")


class Easel:
    def __init__(self, path: Path, pages: int) -> None:
        self._path, self._pages = path, pages
        self._document: Any = None
        self._drawn = 0

    def close(self) -> None:
        with _ONE_AT_A_TIME:
            if self._document is not None:
                self._document.close()
            self._document, self._drawn = None, 0

    # Left to its own finalizer, the file would be closed without the lock.
    __del__ = close

    def draw(self, index: int, picture: Picture, size: Size) -> Image.Image:
        """Without the page's margins or annotations."""
        with _ONE_AT_A_TIME:
            if self._drawn >= _PAGES_PER_OPENING:
                self.close()
            if self._document is None:
                self._document = pypdfium2.PdfDocument(self._path)
            if len(self._document) != self._pages:
                raise PhotoError("the PDF is damaged (its list of pages is inconsistent)")
            self._drawn += 1
            page = self._document[index]
            bitmap = pypdfium2.PdfBitmap.new_native(*size, raw.FPDFBitmap_BGRx)
            try:
                width, height = page.get_size()
                place = (
                    Matrix().scaled(1 / width, 1 / height)
                    @ to_fractions(picture.sheet, picture.turn).inverse()
                    @ picture.to_fractions
                    @ Matrix(size[0] - 2 * _INSET, 0, 0, size[1] - 2 * _INSET, _INSET, _INSET)
                )
                bitmap.fill_rect((255, 255, 255, 255), 0, 0, *size)
                clip = raw.FS_RECTF(0, 0, *size)
                raw.FPDF_RenderPageBitmapWithMatrix(
                    bitmap, page, raw.FS_MATRIX(*place.shorthand), clip, 0
                )
                return Image.frombytes("RGB", size, bitmap.buffer, "raw", "BGRX", bitmap.stride)
            finally:
                bitmap.close()
                page.close()
