"""PDFs from scanners. pikepdf reads and writes the structure, and PDFium draws the pages."""

from pathlib import Path

from straighten.errors import needs_extra
from straighten.formats.base import Media


def open_pdf(path: Path) -> Media:
    try:
        from straighten.formats.pdf.document import Pdf
    except ModuleNotFoundError as error:
        raise needs_extra("PDF", "pdf") from error
    return Pdf(path)
