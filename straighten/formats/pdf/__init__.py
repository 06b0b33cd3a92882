"""PDFs from scanners. pikepdf reads and writes the structure, and PDFium draws the pages."""

from pathlib import Path

from straighten.errors import Skip
from straighten.formats.base import Media
from straighten.reasons import Reason


def open_pdf(path: Path) -> Media:
    try:
        from straighten.formats.pdf.document import Pdf
    except ModuleNotFoundError as error:
        raise Skip("PDFs need the `pdf` extra", Reason.NEEDS_EXTRA) from error
    return Pdf(path)
