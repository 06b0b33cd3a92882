"""Look at one picture and decide: a scene is levelled by what it shows, a print by its edges."""

import functools
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from straighten.correct.resampling import shown_corrected
from straighten.decide import policy
from straighten.decide.evidence import NO_EVIDENCE, Estimate
from straighten.decide.policy import Decision
from straighten.errors import Skip
from straighten.estimators.methods import PREVIEW_PIXELS, estimate_scene
from straighten.estimators.prints import Print, find_scan, has_border
from straighten.geometry import Correction, Region, Size, cropped_size, rotation
from straighten.options import Options

SMALLEST_SIDE = 64
SHARP_PIXELS = 2000
EDGE_ERROR = 0.05


def check_large_enough(size: Size) -> None:
    if min(size) < SMALLEST_SIDE:
        raise Skip(f"too small or narrow to judge (under {SMALLEST_SIDE} pixels a side)")


def _print_estimate(scan: Image.Image, found: Print, options: Options) -> Estimate:
    """The quarter turn comes from the print alone, and the tilt from its edges."""
    picture = shown_corrected(scan, Correction(tilt=found.tilt, region=found.region))
    picture.thumbnail((PREVIEW_PIXELS, PREVIEW_PIXELS))
    scene = estimate_scene(picture, replace(options, max_tilt=0))
    in_range = float(abs(found.tilt) <= options.max_tilt)
    return Estimate(scene.turn, found.tilt, scene.turn_confidence, in_range, EDGE_ERROR)


def _page_estimate(estimates: Sequence[Estimate]) -> Estimate:
    """The turn that most of the prints are sure of, and their middle tilt."""
    sure = [each for each in estimates if each.turn_confidence > 0.9] or list(estimates)
    turn = statistics.mode(each.turn for each in sorted(sure, key=lambda each: abs(each.turn)))
    agreeing = [each.turn_confidence for each in sure if each.turn == turn]
    confidence = max(agreeing) if 2 * len(agreeing) > len(sure) else len(agreeing) / len(sure)
    tilts = [each.tilt for each in estimates]
    # Halfway between two prints would level neither, so take the least that serves as well.
    tilt = min(max(0.0, statistics.median_low(tilts)), statistics.median_high(tilts))
    in_range = max(each.tilt_confidence for each in estimates)
    return Estimate(turn, tilt, confidence, in_range, EDGE_ERROR)


def _page_region(size: Size, tilt: float, prints: Sequence[Print], options: Options) -> Region:
    """The usual crop, grown until it holds every print."""
    half = np.divide(cropped_size(size, tilt, options.crop), 2)
    corners = [-half, half]
    for found in prints:
        region = found.region
        centre = rotation(tilt) @ (np.subtract((region.x, region.y), 0.5) * size)
        reach = abs(rotation(tilt - found.tilt)) @ (region.width, region.height) * size[0] / 2
        corners += [centre - reach, centre + reach]
    low, high = np.min(corners, axis=0), np.max(corners, axis=0)
    centre = rotation(-tilt) @ (low + high) / 2 / size + 0.5
    return Region(*centre.tolist(), *((high - low) / size[0]).tolist())


def _with_note(decision: Decision, note: str) -> Decision:
    return replace(decision, reason="; ".join(filter(None, (decision.reason, note))))


def _judge_prints(scan: Image.Image, prints: Sequence[Print], options: Options) -> list[Decision]:
    estimates = [_print_estimate(scan, found, options) for found in prints]
    if (len(prints) > 1 or prints[0].overlapping) and not options.split:
        estimate = _page_estimate(estimates)
        tilts = options.min_tilt <= abs(estimate.tilt) <= options.max_tilt
        region = _page_region(scan.size, estimate.tilt, prints, options) if tilts else None
        decision = policy.decide(estimate, options, region)
        count = "overlapping" if any(found.overlapping for found in prints) else len(prints)
        return [_with_note(decision, f"a page of {count} prints, which --split cuts out")]

    decisions = []
    for found, estimate in zip(prints, estimates, strict=True):
        if options.split:
            cutting = replace(options, only=None) if options.only == "turn" else options
            decision = policy.decide(estimate, cutting, found.region)
        else:
            keeps_bed = options.crop == "none" or not estimate.tilt_confidence
            decision = policy.decide(estimate, options, None if keeps_bed else found.region)
        if found.overlapping:
            decision = _with_note(decision, "overlapping prints, kept together")
        decisions.append(decision)
    return decisions


def judge(
    preview: Image.Image, shrunk_to: Callable[[int], Image.Image], options: Options
) -> list[Decision]:
    """One decision, or under `--split` one for each print. `shrunk_to` decodes another size."""
    check_large_enough(preview.size)
    sharper = functools.cache(lambda: shrunk_to(SHARP_PIXELS))
    if scan := find_scan(preview, sharper, expected=options.split):
        if not scan.prints:
            blank = policy.decide(NO_EVIDENCE, options)
            return [replace(blank, status="unsure", reason="blank, or the back of a print")]
        return _judge_prints(sharper(), scan.prints, options)
    decision = policy.decide(estimate_scene(preview, options), options)
    if decision.correction.tilt and has_border(preview):
        decision = decision.without_tilt("its border would be left askew")
    return [decision]
