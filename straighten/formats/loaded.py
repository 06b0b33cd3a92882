"""A Pillow image or a NumPy array that a caller holds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from straighten.formats.base import Media
from straighten.formats.metadata.changes import Change, updated_exif, updated_xmp
from straighten.formats.pixels import Samples, preview_of, warped_array, warped_image
from straighten.geometry import Correction


class Loaded(Media):
    def __init__(self, pixels: Image.Image | Samples) -> None:
        self._pixels = pixels
        if isinstance(pixels, Image.Image):
            pixels.load()  # Pillow applies a TIFF's orientation here, and drops the tag.
            self.size = pixels.size
            self.orientation = pixels.getexif().get(ExifTags.Base.Orientation, 1)
            self.exif = pixels.info.get("exif", b"").removeprefix(b"Exif\0\0") or None
            self.xmp = pixels.info.get("xmp")
        elif (
            pixels.dtype.kind in "buif"
            and pixels.ndim in (2, 3)
            and pixels.size
            and np.atleast_3d(pixels).shape[2] <= 4
        ):
            self.size = pixels.shape[1], pixels.shape[0]
        else:
            raise ValueError(
                "an array must be rows × columns of grey or RGB, with or without alpha"
            )

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        return preview_of(self._pixels, longest, self.orientation)

    def write(self, corrections: Sequence[Correction], target: Path) -> None:
        raise TypeError("pixels have no file format")

    def corrected(self, correction: Correction) -> Image.Image | Samples:
        """New pixels, which need no orientation tag."""
        old, warp = self._pixels, correction.warp(self.size, self.orientation, upright=True)
        if not isinstance(old, Image.Image):
            return warped_array(old, warp, alpha=np.atleast_3d(old).shape[2] in (2, 4)).copy()
        new = warped_image(old, warp)
        change = Change(correction, 1, warp, new)
        new.info = {name: value for name, value in old.info.items() if name not in ("exif", "xmp")}
        if exif := updated_exif(self.exif, change):
            new.info["exif"] = b"Exif\0\0" + exif
        if xmp := updated_xmp(self.xmp, change):
            new.info["xmp"] = xmp
        return new
