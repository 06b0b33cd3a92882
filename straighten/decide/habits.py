"""What a run's other shots show about the photographer and the cameras. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from straighten.decide import belief
from straighten.decide.belief import (
    CAMERA_PRIOR,
    CAMERA_SHARES,
    CURVES,
    FINISHED_PRIOR,
    FINISHED_SHARES,
    Floats,
)
from straighten.decide.evidence import Estimate, Evidence, Origin, Sensor

USUAL_SHARES = {
    Origin.CAMERA: CAMERA_SHARES,
    Origin.FINISHED: FINISHED_SHARES,
    # Finished, but with room for the odd plainly crooked one: as much as tuning photos bore.
    Origin.UNKNOWN: np.array([0.72, 0.12, 0.04, 0.08, 0.04]),
}
# How many photos the usual shares count for against the run's own. An editor's traces are believed.
STUBBORNNESS = {Origin.CAMERA: 30.0, Origin.UNKNOWN: 4.0}
_ROUNDS = 30

# Over 17 phones, the sensor's own offset ran from -1.7° to +1.3°.
OFFSETS = np.linspace(-3, 3, 61)
OFFSET_SPREAD = 0.75
# In degrees: what no number of photos removes, since one scene's pictures err alike.
OFFSET_FLOOR = 0.2
# Now and then all of a device's photos have been levelled, whatever their size and tags suggest.
ALL_EDITED, STALE_THEN = 0.03, 0.85
TELLING_TILT, TELLING_ERROR, UNRELATED = 2.0, 1.5, 0.15
# In degrees: walls and posts lean, which shows only against another measure of gravity.
OUT_OF_PLUMB = 0.5
_DEVICE_PRIOR = -0.5 * (OFFSETS / OFFSET_SPREAD) ** 2 + np.log([[1 - ALL_EDITED], [ALL_EDITED]])


@dataclass(frozen=True)
class Habits:
    """The default knows nothing. Its size does not grow with the number of shots."""

    counts: Mapping[Origin, Floats] = field(default_factory=dict)  # Of photos under each curve.
    # The log likelihood of each offset: as the tags suggest, and if all photos were edited.
    devices: Mapping[str | None, Floats] = field(default_factory=dict)

    def shares(self, origin: Origin) -> Floats:
        counts = USUAL_SHARES[origin] * STUBBORNNESS.get(origin, 1) + self.counts.get(origin, 0)
        return np.asarray(counts / counts.sum())

    def calibrated(self, sensor: Sensor, device: str | None) -> Sensor:
        """With the device's offset added, and with the doubt that is left about it."""
        scores = _DEVICE_PRIOR + self.devices.get(device, 0)
        chances = belief.softmax(scores.ravel()).reshape(scores.shape)
        offset = float(chances.sum(axis=0) @ OFFSETS)
        variance = float(chances.sum(axis=0) @ (OFFSETS - offset) ** 2) + OFFSET_FLOOR**2
        stale = float(chances.sum(axis=1) @ (sensor.stale, max(sensor.stale, STALE_THEN)))
        # An error is the scale of a Student's t, whose variance is twice its square.
        return Sensor(sensor.tilt + offset, (sensor.error**2 + variance / 2) ** 0.5, stale)


def against_gravity(scene: Estimate) -> float:
    """A picture's error where a sensor measures the same thing."""
    is_horizon = scene.clues and "horizon" in scene.clues.bases
    return scene.tilt_error if is_horizon else float(np.hypot(scene.tilt_error, OUT_OF_PLUMB))


def _offset_scores(scene: Estimate, sensor: Sensor) -> Floats:
    spread = float(np.hypot(against_gravity(scene), sensor.error))
    agreement = np.exp(belief.log_error_density(sensor.tilt + OFFSETS - scene.tilt, spread))
    # Where the picture or the reading is far off, that must not pass for the work of an editor.
    unrelated = float(CAMERA_PRIOR @ belief.likelihood(scene.tilt, spread))
    agreement = (1 - UNRELATED) * agreement + UNRELATED * unrelated
    levelled = float(FINISHED_PRIOR @ belief.likelihood(scene.tilt, spread))
    # A photo that was held level looks the same whether it has been edited or not.
    then = STALE_THEN if abs(sensor.tilt) > TELLING_TILT and spread < TELLING_ERROR else 0
    stale = np.array([[sensor.stale], [max(sensor.stale, then)]])
    return np.asarray(np.log((1 - stale) * agreement + stale * levelled))


def _counts(scenes: Sequence[Estimate], before: Floats) -> Floats:
    """By expectation-maximisation, on top of the counts `before`."""
    fits = np.array([CURVES @ belief.likelihood(each.tilt, each.tilt_error) for each in scenes])
    counts = np.zeros_like(before)
    for _ in range(_ROUNDS):
        weighted = fits * (before + counts)
        counts = (weighted / weighted.sum(axis=1, keepdims=True)).sum(axis=0)
    return counts


def learn(evidence: Sequence[Evidence], earlier: Habits) -> Habits:
    """Add some shots, one picture of each, to what was learned before."""
    counts, devices = dict(earlier.counts), dict(earlier.devices)
    scenes: dict[Origin, list[Estimate]] = {}
    for each in evidence:
        scene, capture = each.scene, each.capture
        if (
            not scene
            or not scene.clues
            or not scene.tilt_error
            or each.levelled
            or capture.levelled
        ):
            continue
        scenes.setdefault(capture.origin, []).append(scene)
        if capture.sensor:
            devices[capture.device] = devices.get(capture.device, 0) + _offset_scores(
                scene, capture.sensor
            )
    for origin in scenes.keys() & STUBBORNNESS.keys():
        known = counts.get(origin, np.zeros(len(CURVES)))
        counts[origin] = known + _counts(
            scenes[origin], known + STUBBORNNESS[origin] * USUAL_SHARES[origin]
        )
    return Habits(counts, devices)
