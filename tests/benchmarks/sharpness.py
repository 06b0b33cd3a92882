"""How close a tilt comes to the same tilt made at three times the resolution."""

import cv2
import numpy as np
from PIL import Image

from straighten.correct.resampling import warped
from straighten.geometry import Correction

FINER = 3


def _by_opencv(pixels, warp, kind):
    matrix = np.column_stack([warp.matrix, warp.offset + warp.matrix.sum(axis=1) / 2 - 0.5])
    return cv2.warpAffine(
        pixels,
        matrix,
        warp.size,
        flags=kind | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def closeness(image, tilt):
    """For our tilt, then OpenCV's cubic: the PSNR in dB, and the shift in 8-bit levels."""
    size = image.width // FINER, image.height // FINER
    large = image.crop((0, 0, FINER * size[0], FINER * size[1]))
    small = large.resize(size, Image.Resampling.LANCZOS)
    warp = Correction(tilt=tilt).warp(size, 1, upright=True)
    fine = warp.for_size(large.size, (FINER * warp.size[0], FINER * warp.size[1]))
    truth = Image.fromarray(_by_opencv(np.asarray(large), fine, cv2.INTER_LANCZOS4))
    truth = np.asarray(truth.resize(warp.size, Image.Resampling.LANCZOS), float)
    results = warped(small, warp), _by_opencv(np.asarray(small), warp, cv2.INTER_CUBIC)
    errors = [(np.asarray(each) - truth)[4:-4, 4:-4] for each in results]
    return [(10 * np.log10(255**2 / np.mean(each**2)), each.mean()) for each in errors]
