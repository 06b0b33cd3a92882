"""Follow the correction of a live picture, from past frames alone."""

import math
from concurrent.futures import Executor, Future
from dataclasses import dataclass

from straighten.decide import belief, policy
from straighten.decide.evidence import Estimate
from straighten.decide.motion.evidence import Pixels
from straighten.decide.motion.fusion import Drift, robust_variance
from straighten.estimators.motion.survey import estimate_frame
from straighten.estimators.motion.tracking import Tracker
from straighten.geometry import split_angle, wrap
from straighten.options import Options

# In seconds: between estimates, and for the picture to glide to where a new one puts it.
GAP = 0.5
GLIDE = 0.4
# After this many estimates in a row that miss by this many errors, the tracker was misled.
MISSES, FAR = 3, 4.0


@dataclass(frozen=True)
class _Asked:
    """An estimate under way, and where the tracker stood at its frame."""

    answer: Future[Estimate]
    roll: float
    pan: float
    shot: int


class Follower:
    """No frame waits for an estimate: it is made on `worker`, and counts from when it is ready."""

    def __init__(self, options: Options, worker: Executor) -> None:
        self._options, self._worker = options, worker
        self._tracker = Tracker()
        self._asked: _Asked | None = None
        self._shot, self._time = 0, 0.0
        self._start_shot()

    def _start_shot(self) -> None:
        self._shot += 1
        self._drift = Drift()
        self._roll = self._pan = self._shown_offset = 0.0
        self._asked_at = -math.inf
        self._misses = 0
        self._error: float | None = None  # Of the last estimate that was believed.
        self._correcting = False

    def _take(self, asked: _Asked) -> None:
        estimate, options = asked.answer.result(), self._options
        knows_top = estimate.turn_confidence >= options.turn_needs or options.only == "tilt"
        knows_level = (
            estimate.tilt_error <= policy.TELLING_ERROR
            or estimate.tilt_confidence >= options.tilt_needs
        )
        if asked.shot != self._shot or not (knows_top and knows_level):
            return
        panned = self._pan - asked.pan
        expected = float(self._drift.state @ (1, -panned))
        miss = wrap(estimate.angle - asked.roll - expected)
        spread = math.sqrt(estimate.tilt_error**2 + self._drift.doubt[0, 0])
        self._misses = self._misses + 1 if abs(miss) > FAR * spread else 0
        if self._misses >= MISSES:
            self._drift, self._misses, spread = Drift(), 0, math.inf
        # Only what the filter's own doubt does not explain counts against the estimate.
        surprise = miss * estimate.tilt_error / spread
        variance = float(robust_variance(estimate.tilt_error, surprise))
        self._drift.observe(expected + miss, variance, panned)
        self._error = estimate.tilt_error

    def _needs_correcting(self, angle: float, error: float) -> bool:
        turn, tilt = split_angle(angle)
        return bool(turn) or (
            abs(tilt) >= self._options.min_tilt
            and belief.tilt_confidence(tilt, error) >= self._options.tilt_needs
        )

    def angle(self, time: float, grey: Pixels, colour: Pixels) -> float:
        """The correction of the next frame, which is given small in grey and larger in RGB."""
        motion = self._tracker.follow(grey)
        if motion.cut:
            self._start_shot()
        before = self._drift.state[0]
        self._drift.advance(motion)
        self._shown_offset += self._drift.state[0] - before
        self._roll += motion.roll
        self._pan += motion.right
        if self._asked and self._asked.answer.done():
            self._take(self._asked)
            self._asked = None
        if not self._asked and time - self._asked_at >= GAP:
            answer = self._worker.submit(estimate_frame, colour, self._options)
            self._asked, self._asked_at = _Asked(answer, self._roll, self._pan, self._shot), time

        elapsed, self._time = max(time - self._time, 0), time
        offset = float(self._drift.state[0])
        # A steady, level picture stays untouched until there is good reason to move it.
        if not self._correcting:
            self._shown_offset = -self._roll
            angle = self._roll + offset
            self._correcting = self._error is not None and self._needs_correcting(
                angle, self._error
            )
        if self._correcting:
            self._shown_offset += wrap(offset - self._shown_offset) * -math.expm1(-elapsed / GLIDE)
        return wrap(self._roll + self._shown_offset)
