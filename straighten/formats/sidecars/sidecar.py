"""XMP sidecars, which tell Lightroom and darktable to turn and crop a photo that stays as it is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from straighten.errors import CannotTilt, Skip
from straighten.formats.base import Frame, Photo
from straighten.formats.metadata.changes import read_xmp
from straighten.formats.metadata.xmp import Xmp
from straighten.formats.sidecars import darktable
from straighten.geometry import Correction, mirror_and_turn, wrap

_CROP = ("crs:CropLeft", "crs:CropTop", "crs:CropRight", "crs:CropBottom", "crs:CropAngle")
_WHOLE = (0.0, 0.0, 1.0, 1.0, 0.0)
_LEVELLING = ("crs:PerspectiveUpright", "crs:PerspectiveRotate")
_OWN = "straighten:Crop"
OWN_ORIENTATION = "straighten:Orientation"
_AGENT = "stEvt:softwareAgent"
_OWN_PITCH = "straighten:Pitch"


def turn_between(one: int, other: int) -> int:
    """From one orientation to another, mirrors aside."""
    return int(wrap(mirror_and_turn(other)[1] - mirror_and_turn(one)[1]))


def own_correction(xmp: Xmp, frame: Frame) -> Correction | None:
    """What an earlier run wrote into this sidecar, as far as the user has left it so."""
    noted = xmp.get(OWN_ORIENTATION) or ""
    if not noted.isdecimal():
        return None
    own = Correction(turn_between(frame.orientation, int(noted)))
    if _is_own_crop(xmp):
        angle = float(xmp.get("crs:CropAngle") or 0)
        own = replace(own, tilt=-angle if mirror_and_turn(frame.orientation)[0] else angle)
    with suppress(ValueError):
        pitch, focal_length = map(float, (xmp.get(_OWN_PITCH) or "").split())
        own = replace(own, pitch=pitch, focal_length=focal_length)
    return own


def drop_own_crop(xmp: Xmp) -> None:
    for name in (*_CROP, "crs:HasCrop", _OWN, _OWN_PITCH) if _is_own_crop(xmp) else ():
        xmp.remove(name)


def check_uncropped(xmp: Xmp, wanted: darktable.Steps | None = None) -> None:
    if _has_users_crop(xmp):
        raise CannotTilt("it has a crop of its own in Lightroom")
    if darktable.has_users_crop(xmp, wanted):
        raise CannotTilt("it has a crop of its own in darktable")


def is_lightrooms(packet: bytes | None) -> bool:
    """Whether darktable would take over the edits in it, as NAME.xmp, and our crop with them."""
    if not (xmp := read_xmp(packet)):
        return False
    if agents := xmp.find(_AGENT):
        return "Lightroom" in agents[0].value or "Camera Raw" in agents[0].value
    return any(xmp.get(name) for name in ("crs:Version", "crs:ProcessVersion"))


def merged(
    existing: bytes | None, frame: Frame, correction: Correction, *, imports: bool = False
) -> bytes:
    """The sidecar that shows the file's own picture corrected, whatever was written before.

    `imports` says that the photo's NAME.xmp is Lightroom's.
    `CannotTilt` if the user has cropped or levelled the photo and the correction would too.
    """
    xmp = Xmp(existing) if existing and existing.strip() else Xmp()
    orientation = correction.orientation(frame.orientation)
    in_darktable = darktable.shown_orientation(xmp, frame.orientation)
    expected = {None, str(frame.orientation), str(orientation), xmp.get(OWN_ORIENTATION)}
    if {xmp.get("tiff:Orientation"), str(in_darktable)} - expected:
        raise Skip("it has been turned another way in Lightroom or darktable")
    steps = None
    if correction.resamples:
        # Neither editor shows anything outside the frame, or changes the size.
        crop = "max" if correction.crop == "none" else correction.crop
        inside = replace(correction, crop=crop, keep_size=False)
        steps = darktable.steps_for(frame, inside)
        check_uncropped(xmp, steps)
        # No published values confirm what Lightroom's perspective sliders mean.
        _set_crop(xmp, frame, replace(inside, pitch=0.0))
        pitch = f"{inside.pitch:g} {inside.focal_length:g}"
        xmp.set(_OWN_PITCH, pitch) if inside.pitch else xmp.remove(_OWN_PITCH)
    else:
        drop_own_crop(xmp)
    for name in ("tiff:Orientation", OWN_ORIENTATION):
        xmp.set(name, orientation)
    if correction.write_angle:
        xmp.set("straighten:Angle", f"{correction.angle:.2f}")
    # Older versions of darktable would add the crop that they import to the one in its history.
    if not xmp.find(_AGENT) and not is_lightrooms(existing):
        xmp.set(_AGENT, "straighten")
    will_import = imports and xmp.get("darktable:auto_presets_applied") != "1"
    turn = turn_between(in_darktable, orientation)
    own = None if will_import else steps
    return darktable.with_steps(bytes(xmp), frame.orientation, orientation, own, turn, steps)


def withdrawn(packet: bytes, frame: Frame) -> bytes:
    """Without the correction that an earlier run wrote."""
    xmp = read_xmp(packet)
    return merged(packet, frame, Correction()) if xmp and own_correction(xmp, frame) else packet


def _set_crop(xmp: Xmp, frame: Frame, correction: Correction) -> None:
    """Two corners of the tilted rectangle, in fractions of the picture as it is stored."""
    warp = correction.warp(frame.size, frame.orientation, upright=False)
    corners = (np.array([(0, 0), warp.size]) @ warp.matrix.T + warp.offset) / frame.size
    angle = np.degrees(np.arctan2(warp.matrix[1, 0], warp.matrix[0, 0]))
    values = [f"{value:.6f}" for value in (*corners.clip(0, 1).ravel(), angle)]
    for name, value in zip(_CROP, values, strict=True):
        xmp.set(name, value)
    xmp.set("crs:HasCrop", True)
    xmp.set(_OWN, " ".join(values))
    # darktable needs the size to make sense of the corners.
    for name, side in zip(("tiff:ImageWidth", "tiff:ImageLength"), frame.size, strict=True):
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


def check_no_embedded_crop(photo: Photo) -> None:
    """Lightroom keeps the edits of a DNG, a JPEG or a TIFF in the file itself."""
    start = photo.data.find(b"<x:xmpmeta")
    end = photo.data.find(b"</x:xmpmeta>", start) + len(b"</x:xmpmeta>")
    xmp = read_xmp(photo.data[start:end]) if start >= 0 else None
    if xmp and xmp.get("crs:AlreadyApplied") != "True" and _has_users_crop(xmp):
        raise CannotTilt("it has a crop of its own in Lightroom")
