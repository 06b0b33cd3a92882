"""The clip inside a Motion Photo.

Makers locate it by offsets and lengths of their own, so the new one takes the old one's room.
"""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.formats.boxes import box, read_boxes
from straighten.geometry import Correction
from straighten.reasons import Reason, Why

_START = re.compile(rb"ftyp(?:mp4[12]|iso[m2-9]|qt  |avc1)")
_TOP_BOXES = {b"ftyp", b"moov", b"mdat", b"free", b"skip", b"wide", b"uuid", b"meta", b"udta"}
_QUALITIES = (None, 70, 55, 40, 25, 10)
_EMPTY_BOX = 8


def clip_in(data: bytes) -> slice | None:
    for found in _START.finditer(data, 4):
        start, kinds, length = found.start() - 4, set(), 0
        for each in read_boxes(memoryview(data)[start:]):
            if each.kind not in _TOP_BOXES:
                break
            kinds.add(each.kind)
            length = each.end
        if {b"moov", b"mdat"} <= kinds:
            return slice(start, start + length)
    return None


@contextmanager
def _as_file(clip: bytes) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"straighten-{os.getpid()}-") as folder:
        Path(folder, "old").write_bytes(clip)
        yield Path(folder, "old")


def _tilted(old: Path, correction: Correction) -> bytes:
    from straighten.formats.video.clip import Clip

    new, room = old.with_name("new"), old.stat().st_size
    for quality in _QUALITIES:
        Clip(old).write([replace(correction, quality=quality)], new)
        if (spare := room - new.stat().st_size) >= _EMPTY_BOX:
            return new.read_bytes() + box(b"free", bytes(spare - _EMPTY_BOX))
    raise CannotTilt("it would not fit in its place")


def _turned(old: Path, turn: int) -> bytes:
    from straighten.formats.video import mp4

    mp4.turn(mp4.Movie.read(old), turn, old.with_name("new"))
    return old.with_name("new").read_bytes()


def with_clip_following(data: bytes, correction: Correction) -> tuple[bytes, Why | None]:
    """A corrected photo whose clip, if it has one, is corrected too; and what was left undone."""
    if not (correction.turn or correction.resamples) or not (place := clip_in(data)):
        return data, None
    new, left = b"", None
    with _as_file(data[place]) as old:
        try:
            if correction.resamples:
                new = _tilted(old, replace(correction, bake=False))
        except (PhotoError, Skip) as obstacle:
            left = Why(Reason.CLIP_LEFT, f"its clip is not tilted: {obstacle}")
        try:
            new = new or _turned(old, correction.turn)
        except (PhotoError, Skip) as obstacle:
            return data, Why(Reason.CLIP_LEFT, f"its clip is left as it was: {obstacle}")
    return data[: place.start] + new + data[place.stop :], left
