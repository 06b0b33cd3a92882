"""One clip's way through the five steps: read, estimate, decide, correct, write."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from straighten.decide import policy
from straighten.decide.belief import Floats
from straighten.decide.motion.levelling import level
from straighten.decide.policy import Decision
from straighten.errors import PhotoError, Skip
from straighten.estimators.looking import check_large_enough
from straighten.estimators.motion.survey import survey
from straighten.formats.base import check_size
from straighten.formats.video import decoding, encoding, mp4
from straighten.formats.video.containers import HEAD_BYTES, container_of, promised_length
from straighten.formats.video.decoding import DAMAGED, frames_of, open_file, told_as
from straighten.formats.video.warping import Warper
from straighten.geometry import Size
from straighten.options import Options
from straighten.reasons import Reason, Why


class Clip:
    """Any method raises `PhotoError` for a damaged file, and `Skip` for one to leave alone."""

    size: Size  # As stored.

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
        container = container_of(head)
        if container is None:
            raise PhotoError("not a video")
        if promised_length(head) > path.stat().st_size:
            raise PhotoError(DAMAGED)
        self._path, self._container = path, container
        self._movie = mp4.Movie.read(path) if container.has_boxes else None
        with told_as(DAMAGED), open_file(path, container) as source:
            streams = decoding.picture_streams(source)
            self.size = streams[0].cctx.width, streams[0].cctx.height
            check_size(self.size)
            first = next(frames_of(source), None)
            if first is None:
                raise PhotoError(DAMAGED)
            decoding.check_flat(streams, first)
            self._picture = decoding.Picture.of(streams[0], first)
            self._at_stake = decoding.lost_by_encoding(streams[0], first)
            self._track = streams[0].id
            self._seconds = (source.duration or 0) / 1e6 or 5.0  # Live recordings do not say.
        self._first = first
        self._judged: Decision | None = None
        self.tilts: Floats = np.zeros(1)  # For each frame, or one for all; set by `judge`.

    def preview(self, longest: int) -> Image.Image:
        """The first frame as displayed."""
        return Image.fromarray(decoding.Shrinker(self._picture, longest, "rgb24")(self._first))

    def _estimated(self, options: Options) -> tuple[Decision, Floats]:
        check_large_enough(self.size)
        with told_as(DAMAGED), open_file(self._path, self._container) as source:
            seen = survey(frames_of(source), self._picture, self._seconds, options)
        decision, tilts = level(seen, options)
        if tilts.any() and seen.has_border:
            return decision.without_tilt(
                Why(Reason.BORDER, "its border would be left askew")
            ), np.zeros(1)
        return decision, tilts

    def _within_means(self, decision: Decision) -> Decision:
        """For a clip that must not be encoded again."""
        loss = f"a new encoding would lose its {self._at_stake}"
        correction = decision.correction
        if self.tilts.any():
            decision, self.tilts = decision.without_tilt(Why(Reason.CANNOT_TILT, loss)), np.zeros(1)
        if correction.turn and not self._container.has_rotation_flag:
            reason = f"not turned: its container has no rotation flag, and {loss}"
            unturned = replace(decision.correction, turn=0)
            decision = replace(
                decision, correction=unturned, status="skipped", why=Why(Reason.CANNOT_TURN, reason)
            )
        elif correction.bake and correction.orientation(self._picture.orientation) != 1:
            decision = replace(
                decision, why=decision.why or Why(Reason.CANNOT_TURN, f"not baked: {loss}")
            )
        return replace(decision, correction=replace(decision.correction, bake=False))

    def judge(self, options: Options) -> Decision:
        """The correction's tilt is the mean one, which for a rocking clip may be zero."""
        if options.angle is None:
            decision, self.tilts = self._estimated(options)
        else:
            decision = policy.obey(options.angle, options)
            self.tilts = np.array([decision.correction.tilt])
        if self._at_stake:
            decision = self._within_means(decision)
        elif options.bake and self._picture.orientation != 1:
            decision = replace(decision, status="straightened")
        self._judged = decision
        return decision

    def write(self, decision: Decision, target: Path) -> None:
        """The whole new file. A decision other than `judge`'s own has one tilt for all frames."""
        correction, container = decision.correction, self._container
        tilts = self.tilts if decision == self._judged else np.array([correction.tilt])
        orientation = correction.orientation(self._picture.orientation)
        warper = None
        if tilts.any() or (
            orientation != 1 and (correction.bake or not container.has_rotation_flag)
        ):
            if self._at_stake:
                raise Skip(f"a new encoding would lose its {self._at_stake}")
            # Outside MP4 and MOV, not every player heeds the flag.
            upright = correction.bake or not container.has_boxes
            warper = Warper(self._picture, correction, tilts, upright=upright)
            orientation = warper.orientation
        with told_as("the new video could not be made"):
            if self._movie and not warper:
                mp4.set_flag(self._movie, self._track, orientation, target)
            elif self._movie and warper and not self._movie.is_fragmented:
                self._replace_picture(self._movie, warper, target)
            else:
                encoding.rewrite(self._path, container, target, orientation, warper)

    def _replace_picture(self, movie: mp4.Movie, warper: Warper, target: Path) -> None:
        with tempfile.TemporaryDirectory(prefix=".straighten-", dir=target.parent) as folder:
            encoded = Path(folder) / "picture.mp4"
            with open_file(self._path, self._container) as source:
                encoding.encode_picture(source, warper, encoded, movie.timescale)
            picture = mp4.Movie.read(encoded)
            mp4.replace_picture(
                movie, self._track, picture, warper.orientation, warper.size, target
            )
