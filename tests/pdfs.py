"""Make PDFs as scanners do, and see them as a viewer does."""

import io
import zlib

import pikepdf
import pypdfium2
from pikepdf import Dictionary, Name


def image_stream(document, image, codec="jpeg"):
    file = io.BytesIO()
    if codec == "jpeg":
        image.save(file, "JPEG", quality=92)
    return document.make_stream(
        file.getvalue() or zlib.compress(image.tobytes()),
        Subtype=Name.Image,
        Width=image.width,
        Height=image.height,
        BitsPerComponent=1 if image.mode == "1" else 8,
        ColorSpace=Name.DeviceRGB if image.mode == "RGB" else Name.DeviceGray,
        Filter=Name.DCTDecode if codec == "jpeg" else Name.FlateDecode,
    )


def add_page(document, size, contents, **parts):
    page = document.add_blank_page(page_size=size)
    font = Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica)
    page.Resources = Dictionary(XObject=Dictionary(**parts), Font=Dictionary(F=font))
    page.Contents = document.make_stream(contents.encode())
    return page


def add_scan(document, image, codec="jpeg", before="", after="", margin=0):
    """At 144 dots an inch."""
    width, height = image.width / 2, image.height / 2
    contents = f"{before} q {width} 0 0 {height} {margin} {margin} cm /Scan Do Q {after}"
    size = width + 2 * margin, height + 2 * margin
    return add_page(document, size, contents, Scan=image_stream(document, image, codec))


def pdf_of(path, *images, **settings):
    with pikepdf.new() as document:
        for image in images:
            add_scan(document, image, **settings)
        document.save(path)
    return path


def viewed(path, page=0):
    """At 144 dots an inch. It is drawn finer, as the viewer rounds every place to a pixel."""
    with pypdfium2.PdfDocument(path) as document:
        size = [round(2 * side) for side in document[page].get_size()]
        return document[page].render(8).to_pil().convert("RGB").resize(size)
