"""Look for paper in a picture: the prints on a scanner bed or an album's page."""

import functools
from collections.abc import Callable
from dataclasses import replace

from PIL import Image

from straighten.correct.resampling import shown_corrected
from straighten.decide.evidence import Estimate
from straighten.decide.paper import EDGE_ERROR, Paper, Sheet
from straighten.estimators.methods import estimate_scene
from straighten.estimators.prints import Print, find_scan
from straighten.geometry import Correction
from straighten.options import PREVIEW_PIXELS, Options

SHARP_PIXELS = 2000


def _sheet(scan: Image.Image, found: Print, options: Options) -> Sheet:
    """The quarter turn comes from the print alone, and the tilt from its edges."""
    picture = shown_corrected(scan, Correction(tilt=found.tilt, region=found.region))
    picture.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    scene = estimate_scene(picture, replace(options, max_tilt=0))
    in_range = float(abs(found.tilt) <= options.max_tilt)
    estimate = Estimate(scene.turn, found.tilt, scene.turn_confidence, in_range, EDGE_ERROR)
    return Sheet(estimate, found.region, found.overlapping)


def find_paper(
    preview: Image.Image,
    shrunk_to: Callable[[int], Image.Image],
    options: Options,
    *,
    from_camera: bool = False,
) -> Paper | None:
    """None for an ordinary photo. `shrunk_to` decodes the picture at another size."""
    expected = options.split or options.kind == "scan"
    if from_camera and not expected:
        return None
    sharper = functools.cache(lambda: shrunk_to(SHARP_PIXELS))
    if not (scan := find_scan(preview, sharper, expected=options.split)):
        return None
    size = sharper().size if scan.prints else preview.size
    return Paper(size, tuple(_sheet(sharper(), found, options) for found in scan.prints))
