"""Keep a sidecar true to a photo whose own file is corrected."""

from dataclasses import replace

import numpy as np

from straighten.errors import CannotTilt
from straighten.formats.base import Frame
from straighten.formats.metadata.changes import Change, read_xmp, updated_xmp
from straighten.formats.sidecars import darktable, sidecar
from straighten.geometry import Correction, display_matrix

_LOCAL_EDITS = (
    "crs:MaskGroupBasedCorrections",
    "crs:PaintBasedCorrections",
    "crs:GradientBasedCorrections",
    "crs:CircularGradientBasedCorrections",
    "crs:RetouchAreas",
    "darktable:masks_history",
)


def check_follows(packet: bytes, old: Frame, correction: Correction) -> None:
    """Raises `CannotTilt` or `Skip` if the pixels would move from under the user's own edits."""
    if not (xmp := read_xmp(packet)):
        return
    if not correction.resamples:
        followed(packet, old, old, correction)
        return
    sidecar.check_uncropped(xmp, darktable.steps_for(old, correction))
    edits = (node for name in _LOCAL_EDITS for edit in xmp.find(name) for node in edit.walk())
    if any(node.name == "rdf:li" for node in edits):
        raise CannotTilt("the masks or retouching in its sidecar could not follow the pixels")


def _after(view: int, moved: int) -> int:
    """The orientation that gives `view` of pixels that have been through orientation `moved`."""
    wanted = display_matrix(view) @ display_matrix(moved).T
    return next(each for each in range(1, 9) if np.allclose(display_matrix(each), wanted))


def followed(packet: bytes, old: Frame, new: Frame, correction: Correction) -> bytes:
    """`old` and `new` are the photo's file before and after. What is not XMP stays as it is."""
    if not (xmp := read_xmp(packet)):
        return packet
    corrected = correction.orientation(old.orientation)
    is_baked = new.orientation != corrected
    own = sidecar.own_correction(xmp, old)

    def view(shown: int) -> int:
        """A turn made in an editor stands, and ours gives way to the file's new one."""
        is_ours = own and shown == own.orientation(old.orientation) and correction.turn
        return corrected if shown == old.orientation or is_ours else shown

    def stored(shown: int) -> int:
        return _after(view(shown), corrected) if is_baked else view(shown)

    stated = xmp.get("tiff:Orientation") or ""
    orientation = stored(int(stated) if stated.isdecimal() else old.orientation)
    in_darktable = darktable.shown_orientation(xmp, old.orientation)
    sidecar.drop_own_crop(xmp)
    xmp.update(sidecar.OWN_ORIENTATION, orientation)
    moves = correction.resamples or is_baked
    warp = correction.warp(old.size, old.orientation, upright=is_baked) if moves else None
    change = Change(correction, orientation, warp and replace(warp, size=new.size)).unrecorded
    packet = updated_xmp(bytes(xmp), change) or packet
    turn = sidecar.turn_between(in_darktable, view(in_darktable))
    imported = darktable.steps_for(old, correction) if correction.resamples else None
    packet = darktable.with_steps(
        packet, new.orientation, stored(in_darktable), None, turn, imported
    )
    if own and own.resamples and not correction.resamples:
        turn = sidecar.turn_between(new.orientation, orientation)
        return sidecar.merged(
            packet, new, replace(own, turn=turn), imports=sidecar.is_lightrooms(packet)
        )
    return packet
