"""Move the places that XMP marks in a picture, such as faces and crops, along with its pixels."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from straighten.formats.metadata.xmp import Node, Xmp
from straighten.geometry import Warp, rotation

Area = tuple[float, float, float, float]  # Centre x and y, width and height, all in fractions.

_CROP = ("crs:CropLeft", "crs:CropTop", "crs:CropRight", "crs:CropBottom", "crs:CropAngle")


def moved_area(area: Sequence[float], warp: Warp) -> Area | None:
    """What is left in the picture of an area, which keeps its size in pixels."""
    centre = np.array(warp.locate(area[0], area[1]))
    sides = np.multiply(area[2:], warp.source_size)
    half = np.abs(sides[::-1] if _is_crosswise(warp) else sides) / warp.size / 2
    low, high = centre - half, centre + half
    if not ((high >= 0).all() and (low <= 1).all()):
        return None
    (left, top), (right, bottom) = low.clip(0, 1).tolist(), high.clip(0, 1).tolist()
    return (left + right) / 2, (top + bottom) / 2, right - left, bottom - top


def move_regions(xmp: Xmp, warp: Warp) -> None:
    """The regions of the Metadata Working Group, ACDSee, Microsoft and the IPTC."""
    for prefix in ("stArea", "acdsee-stArea"):
        for node in xmp.find(f"{prefix}:x"):
            with suppress(ValueError):
                _move_centred(xmp, node, prefix, warp)
    for node in xmp.find("MPReg:Rectangle"):
        with suppress(ValueError):
            if box := _moved_box(_numbers(node.value.split(",")), warp):
                xmp.set_node(node, ", ".join(f"{value:.6f}" for value in box))
            else:
                _remove_item(xmp, node)
    for node in xmp.find("Iptc4xmpExt:RegionBoundary"):
        with suppress(ValueError, KeyError):
            _move_boundary(xmp, node, warp)
    for prefix in ("stDim", "acdsee-stDim"):
        for name, side in zip("wh", warp.size, strict=True):
            for node in xmp.find(f"{prefix}:{name}"):
                if any(above.name.endswith(":AppliedToDimensions") for above in _ancestors(node)):
                    xmp.set_node(node, side)


def move_crop(xmp: Xmp, warp: Warp) -> None:
    """A Lightroom crop that is still to be applied follows a quarter turn; a tilt replaces it."""
    if xmp.get("crs:AlreadyApplied") == "True" or xmp.get("crs:HasCrop") == "False":
        return
    values: Sequence[float] = (0, 0, 1, 1, 0)
    if warp.is_exact and sorted(warp.size) == sorted(warp.source_size):
        with suppress(ValueError):
            *corners, angle = _numbers([xmp.get(name) or "" for name in _CROP])
            first, last = np.reshape(corners, (2, 2))
            sides = rotation(angle) @ ((last - first) * warp.source_size)
            angle *= round(np.linalg.det(warp.matrix))
            half = (
                rotation(-angle) @ (sides[::-1] if _is_crosswise(warp) else sides) / warp.size / 2
            )
            centre = warp.locate(*(first + last) / 2)
            values = (*(centre - half), *(centre + half), angle)
    else:
        xmp.update("crs:HasCrop", False)
    for name, value in zip(_CROP, values, strict=True):
        xmp.update(name, f"{round(value, 6):g}")


def _is_crosswise(warp: Warp) -> bool:
    return bool(abs(warp.matrix[0, 1]) > abs(warp.matrix[0, 0]))


def _numbers(texts: Sequence[str]) -> list[float]:
    numbers = [float(text) for text in texts]
    if not all(math.isfinite(number) and abs(number) < 1e9 for number in numbers):
        raise ValueError("not a position")
    return numbers


def _ancestors(node: Node) -> list[Node]:
    return [node.parent, *_ancestors(node.parent)] if node.parent else []


def _remove_item(xmp: Xmp, node: Node) -> None:
    if item := next((above for above in _ancestors(node) if above.name == "rdf:li"), None):
        xmp.remove_node(item)


def _moved_box(box: Sequence[float], warp: Warp) -> Area | None:
    """As `moved_area`, by the top left corner instead of the centre."""
    left, top, width, height = box
    if not (area := moved_area((left + width / 2, top + height / 2, width, height), warp)):
        return None
    return area[0] - area[2] / 2, area[1] - area[3] / 2, area[2], area[3]


def _move_centred(xmp: Xmp, node: Node, prefix: str, warp: Warp) -> None:
    fields = _ancestors(node)[0].fields()
    members = [fields.get(f"{prefix}:{name}") for name in "xywh"]
    if not (area := moved_area(_numbers([m.value if m else "0" for m in members]), warp)):
        _remove_item(xmp, node)
        return
    for member, value in zip(members, area, strict=True):
        if member:
            xmp.set_node(member, f"{value:.6f}")


def _move_boundary(xmp: Xmp, boundary: Node, warp: Warp) -> None:
    """A rectangle, a circle or a polygon, in pixels or in fractions."""
    unit = boundary.fields().get("Iptc4xmpExt:rbUnit")
    in_pixels = unit is not None and unit.value == "pixel"
    before, after = (warp.source_size * 2, warp.size * 2) if in_pixels else ((1,) * 4, (1,) * 4)
    for node in [node for node in boundary.walk() if node.name == "Iptc4xmpExt:rbX"]:
        fields = _ancestors(node)[0].fields()
        names = "XYWH" if "Iptc4xmpExt:rbW" in fields else "XY"
        members = [fields[f"Iptc4xmpExt:rb{name}"] for name in names]
        old = np.divide(_numbers([member.value for member in members]), before[: len(names)])
        new = _moved_box(old.tolist(), warp) if len(old) == 4 else warp.locate(*old)
        if not new:
            _remove_item(xmp, node)
            return
        for member, value, scale in zip(members, new, after, strict=False):
            xmp.set_node(member, round(value * scale, None if in_pixels else 6))
        if not in_pixels and (radius := fields.get("Iptc4xmpExt:rbRx")):
            xmp.set_node(radius, f"{float(radius.value) * warp.source_size[0] / warp.size[0]:.6f}")
