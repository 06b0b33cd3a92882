"""A scanner's PDF is turned and tilted by its geometry alone, and all else in it stays."""

import subprocess
import sys

import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Array, Dictionary, Name
from PIL import Image, ImageDraw, ImageFilter

from straighten.correct.resampling import shown_corrected
from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats.pdf import open_pdf
from straighten.geometry import Correction, Region
from straighten.reasons import Reason
from tests.pdfs import add_page, add_scan, image_stream, pdf_of, viewed
from tests.samples import difference, sample

TEXT = "BT /F 12 Tf 50 50 Td (Dear Anna) Tj ET"
PRINT = Region(0.45, 0.55, 0.5, 0.3)


@pytest.fixture
def document():
    with pikepdf.new() as document:
        yield document


def saved(document, folder, **settings):
    document.save(folder / "in.pdf", **settings)
    return folder / "in.pdf"


def corrected(path, *corrections):
    open_pdf(path).write(corrections, path.with_name("out.pdf"))
    return path.with_name("out.pdf")


def blurred(image, size):
    return image.resize(size).filter(ImageFilter.GaussianBlur(2))


def refusal(path, kind=PhotoError):
    with pytest.raises(kind) as caught:
        open_pdf(path).preview(800)
    return caught.value


@pytest.mark.parametrize("rotate", [0, 90, 180, -90])
@pytest.mark.parametrize("margin", [0, 31.3])
def test_the_picture_is_read_pixel_for_pixel_as_displayed(document, tmp_path, rotate, margin):
    add_scan(document, sample("chelsea"), "flate", margin=margin)
    document.Root.Pages.Rotate = rotate
    preview = open_pdf(saved(document, tmp_path)).preview(800)
    assert difference(preview, sample("chelsea").rotate(-rotate, expand=True)) == 0


def test_a_quarter_turn_changes_only_rotate(tmp_path):
    path = pdf_of(tmp_path / "in.pdf", sample("coffee"))
    result = corrected(path, Correction(turn=90))
    with pikepdf.open(path) as old, pikepdf.open(result) as new:
        assert new.pages[0].Rotate == 270
        assert set(new.pages[0].keys()) == {*old.pages[0].keys(), "/Rotate"}
        for key in ("/MediaBox", "/Contents", "/Resources"):
            assert new.pages[0][key] == old.pages[0][key]
    assert difference(viewed(result), viewed(path).rotate(90, expand=True)) < 1


@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
@pytest.mark.parametrize(
    "correction", [Correction(tilt=7), Correction(turn=-90, tilt=-20, region=PRINT)]
)
def test_a_tilt_shows_as_a_photos_does_and_keeps_the_bytes(document, tmp_path, rotate, correction):
    page = add_scan(document, sample("coffee"))
    page.Rotate, page.CropBox = rotate, Array([290, 190, 20, 10])
    path = saved(document, tmp_path)
    result = corrected(path, correction)
    expected, shown = shown_corrected(viewed(path), correction), viewed(result)
    assert shown.size == pytest.approx(expected.size, abs=1)
    # The viewer draws a tilted picture two levels darker.
    assert difference(blurred(shown, expected.size), blurred(expected, expected.size)) < 3
    assert page.Resources.XObject.Scan.read_raw_bytes() in result.read_bytes()


def test_a_page_cannot_hold_a_change_of_perspective(tmp_path):
    pdf = open_pdf(pdf_of(tmp_path / "in.pdf", sample("coffee")))
    with pytest.raises(CannotTilt):
        pdf.remark([Correction(pitch=10)])


def test_a_picture_with_margins_keeps_them(tmp_path):
    path = pdf_of(tmp_path / "in.pdf", sample("coffee"), margin=30)
    shown = np.asarray(viewed(corrected(path, Correction(tilt=10)))).min(axis=2) < 250
    for axis in range(2):
        inked = np.flatnonzero(shown.any(axis=axis))
        assert (inked[0], shown.shape[1 - axis] - 1 - inked[-1]) == pytest.approx((60, 60), abs=2)


def test_contents_that_restore_too_often_are_still_tilted(tmp_path):
    sloppy = pdf_of(tmp_path / "sloppy.pdf", sample("coffee"), before="Q Q", after="q")
    shown = viewed(corrected(sloppy, Correction(tilt=10)))
    clean = pdf_of(tmp_path / "clean.pdf", sample("coffee"))
    assert difference(shown, viewed(corrected(clean, Correction(tilt=10)))) == 0


def test_the_text_layer_and_the_notes_stay_in_register(document, tmp_path):
    image = Image.new("RGB", (600, 400), "white")
    ImageDraw.Draw(image).ellipse((474, 94, 486, 106), "black")
    page = add_scan(document, image, after="BT 3 Tr /F 2 Tf 239.5 149.5 Td (o) Tj ET")
    look = document.make_stream(b"1 0 0 rg 0 0 1 1 re f", BBox=[0, 0, 1, 1], Subtype=Name.Form)
    page.Annots = Array(
        [
            Dictionary(Subtype=Name.Link, Rect=[235, 145, 245, 155], QuadPoints=[240, 150] * 4),
            Dictionary(Subtype=Name.Stamp, Rect=[100, 95, 200, 105], AP=Dictionary(N=look)),
        ]
    )
    path = saved(document, tmp_path)
    result = corrected(path, Correction(tilt=-9))
    shown = viewed(result)
    y, x = np.argwhere(np.asarray(shown).max(axis=2) < 100).mean(axis=0) + 0.5
    with pypdfium2.PdfDocument(result) as viewer, pikepdf.open(result) as new:
        left, _, _, top = viewer[0].get_mediabox()
        dot = pytest.approx((left + x / 2, top - y / 2), abs=1)
        assert viewer[0].get_textpage().get_charbox(0)[:2] == dot
        link = new.pages[0].Annots[0]
        assert tuple(np.reshape([*map(float, link.Rect)], (2, 2)).mean(axis=0)) == dot
        assert tuple(map(float, link.QuadPoints))[:2] == dot
    expected = shown_corrected(viewed(path), Correction(tilt=-9))
    one, other = (np.asarray(each)[..., 1] < 128 for each in (shown, expected))
    assert (one & other).sum() > 0.95 * (one | other).sum()


def test_other_pages_bookmarks_and_metadata_stay(document, tmp_path):
    add_page(document, (300, 200), TEXT)
    add_scan(document, sample("coffee"))
    document.docinfo.Title = "Letters"
    document.Root.Metadata = document.make_stream(b"<x:xmpmeta>as it was</x:xmpmeta>")
    with document.open_outline() as outline:
        outline.root.append(pikepdf.OutlineItem("Coffee", 1))
    path = saved(document, tmp_path, fix_metadata_version=False)
    assert "not a scanned page" in str(refusal(path, Skip))
    with pikepdf.open(corrected(path, Correction(), Correction(turn=180, tilt=2))) as new:
        assert new.pages[0].Contents.read_bytes() == TEXT.encode()
        assert set(new.pages[0].keys()) == set(document.pages[0].keys())
        assert dict(new.docinfo) == {"/Title": "Letters"}
        assert new.Root.Metadata.read_bytes() == b"<x:xmpmeta>as it was</x:xmpmeta>"
        assert new.Root.Outlines.First.Dest[0].objgen == new.pages[1].obj.objgen


def strips(document):
    photo = sample("coffee")
    parts = {
        f"S{n}": image_stream(document, photo.crop((0, 100 * n, 600, 100 * n + 100)))
        for n in range(4)
    }
    contents = " ".join(f"q 300 0 0 50 0 {150 - 50 * n} cm /S{n} Do Q" for n in range(4))
    add_page(document, (300, 200), contents, **parts)


def layers(document):
    ink = image_stream(document, Image.new("1", (600, 400), 1), "flate")
    ink.ImageMask = True
    del ink.ColorSpace
    paper = image_stream(document, sample("coffee").resize((450, 300)))
    add_page(document, (300, 200), "300 0 0 200 0 0 cm /Paper Do /Ink Do", Paper=paper, Ink=ink)


def nested(document, depth=2, calls=1):
    part = image_stream(document, sample("coffee"))
    for _ in range(depth):
        resources = Dictionary(XObject=Dictionary(Part=part))
        contents = b"/Part Do " * calls if part.Subtype == Name.Form else b"/Part Do"
        part = document.make_stream(
            contents, Subtype=Name.Form, BBox=[0, 0, 1, 1], Resources=resources
        )
    add_page(document, (300, 200), "300 0 0 200 0 0 cm /Part Do", Part=part)


@pytest.mark.parametrize(
    "add",
    [
        strips,
        layers,
        nested,
        lambda document: add_scan(document, sample("coffee"), before=TEXT),
        lambda document: add_scan(document, sample("coffee"), before="1 g 0 0 300 200 re f"),
    ],
)
def test_the_ways_in_which_scanners_write_a_picture(document, tmp_path, add):
    add(document)
    assert difference(open_pdf(saved(document, tmp_path)).preview(800), sample("coffee")) < 5


@pytest.mark.parametrize(
    "settings",
    [
        {"after": TEXT},
        {"after": "0 0 50 50 re f"},
        {"before": TEXT, "margin": 60},
        {"margin": 400},
        {"after": "100 0 0 60 10 10 cm /Scan Do"},
    ],
)
def test_a_page_that_shows_more_than_its_picture_is_no_scan(tmp_path, settings):
    path = pdf_of(tmp_path / "in.pdf", sample("coffee"), **settings)
    assert "not a scanned page" in str(refusal(path, Skip))


@pytest.mark.parametrize(
    ("codec", "mode", "suffix"), [("jpeg", "RGB", ".jpg"), ("flate", "L", ".png")]
)
def test_a_print_is_cut_out_at_the_scanners_resolution(tmp_path, codec, mode, suffix):
    scan = sample("coffee").resize((2400, 1600)).convert(mode)
    pdf = open_pdf(pdf_of(tmp_path / "in.pdf", sample("rocket"), scan, codec=codec))
    correction = Correction(turn=90, tilt=4, region=PRINT)
    assert pdf.cut_suffix(1) == suffix
    pdf.cut_out(1, correction, tmp_path / "cut")
    with Image.open(tmp_path / "cut") as cut:
        assert (cut.mode, cut.size, round(cut.info["dpi"][0])) == (mode, (720, 1200), 144)
        assert difference(cut, shown_corrected(scan, correction)) < 1.5


@pytest.mark.parametrize("user", ["", "secret"])
def test_an_encrypted_file_is_skipped(document, tmp_path, user):
    add_scan(document, sample("coffee"))
    path = saved(document, tmp_path, encryption=pikepdf.Encryption(owner="owner", user=user))
    assert refusal(path, Skip).why.code == Reason.PROTECTED


def test_a_signed_file_is_skipped_and_one_that_only_has_room_for_it_is_not(document, tmp_path):
    page = add_scan(document, sample("coffee"))
    field = document.make_indirect(
        Dictionary(FT=Name.Sig, T="Signature", Subtype=Name.Widget, Rect=[0, 0, 9, 9])
    )
    page.Annots, document.Root.AcroForm = Array([field]), Dictionary(Fields=[field])
    assert open_pdf(saved(document, tmp_path)).pages == 1
    field.V = Dictionary(Type=Name.Sig, ByteRange=[0, 1, 2, 3])
    assert "signed" in str(refusal(saved(document, tmp_path), Skip))


@pytest.mark.parametrize("codec", ["jpeg", "flate"])
def test_a_damaged_file_is_an_error(document, tmp_path, codec):
    page = add_scan(document, sample("coffee"), codec)
    whole = saved(document, tmp_path).read_bytes()
    half = whole[: len(whole) // 2]
    for damaged in (half, half.ljust(len(whole), b"\0"), half + b"%%EOF", b"%PDF-1.4 %%EOF"):
        (tmp_path / "bad.pdf").write_bytes(damaged)
        assert refusal(tmp_path / "bad.pdf").code == Reason.DAMAGED
    scan = page.Resources.XObject.Scan
    scan.write(scan.read_raw_bytes()[:9000], filter=scan.Filter)
    assert "truncated" in str(refusal(saved(document, tmp_path)))


def test_a_wrong_table_of_offsets_is_repaired_as_viewers_do(tmp_path):
    path = pdf_of(tmp_path / "in.pdf", sample("coffee"))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\n% a scanner's remark\n", 1))
    assert viewed(corrected(path, Correction(turn=90))).size == (400, 600)


def test_too_many_pages_or_too_deep_a_nesting_are_refused(document, tmp_path):
    nested(document, depth=17)
    assert refusal(saved(document, tmp_path)).code == Reason.TOO_LARGE
    path = pdf_of(tmp_path / "long.pdf", sample("coffee"))
    path.write_bytes(path.read_bytes().replace(b"/Count 1", b"/Count 5001"))
    assert "limit of 5000" in str(refusal(path))


def test_parts_that_multiply_are_not_followed_to_the_end(document, tmp_path):
    nested(document, depth=12, calls=10)
    assert "not a scanned page" in str(refusal(saved(document, tmp_path), Skip))


def test_without_the_extra_a_pdf_is_skipped():
    script = """if True:
        import sys
        sys.modules["pikepdf"] = None
        from straighten.errors import Skip
        from straighten.formats.pdf import open_pdf
        try:
            open_pdf("scan.pdf")
        except Skip as skip:
            print(skip.code)
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "needs_extra\n"
