"""A video file. Reading the header of an MP4 or MOV, and turning one, need no PyAV."""

import functools
import importlib.util
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from straighten.decide.motion.evidence import Footage
from straighten.errors import CannotTilt, PhotoError, Skip, needs_extra
from straighten.formats.base import Media, check_size
from straighten.formats.video import avi, mp4
from straighten.formats.video.containers import (
    DAMAGED,
    HEAD_BYTES,
    container_of,
    promised_length,
)
from straighten.geometry import Correction
from straighten.reasons import Reason, Why

if TYPE_CHECKING:
    from straighten.formats.video.decoding import Reel


_CONTENT_IDENTIFIER = re.compile(
    rb"quicktime\.content\.identifier.*?([0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})", re.DOTALL
)


def has_pyav() -> bool:
    return importlib.util.find_spec("av") is not None


class Clip(Media):
    """Stays on the disk, and is read a frame at a time."""

    seconds: float
    # An encoder holds dozens of frames.
    pixel_bytes = 50

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        container = container_of(head)
        if container is None:
            raise PhotoError("not a video", Reason.NOT_AN_IMAGE)
        if promised_length(head) > path.stat().st_size:
            raise PhotoError(DAMAGED)
        self._path, self._container = path, container
        self._movie = mp4.Movie.read(path) if container.has_boxes else None
        header = self._movie or self._reel
        self.size, self.orientation, self.seconds = header.size, header.orientation, header.seconds
        check_size(self.size)
        if self._movie and (found := _CONTENT_IDENTIFIER.search(self._movie.header)):
            self.content_identifier = found[1]

    @functools.cached_property
    def _reel(self) -> Reel:
        if not has_pyav():
            raise needs_extra("video", "video")
        from straighten.formats.video.decoding import Reel

        return Reel(self._path, self._container)

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        """The first frame."""
        return Image.fromarray(self._reel.first.colour(longest))

    def check_whole(self) -> None:
        if has_pyav():
            from straighten.formats.video.wholeness import check_whole

            check_whole(self._reel, self._path)

    def footage(self) -> Footage:
        return Footage(self.seconds, self._reel.frames())

    @property
    def _obstacle(self) -> Why | None:
        """What stands in the way of a new encoding."""
        if not has_pyav():
            return needs_extra("video", "video").why
        lost = self._reel.lost_by_encoding
        return Why(Reason.CANNOT_TILT, f"a new encoding would lose its {lost}") if lost else None

    def check_tilt(self) -> None:
        if obstacle := self._obstacle:
            raise CannotTilt(obstacle.sentence, obstacle.code)

    def _turns_pixels(self, correction: Correction) -> bool:
        by_flag = self._container.has_rotation_flag and not correction.bake
        return correction.orientation(self.orientation) != 1 and not by_flag

    def remark(self, corrections: Sequence[Correction]) -> Why | None:
        encodes = corrections[0].resamples or self._turns_pixels(corrections[0])
        if encodes and not self._obstacle and (names := self._reel.dynamic_hdr):
            sentence = (
                f"it stays HDR, but without its {' and '.join(names)} data, which no longer fits"
            )
            return Why(Reason.METADATA_DROPPED, sentence)
        if not (self._turns_pixels(corrections[0]) and (obstacle := self._obstacle)):
            return None
        if not self._container.has_rotation_flag:
            sentence = f"not turned: its container has no rotation flag, and {obstacle.sentence}"
            raise Skip(sentence, Reason.CANNOT_TURN)
        return Why(obstacle.code, f"not baked: {obstacle.sentence}")

    def write(self, corrections: Sequence[Correction], target: Path) -> None:
        """Any temporary file lies beside `target`."""
        (correction,) = corrections
        if correction.resamples:
            self.check_tilt()
        elif self.remark(corrections):
            correction = replace(correction, bake=False)
        encodes = correction.resamples or self._turns_pixels(correction)
        if self._movie and not encodes:
            mp4.turn(self._movie, correction.turn, target)
            return

        reel = self._reel
        from straighten.formats.video import encoding
        from straighten.formats.video.warping import Warper

        # Outside MP4 and MOV, not every player heeds the flag.
        upright = correction.bake or not self._movie
        warper = Warper(reel.picture, correction, upright=upright) if encodes else None
        if self._movie and warper and not self._movie.is_fragmented:
            encoding.replace_picture(reel, self._movie, warper, target)
        else:
            orientation = warper.orientation if warper else correction.orientation(self.orientation)
            encoding.rewrite(reel, target, orientation, warper)
            if self._container.muxer == "avi":
                avi.copy_date(self._path, target)
