"""A correction as steps in darktable's history.

darktable takes over a Lightroom crop only for a photo that it has never developed, and only from
NAME.xmp. Everywhere else the turn, the tilt and the crop have to be steps of its own modules.
"""

import math
import struct
from typing import NamedTuple

import numpy as np

from straighten.errors import Skip
from straighten.formats.base import Frame
from straighten.formats.metadata.xmp import Xmp
from straighten.formats.sidecars.history import Step, floats, state, with_step
from straighten.geometry import CORNERS, Correction, display_matrix, focal_pixels, mirror_and_turn

# The `flip` module's value for each EXIF orientation.
_FLIPS = {1: 0, 2: 2, 3: 3, 4: 1, 5: 4, 6: 5, 7: 7, 8: 6}
# The first parameters of each module that crops or rotates, when it does neither.
_NEUTRAL = {"clipping": (0, 0, 0, 1, 1, 0, 0), "crop": (0, 0, 1, 1), "ashift": (0, 0, 0, 0)}
_TOLERANCE = 0.006
_OWN_CLIPPING = "straighten:DarktableCrop"  # Version 1 wrote the `clipping` module.
_OWN = {"ashift": "straighten:DarktableRotation", "crop": "straighten:DarktableFrame"}
_SHAPE = "straighten:DarktableShape"
_SPECIFIC_LENS = 1

Shape = tuple[float, float]  # The shares of the stored width and height that a centred crop keeps.


class Steps(NamedTuple):
    ashift: bytes  # "Rotate and perspective", which works on the picture as it is stored.
    box: tuple[float, ...]  # Left, top, right, bottom, in fractions of that result as displayed.


def steps_for(frame: Frame, correction: Correction) -> Steps:
    orientation = correction.orientation(frame.orientation)
    warp = correction.warp(frame.size, frame.orientation, upright=True)
    outline = warp.result_points((CORNERS + 0.5) * frame.size)
    box = (np.array([(0, 0), warp.size]) - outline.min(axis=0)) / np.ptp(outline, axis=0)
    # A lens shift s stretches one side of the frame to exp(s) times the opposite one.
    down = display_matrix(orientation).T @ (0, 1)
    pitch = math.radians(correction.pitch)
    slopes = down * frame.size * math.tan(pitch) / focal_pixels(correction.focal_length, frame.size)
    across, upright = np.log((2 + slopes) / (2 - slopes))
    aspect = math.cos(pitch) ** (1 if down[1] else -1)
    rotation = -correction.tilt if mirror_and_turn(orientation)[0] else correction.tilt
    lens = (rotation, upright, across, 0, 28, 1, 0, aspect, _SPECIFIC_LENS)
    ashift = struct.pack("<8f3i4f", *lens, 0, 0, 0, 1, 0, 1)
    return Steps(ashift, tuple(box.clip(0, 1).ravel().tolist()))


def _values(step: Step) -> tuple[float, ...]:
    return floats(step.params, len(_NEUTRAL[step.operation]))


def _is_own(xmp: Xmp, step: Step, wanted: Steps | None) -> bool:
    """We noted it, or it is the wanted one, as darktable imports that from NAME.xmp."""
    noted = xmp.get(_OWN.get(step.operation, _OWN_CLIPPING)) or ""
    count = len(_NEUTRAL[step.operation])
    known = [floats(bytes.fromhex(noted), count)] if noted.isalnum() else []
    if wanted:
        ashift = floats(wanted.ashift, 4)
        clippings = [(sign * ashift[0], *wanted.box, 0, 0) for sign in (1, -1)]
        known += {"ashift": [ashift], "crop": [wanted.box], "clipping": clippings}[step.operation]
    return any(np.allclose(_values(step), each, atol=_TOLERANCE) for each in known)


def _cropping(xmp: Xmp) -> list[Step]:
    return [
        step
        for step in state(xmp).values()
        if step.is_enabled
        and step.operation in _NEUTRAL
        and not np.allclose(_values(step), _NEUTRAL[step.operation], atol=1e-4)
    ]


def _shape(step: Step) -> Shape | None:
    """A camera's aspect ratio comes as a crop that is centred, and spans the frame one way."""
    if step.operation != "crop":
        return None
    left, top, right, bottom = _values(step)
    is_centred = max(abs(left + right - 1), abs(top + bottom - 1), min(left, top)) < _TOLERANCE
    return (right - left, bottom - top) if is_centred else None


def has_users_crop(xmp: Xmp, wanted: Steps | None) -> bool:
    return not all(_is_own(xmp, step, wanted) or _shape(step) for step in _cropping(xmp))


def shown_orientation(xmp: Xmp, stored: int) -> int:
    """How darktable displays a file whose own orientation is `stored`."""
    flip = state(xmp).get(("flip", "0"))
    if flip is None:
        return stored
    code = int.from_bytes(flip.params, "little", signed=True) if flip.is_enabled else 0
    return next((each for each in range(1, 9) if _FLIPS[each] == code), stored)


def _kept_shape(xmp: Xmp, is_crosswise: bool) -> Shape | None:
    """The aspect ratio that the photo was shown in before any step of ours, as it will be shown."""
    noted = floats(bytes.fromhex(xmp.get(_SHAPE) or ""), 2) if xmp.get(_SHAPE) else None
    shapes = (noted if _is_own(xmp, step, None) else _shape(step) for step in _cropping(xmp))
    shape = next(filter(None, shapes), None)
    return (round(shape[is_crosswise], 5), round(shape[not is_crosswise], 5)) if shape else None


def with_steps(
    packet: bytes,
    stored: int,
    orientation: int,
    steps: Steps | None,
    turn: int,
    imported: Steps | None = None,
) -> bytes:
    """`stored` is the file's own orientation, and `turn` how far the picture turns on the screen.

    Steps of ours are disabled, and so are `imported` ones, before `steps` are set.
    """
    xmp = Xmp(packet)
    if xmp.find("darktable:history_operation"):
        raise Skip("its sidecar is from darktable 2.0 or older: open it in a newer one first")
    if turn % 360 and has_users_crop(xmp, steps or imported):  # darktable crops after it turns.
        raise Skip("it has a crop of its own in darktable, which a turn would displace")
    shape = _kept_shape(xmp, bool(turn % 180))
    own = [step for step in _cropping(xmp) if _is_own(xmp, step, steps or imported)]
    for step in own:
        xmp.set_node(step.node.fields()["darktable:enabled"], 0)
    if shown_orientation(xmp, stored) != orientation:
        xmp = with_step(xmp, "flip", struct.pack("<i", _FLIPS[orientation]))
    params = {"ashift": steps.ashift} if steps else {}
    if steps or (shape and (own or turn % 180)):
        corners = np.reshape(steps.box if steps else _NEUTRAL["crop"], (2, 2))
        box = corners.mean(axis=0) + (corners - corners.mean(axis=0)) * (shape or 1)
        params["crop"] = struct.pack("<4f2i", *box.ravel(), 0, 0)
    for operation, values in params.items():
        xmp = with_step(xmp, operation, values)
        xmp.set(_OWN[operation], values.hex())
    if shape and params:
        xmp.set(_SHAPE, struct.pack("<2f", *shape).hex())
    if bytes(xmp) != packet:  # Or darktable would keep its old thumbnail.
        xmp.remove("darktable:history_current_hash")
    return bytes(xmp)
