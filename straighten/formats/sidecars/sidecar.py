"""XMP sidecars, which tell Lightroom and darktable to turn and crop a photo that stays as it is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from straighten.errors import CannotTilt, Skip
from straighten.formats.base import Photo
from straighten.formats.metadata.changes import read_xmp
from straighten.formats.metadata.xmp import Xmp
from straighten.formats.sidecars import darktable
from straighten.geometry import Correction, displayed_size

# NAME.xmp belongs to the photo of that stem that comes first here.
_CLAIMS = (
    "3fr arw cr2 cr3 crw dcr erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf"
    " srw x3f",
    "dng",
    "avif bmp heic heif hif jpeg jpg mpo png tif tiff webp",
)
_CROP = ("crs:CropLeft", "crs:CropTop", "crs:CropRight", "crs:CropBottom", "crs:CropAngle")
_WHOLE = (0.0, 0.0, 1.0, 1.0, 0.0)
_LEVELLING = ("crs:PerspectiveUpright", "crs:PerspectiveRotate")
_OWN = "straighten:Crop"
_OWN_ORIENTATION = "straighten:Orientation"
# darktable takes a new orientation from NAME.xmp only if the file's own is one of these.
_IMPORTED_ORIENTATIONS = (1, 6, 8)


def sidecar_paths(photo_path: Path, photo: Photo) -> list[Path]:
    """Those that exist, or else the name that both editors read: NAME.xmp before NAME.EXT.xmp."""
    by_name = _spellings(photo_path, photo_path.name)
    new_by_name = [photo_path.with_name(f"{photo_path.name}.xmp")]
    if not photo_path.suffix or not _owns_stem(photo_path, photo):
        return by_name or new_by_name
    by_stem = _spellings(photo_path, photo_path.stem)
    if by_name:
        return by_stem + by_name
    by_stem = by_stem or [photo_path.with_suffix(".xmp")]
    return by_stem if photo.orientation in _IMPORTED_ORIENTATIONS else by_stem + new_by_name


def _spellings(photo_path: Path, stem: str) -> list[Path]:
    lower, upper = (photo_path.with_name(stem + suffix) for suffix in (".xmp", ".XMP"))
    found = [path for path in (lower, upper) if path.is_file()]
    return found[:1] if len(found) == 2 and lower.samefile(upper) else found


def _owns_stem(photo_path: Path, photo: Photo) -> bool:
    own = photo_path.suffix.lower()
    rank = int(own == ".dng") if photo.is_raw else 2
    suffixes = (f".{name}" for names in _CLAIMS[: rank + 1] for name in names.split())
    return not any(
        photo_path.with_suffix(spelling).exists()
        for suffix in suffixes
        if suffix != own
        for spelling in (suffix, suffix.upper())
    )


def merged(existing: bytes | None, photo: Photo, correction: Correction) -> bytes:
    """The sidecar that shows the file's own picture corrected, whatever was written before.

    `CannotTilt` if the user has cropped or levelled the photo and the correction would too.
    """
    xmp = Xmp(existing) if existing and existing.strip() else Xmp()
    orientation = correction.orientation(photo.orientation)
    shown_as = {
        xmp.get("tiff:Orientation"),
        str(darktable.shown_orientation(xmp, photo.orientation)),
    }
    if shown_as - {None, str(photo.orientation), str(orientation), xmp.get(_OWN_ORIENTATION)}:
        raise Skip("it has been turned another way in Lightroom or darktable")
    clipping = None
    if correction.resamples:
        # Lightroom cannot show anything outside the frame.
        inside = replace(correction, crop="max") if correction.crop == "none" else correction
        kept = inside.warp(photo.size, photo.orientation, upright=True).size
        shown = displayed_size(photo.size, orientation)
        clipping = darktable.clipping(shown, kept, correction.tilt)
        if _has_users_crop(xmp) or _has_embedded_crop(photo):
            raise CannotTilt("it has a crop of its own in Lightroom")
        if darktable.has_users_crop(xmp, clipping):
            raise CannotTilt("it has a crop of its own in darktable")
        _set_crop(xmp, photo, inside)
    elif _is_own_crop(xmp):
        for name in (*_CROP, "crs:HasCrop", _OWN):
            xmp.remove(name)
    for name in ("tiff:Orientation", _OWN_ORIENTATION):
        xmp.set(name, orientation)
    if correction.write_angle:
        xmp.set("straighten:Angle", f"{correction.angle:.2f}")
    return darktable.with_steps(bytes(xmp), photo.orientation, orientation, clipping)


def _set_crop(xmp: Xmp, photo: Photo, correction: Correction) -> None:
    """Two corners of the tilted rectangle, in fractions of the picture as it is stored."""
    warp = correction.warp(photo.size, photo.orientation, upright=False)
    corners = (np.array([(0, 0), warp.size]) @ warp.matrix.T + warp.offset) / photo.size
    angle = np.degrees(np.arctan2(warp.matrix[1, 0], warp.matrix[0, 0]))
    values = [f"{value:.6f}" for value in (*corners.clip(0, 1).ravel(), angle)]
    for name, value in zip(_CROP, values, strict=True):
        xmp.set(name, value)
    xmp.set("crs:HasCrop", True)
    xmp.set(_OWN, " ".join(values))
    # darktable needs the size to make sense of the corners.
    for name, side in zip(("tiff:ImageWidth", "tiff:ImageLength"), photo.size, strict=True):
        xmp.set(name, side)


def _crop_is(xmp: Xmp, values: Sequence[float | str]) -> bool:
    """Lightroom writes a crop back in its own rounding."""
    with suppress(ValueError):
        crop = [float(xmp.get(name) or whole) for name, whole in zip(_CROP, _WHOLE, strict=True)]
        return all(abs(a - float(b)) < 1e-3 for a, b in zip(crop, values, strict=True))
    return False


def _is_own_crop(xmp: Xmp) -> bool:
    return _crop_is(xmp, (xmp.get(_OWN) or "").split())


def _has_users_crop(xmp: Xmp) -> bool:
    if any((xmp.get(name) or "").strip("+-0.") for name in _LEVELLING):
        return True
    return not (xmp.get("crs:HasCrop") == "False" or _crop_is(xmp, _WHOLE) or _is_own_crop(xmp))


def _has_embedded_crop(photo: Photo) -> bool:
    """Lightroom keeps the edits of a DNG, a JPEG or a TIFF in the file itself."""
    start = photo.data.find(b"<x:xmpmeta")
    end = photo.data.find(b"</x:xmpmeta>", start) + len(b"</x:xmpmeta>")
    xmp = read_xmp(photo.data[start:end]) if start >= 0 else None
    return bool(xmp and xmp.get("crs:AlreadyApplied") != "True" and _has_users_crop(xmp))
