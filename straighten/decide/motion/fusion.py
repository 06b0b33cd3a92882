"""Join the tracker, which is smooth but drifts, with the estimates, which are noisy but do not.

A frame's tilt is the roll tracked so far plus an offset, which a Kalman filter follows. Its second
state is the swing: a camera that pans while it looks up or down sees the picture rotate although
the horizon stays level, by so many degrees for each frame's length of panning.
"""

from dataclasses import dataclass

import numpy as np

from straighten.decide.belief import ERROR_DEGREES_OF_FREEDOM, Floats
from straighten.decide.motion.evidence import Motion

# Variances, in square degrees.
UNKNOWN_OFFSET = 90.0**2
UNKNOWN_SWING = 15.0**2
DRIFT_A_FRAME = 2e-5
DRIFT_A_DEGREE = 1e-4
DRIFT_A_LENGTH = 0.5
DRIFT_WHEN_LOST = 0.25
SWING_A_LENGTH = 400.0  # Looking up or down changes the swing.


def robust_variance(error: Floats | float, miss: Floats | float) -> Floats:
    """An estimate that misses by far more than its own error counts for little."""
    freedom = ERROR_DEGREES_OF_FREEDOM
    return np.asarray((freedom * error**2 + miss**2) / (freedom + 1))


def _step(motion: Motion) -> tuple[Floats, Floats]:
    """How the state carries over to the next frame, and the doubt that this adds."""
    drift = (
        DRIFT_A_FRAME
        + DRIFT_A_DEGREE * abs(motion.roll)
        + DRIFT_A_LENGTH * (abs(motion.right) + abs(motion.down))
        + DRIFT_WHEN_LOST * motion.lost
    )
    swing = SWING_A_LENGTH * abs(motion.down) + 1e-6
    return np.array([[1, motion.right], [0, 1]]), np.array([[drift, 0], [0, swing]])


class Drift:
    """The offset and the swing within one shot, from past frames alone."""

    def __init__(self) -> None:
        self.state: Floats = np.zeros(2)
        self.doubt: Floats = np.diag([UNKNOWN_OFFSET, UNKNOWN_SWING])

    def advance(self, motion: Motion) -> None:
        carry, noise = _step(motion)
        self.state = carry @ self.state
        self.doubt = carry @ self.doubt @ carry.T + noise

    def observe(self, offset: float, variance: float, panned_since: float = 0.0) -> None:
        seen = np.array([1, -panned_since])
        gain = self.doubt @ seen / (seen @ self.doubt @ seen + variance)
        self.state = self.state + gain * (offset - seen @ self.state)
        self.doubt = self.doubt - np.outer(gain, seen @ self.doubt)


@dataclass(frozen=True)
class Shot:
    """The frames between two cuts, and what was estimated on some of them."""

    motions: Floats  # A row for each frame, of `Motion`'s fields.
    frames: list[int]
    tilts: Floats
    errors: Floats

    @property
    def roll(self) -> Floats:
        return self.motions[:, 0].cumsum()

    @property
    def shift(self) -> Floats:
        return self.motions[:, 1:3].cumsum(axis=0)


def _smoothed(shot: Shot, offsets: Floats, variances: Floats) -> Floats:
    """Each frame's offset given every estimate, by Rauch, Tung and Striebel's backward pass."""
    count = len(shot.motions)
    states, doubts = np.empty((count, 2)), np.empty((count, 2, 2))
    seen = dict(zip(shot.frames, zip(offsets, variances, strict=True), strict=True))
    drift = Drift()
    for frame, motion in enumerate(shot.motions):
        drift.advance(Motion(*motion))
        if frame in seen:
            drift.observe(*seen[frame])
        states[frame], doubts[frame] = drift.state, drift.doubt
    for frame in reversed(range(count - 1)):
        carry, noise = _step(Motion(*shot.motions[frame + 1]))
        carried = carry @ doubts[frame]
        gain = np.linalg.solve(carried @ carry.T + noise, carried).T
        states[frame] += gain @ (states[frame + 1] - carry @ states[frame])
    return states[:, 0]


def consensus(values: Floats, errors: Floats) -> float:
    """The weighted middle of several estimates of one angle."""
    middle = float(np.quantile(values, 0.5, weights=errors**-2, method="inverted_cdf"))
    for _ in range(5):
        middle = float(np.average(values, weights=1 / robust_variance(errors, values - middle)))
    return middle


def fused_tilts(shot: Shot) -> Floats:
    """The tilt of every frame."""
    roll = shot.roll
    offsets = shot.tilts - roll[shot.frames]
    path = _smoothed(shot, offsets, shot.errors**2)
    for _ in range(3):
        path = _smoothed(shot, offsets, robust_variance(shot.errors, offsets - path[shot.frames]))
    return roll + path
