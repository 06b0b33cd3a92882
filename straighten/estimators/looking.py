"""Gather the evidence that one picture holds."""

from collections.abc import Callable

from PIL import Image

from straighten.decide.evidence import Capture, Evidence
from straighten.decide.motion.evidence import Footage
from straighten.errors import Skip
from straighten.estimators.methods import estimate_scene
from straighten.estimators.overlays import find_overlay
from straighten.estimators.paper import find_paper
from straighten.geometry import Size
from straighten.options import Options
from straighten.reasons import Reason

SMALLEST_SIDE = 64


def check_large_enough(size: Size) -> None:
    if min(size) < SMALLEST_SIDE:
        sentence = f"too small or narrow to judge (under {SMALLEST_SIDE} pixels a side)"
        raise Skip(sentence, Reason.TOO_SMALL)


def watch(footage: Footage, size: Size, options: Options) -> Evidence:
    from straighten.estimators.motion.survey import survey

    check_large_enough(size)
    return Evidence(size, Capture(), survey=survey(footage, options))


def look(
    preview: Image.Image,
    shrunk_to: Callable[[int], Image.Image],
    capture: Capture,
    options: Options,
) -> Evidence:
    """`preview` is in RGB, as displayed. `shrunk_to` decodes the picture at another size."""
    check_large_enough(preview.size)
    if paper := find_paper(preview, shrunk_to, capture, options):
        return Evidence(preview.size, capture, paper=paper)
    scene = estimate_scene(preview, options)
    # A sensor's offset can add to its reading.
    may_tilt = capture.sensor or options.perspective or abs(scene.tilt) >= 0.8 * options.min_tilt
    if options.only == "turn" or not may_tilt:
        return Evidence(preview.size, capture, scene)
    return Evidence(
        preview.size, capture, scene, overlay=find_overlay(preview, scene.turn, scene.tilt)
    )
