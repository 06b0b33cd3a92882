"""darktable's edit history in a sidecar: a list of steps, each the parameters of one module."""

import base64
import struct
import zlib
from contextlib import suppress
from typing import NamedTuple

from straighten.formats.metadata.xmp import NAMESPACES, Node, Xmp

# The oldest layouts that hold what is needed. darktable upgrades them when it reads them.
_VERSIONS = {"flip": "2", "ashift": "4", "crop": "1"}


class Step(NamedTuple):
    node: Node
    operation: str
    is_enabled: bool
    params: bytes


def floats(params: bytes, count: int) -> tuple[float, ...]:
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


def state(xmp: Xmp) -> dict[tuple[str, str], Step]:
    """The last step of each instance of each module."""
    return {
        (operation := _field(node, "operation"), _field(node, "multi_priority", "0")): Step(
            node, operation, _field(node, "enabled") == "1", _decoded(_field(node, "params"))
        )
        for node in _active(xmp)
        if {"darktable:enabled", "darktable:params"} <= node.fields().keys()
    }


def with_step(xmp: Xmp, operation: str, params: bytes) -> Xmp:
    last = state(xmp).get((operation, "0"))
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
