"""Look for paper in a picture: a page of writing, prints on a bed or a page, or film."""

import functools
from collections.abc import Callable
from dataclasses import replace

from PIL import Image, ImageOps

from straighten.correct.resampling import shown_corrected
from straighten.decide.evidence import Capture, Estimate
from straighten.decide.paper import EDGE_ERROR, Paper, Sheet
from straighten.estimators.methods import estimate_scene
from straighten.estimators.prints import Print, Scan, find_photographed, find_scan
from straighten.estimators.text import find_writing
from straighten.geometry import Correction
from straighten.options import PREVIEW_PIXELS, Options

SHARP_PIXELS = 2000
ROW_ERROR = 0.1


def _sheet(scan: Image.Image, found: Print, options: Options) -> Sheet:
    """The quarter turn comes from the print alone, and the tilt from its edges."""
    sharp = shown_corrected(scan, Correction(tilt=found.tilt, region=found.region))
    picture = sharp.copy()
    picture.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    if found.is_negative:
        picture = ImageOps.autocontrast(ImageOps.invert(picture), cutoff=1)
    top = find_writing(picture, lambda: sharp) or estimate_scene(
        picture, replace(options, max_tilt=0)
    )
    in_range = float(abs(found.tilt) <= options.max_tilt)
    estimate = Estimate(top.turn, found.tilt, top.turn_confidence, in_range, EDGE_ERROR)
    return Sheet(estimate, found.region, found.overlapping)


def _prints(
    preview: Image.Image, sharper: Callable[[], Image.Image], capture: Capture, options: Options
) -> Scan | None:
    from_camera = capture.from_camera or options.kind == "camera"
    if not (options.split or options.kind == "scan"):
        return None if from_camera else find_scan(preview, sharper)
    flat = functools.partial(find_scan, preview, sharper, expected=options.split)
    photographed = functools.partial(find_photographed, preview, sharper, capture.focal_length_35)
    first, second = (photographed, flat) if from_camera else (flat, photographed)
    if (scan := first()) and not scan.has_more:
        return scan
    other = second() if options.split or from_camera else None
    return other if other and (not scan or len(other.prints) > len(scan.prints)) else scan


def find_paper(
    preview: Image.Image,
    shrunk_to: Callable[[int], Image.Image],
    capture: Capture,
    options: Options,
) -> Paper | None:
    """None for an ordinary photo. `shrunk_to` decodes the picture at another size."""
    sharper = functools.cache(lambda: shrunk_to(SHARP_PIXELS))
    if writing := find_writing(preview, sharper):
        tilt, size = writing.box.tilt, sharper().size
        estimate = Estimate(
            writing.turn,
            tilt,
            writing.turn_confidence,
            float(abs(tilt) <= options.max_tilt),
            ROW_ERROR,
        )
        return Paper(size, (Sheet(estimate, writing.box.region(size), False),), is_writing=True)
    if not (scan := _prints(preview, sharper, capture, options)):
        return None
    size = sharper().size if scan.prints else preview.size
    return Paper(
        size,
        tuple(_sheet(sharper(), found, options) for found in scan.prints),
        has_more=scan.has_more,
    )
