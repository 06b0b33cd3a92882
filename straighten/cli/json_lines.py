"""The JSON record: written by `--json`, and read back, perhaps edited, by `--apply`."""

import io
import json
import math
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from straighten.geometry import Region
from straighten.results import Result

_ONLY_WHERE_SET = (
    "region",
    "part",
    "page",
    "pages",
    "page_regions",
    "pitch",
    "focal_length",
    "subfolder",
)


def _without_empty_corners(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in pairs if value or name != "corners"}


def fields(result: Result) -> dict[str, Any]:
    every = asdict(result, dict_factory=_without_empty_corners) | {
        "path": str(result.path),
        "output": result.output and str(result.output),
    }
    del every["backup_bytes"], every["planned"]
    return {
        key: value
        for key, value in every.items()
        if value is not None or key not in _ONLY_WHERE_SET
    }


def record(result: Result) -> str:
    """In ASCII, so that any file name survives any terminal or pipe."""
    return json.dumps(fields(result))


def _number(value: Any, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low < value < high:
        raise ValueError(f'"{name}" must be a plain number in range, not {json.dumps(value)}')
    return float(value)


def _region(value: Any) -> Region | None:
    if value is None:
        return None
    x, y = (_number(value[name], name, -1, 2) for name in ("x", "y"))
    width, height = (_number(value[name], name, 0, 20) for name in ("width", "height"))
    corners = [
        (_number(a, "corners"), _number(b, "corners")) for a, b in value.get("corners") or ()
    ]
    return Region(x, y, width, height, tuple(corners) or None)


def order_of(line: Any) -> Result:
    if not isinstance(line, dict) or not isinstance(line.get("path"), str) or "applied" not in line:
        raise ValueError('a record needs a "path" and an "applied" angle')
    region, part, page, pages, page_regions, pitch, focal, subfolder = map(
        line.get, _ONLY_WHERE_SET
    )
    if not line["path"] or "\0" in line["path"]:
        raise ValueError('"path" is no file\'s name')
    if subfolder is not None and (Path(subfolder).anchor or ".." in Path(subfolder).parts):
        raise ValueError('"subfolder" must lie inside the output folder')
    return Result(
        Path(line["path"]),
        line.get("status", "straightened"),
        applied=_number(line["applied"], "applied"),
        sha256=line.get("sha256"),
        region=_region(region),
        part=None if part is None else int(_number(part, "part", 0)),
        pages=None if pages is None else tuple(_number(angle, "pages") for angle in pages),
        page_regions=None if page_regions is None else tuple(map(_region, page_regions)),
        page=None if page is None else int(_number(page, "page", 0)),
        pitch=None if pitch is None else _number(pitch, "pitch", -45.01, 45.01),
        focal_length=None if focal is None else _number(focal, "focal_length", 5, 5000),
        shot=shot if isinstance(shot := line.get("shot"), str) else None,
        subfolder=subfolder,
    )


def checked_order(order: dict[str, Any]) -> dict[str, Any]:
    """Only its fields that say what to do. Raises as `order_of` does."""
    is_dropped = order.get("status") == "skipped"
    return order_of(order | {"path": "-"}).order | ({"status": "skipped"} if is_dropped else {})


def read_orders(data: bytes) -> Iterator[Result]:
    """Raises `ValueError`, naming the line, for a file that is not such records."""
    for number, line in enumerate(io.StringIO(data.decode(json.detect_encoding(data)), None), 1):
        if line.strip():
            try:
                order = order_of(json.loads(line))
            except json.JSONDecodeError as mistake:
                raise ValueError(f"line {number} is no JSON record: {mistake.msg}") from mistake
            except (KeyError, TypeError, AttributeError) as mistake:
                raise ValueError(f'line {number}: a region or "pages" is malformed') from mistake
            except ValueError as mistake:
                raise ValueError(f"line {number}: {mistake}") from mistake
            if order.status != "error":
                yield order
