"""darktable's own edit history in a sidecar.

darktable takes over a Lightroom crop only for a photo that it has never developed, and only from
NAME.xmp. Everywhere else the turn and the crop have to be steps in its history.
"""

import base64
import struct
import zlib
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from straighten.errors import Skip
from straighten.formats.metadata.xmp import NAMESPACES, Node, Xmp
from straighten.geometry import Size, cropped_size

# The `flip` module's value for each EXIF orientation.
_FLIPS = {1: 0, 2: 2, 3: 3, 4: 1, 5: 4, 6: 5, 7: 7, 8: 6}
_VERSIONS = {"flip": "2", "clipping": "5"}
# The first parameters of each module that crops or rotates, when it does neither.
_NEUTRAL = {"clipping": (0, 0, 0, 1, 1, 0, 0), "crop": (0, 0, 1, 1), "ashift": (0, 0, 0, 0)}
# No keystone correction, no automatic crop, and a free aspect ratio.
_CLIPPING_REST = struct.pack(
    "<10f6i", 0, 0, 0.2, 0.2, 0.8, 0.2, 0.8, 0.8, 0.2, 0.8, 0, 0, 0, 0, -2, -2
)
_OWN = "straighten:DarktableCrop"


class _Step(NamedTuple):
    node: Node
    operation: str
    is_enabled: bool
    params: bytes


def clipping(shown: Size, kept: Size, tilt: float) -> bytes:
    """The parameters that keep the centre of a picture, both sizes as they are displayed."""
    left, top = (1 - np.divide(kept, cropped_size(shown, tilt, "none"))) / 2
    return struct.pack("<5f", -tilt, left, top, 1 - left, 1 - top) + _CLIPPING_REST


def has_users_crop(xmp: Xmp, wanted: bytes | None) -> bool:
    """A crop is ours if we noted it, or if it is the wanted one, as imported from NAME.xmp."""
    for step in _state(xmp).values():
        if step.is_enabled and (neutral := _NEUTRAL.get(step.operation)):
            values = _floats(step.params, len(neutral))
            is_own = step.operation == "clipping" and (
                step.params.hex() == xmp.get(_OWN)
                or (wanted and np.allclose(values, _floats(wanted, len(neutral)), atol=0.005))
            )
            if not is_own and not np.allclose(values, neutral, atol=1e-4):
                return True
    return False


def shown_orientation(xmp: Xmp, stored: int) -> int:
    """How darktable displays a file whose own orientation is `stored`."""
    flip = _state(xmp).get(("flip", "0"))
    if flip is None:
        return stored
    code = int.from_bytes(flip.params, "little", signed=True) if flip.is_enabled else 0
    return next((each for each in range(1, 9) if _FLIPS[each] == code), stored)


def with_steps(packet: bytes, stored: int, orientation: int, crop: bytes | None) -> bytes:
    """`stored` is the file's own orientation. A crop of the user's must not be asked to change."""
    xmp = Xmp(packet)
    if xmp.find("darktable:history_operation"):
        raise Skip("its sidecar is from darktable 2.0 or older: open it in a newer one first")
    is_users = has_users_crop(xmp, crop)
    if shown_orientation(xmp, stored) != orientation:
        if is_users:  # darktable crops after it turns, so the crop would land elsewhere.
            raise Skip("it has a crop of its own in darktable, which a turn would displace")
        xmp = _with_step(xmp, "flip", struct.pack("<i", _FLIPS[orientation]))
    if crop:
        xmp = _with_step(xmp, "clipping", crop)
        xmp.set(_OWN, crop.hex())
    elif (step := _state(xmp).get(("clipping", "0"))) and step.params.hex() == xmp.get(_OWN):
        xmp.set_node(step.node.fields()["darktable:enabled"], 0)
    if bytes(xmp) != packet:  # Or darktable would keep its old thumbnail.
        xmp.remove("darktable:history_current_hash")
    return bytes(xmp)


def _floats(params: bytes, count: int) -> tuple[float, ...]:
    return struct.unpack_from(f"<{count}f", params.ljust(4 * count, b"\xff"))


def _decoded(text: str) -> bytes:
    """Hexadecimal, or "gz", two digits, and deflated bytes in Base64."""
    with suppress(ValueError, zlib.error):
        if text.startswith("gz"):
            return zlib.decompressobj().decompress(base64.b64decode(text[4:]), 1024)
        return bytes.fromhex(text)
    return b""


def _field(node: Node, name: str, default: str = "") -> str:
    found = node.fields().get(f"darktable:{name}")
    return found.value if found else default


def _sequence(xmp: Xmp) -> Node | None:
    return next(
        filter(None, (h.fields().get("rdf:Seq") for h in xmp.find("darktable:history"))), None
    )


def _active(xmp: Xmp) -> list[Node]:
    """The steps that have not been undone."""
    sequence, end = _sequence(xmp), xmp.get("darktable:history_end") or ""
    steps = [node for node in sequence.children if node.name == "rdf:li"] if sequence else []
    return steps[: int(end)] if end.isdecimal() else steps


def _state(xmp: Xmp) -> dict[tuple[str, str], _Step]:
    """The last step of each instance of each module."""
    return {
        (operation := _field(node, "operation"), _field(node, "multi_priority", "0")): _Step(
            node, operation, _field(node, "enabled") == "1", _decoded(_field(node, "params"))
        )
        for node in _active(xmp)
        if {"darktable:enabled", "darktable:params"} <= node.fields().keys()
    }


def _with_step(xmp: Xmp, operation: str, params: bytes) -> Xmp:
    last = _state(xmp).get((operation, "0"))
    if last and _field(last.node, "modversion") == _VERSIONS[operation]:
        xmp.set_node(last.node.fields()["darktable:params"], params.hex())
        xmp.set_node(last.node.fields()["darktable:enabled"], 1)
        return xmp
    if xmp.get("darktable:xmp_version") is None:
        # With no presets applied yet, darktable still gives the photo its default look.
        for name, value in {
            "xmp_version": 5,
            "auto_presets_applied": 0,
            "iop_order_version": 2,
        }.items():
            xmp.set(f"darktable:{name}", value)
    number = len(_active(xmp))
    for node in xmp.find("darktable:num") + xmp.find("darktable:mask_num"):
        if node.value.isdecimal() and int(node.value) >= number:
            xmp.set_node(node, int(node.value) + 1)
    xmp.set("darktable:history_end", number + 1)
    fields = {"num": number, "operation": operation, "enabled": 1}
    fields |= {"modversion": _VERSIONS[operation], "params": params.hex()}
    fields |= {"multi_name": "", "multi_priority": 0}
    attributes = "".join(f'\n      darktable:{name}="{value}"' for name, value in fields.items())
    return _inserted(bytes(xmp), number, attributes)


def _inserted(packet: bytes, number: int, attributes: str) -> Xmp:
    xmp = Xmp(packet)
    sequence = _sequence(xmp)
    parent = sequence or xmp.find("darktable:history_end")[0].parent
    assert parent
    unbound = (p for p in ("rdf", "darktable") if parent.scope.get(p) != NAMESPACES[p])
    names = "".join(f' xmlns:{prefix}="{NAMESPACES[prefix]}"' for prefix in unbound)
    text = f"\n     <rdf:li{names}{attributes}/>"
    if not sequence:
        text = f"\n   <darktable:history{names}>\n    <rdf:Seq>{text}\n    </rdf:Seq>"
        text += "\n   </darktable:history>\n  "
    if packet.endswith(b"/>", 0, parent.end):  # An element with no content yet.
        start, end, new = parent.start, parent.end, text.encode().join(parent.frame)
    else:
        opened = parent.start + len(parent.frame[0]) - 1
        start = _active(xmp)[number - 1].end if number else packet.index(b">", opened) + 1
        end, new = start, text.encode()
    return Xmp(packet[:start] + new + packet[end:])
