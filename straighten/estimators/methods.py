"""Estimate from what a picture shows, by the method that the options name."""

from PIL import Image

from straighten.decide.evidence import Estimate
from straighten.errors import Skip
from straighten.options import Options


def estimate_scene(preview: Image.Image, options: Options) -> Estimate:
    """`preview` is in RGB, as displayed, and at most `PREVIEW_PIXELS` a side."""
    if options.method == "net":
        from straighten.estimators.scene import networks

        return networks.estimate(preview, options)

    # A baseline takes the half that it cannot see to be right, which is no answer about that half.
    finds = "turn" if options.method == "som" else "tilt"
    if options.only not in (None, finds):
        raise Skip(f"--method {options.method} finds no {options.only}")
    if options.method == "som":
        from straighten.estimators.baselines import som

        return som.estimate(preview)

    from straighten.estimators.baselines import classical

    return classical.estimate(preview, options)
