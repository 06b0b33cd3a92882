"""Origins, sensors, habits and guards, on evidence that is made up."""

from dataclasses import replace

import numpy as np
import pytest

from straighten.decide import shots
from straighten.decide.evidence import (
    Capture,
    Clues,
    Estimate,
    Evidence,
    Origin,
    Sensor,
    Subjects,
    Verticals,
)
from straighten.decide.habits import Habits, learn
from straighten.options import Options

BOTH = ("network", "lines")


def seen(tilt, error, origin=Origin.UNKNOWN, sensor=None, bases=BOTH, **clues):
    capture = Capture("phone", origin=origin, sensor=sensor)
    return Evidence((800, 600), capture, Estimate(0, tilt, 0.999, 0, error, Clues(bases, **clues)))


def decided(evidence, others=(), **options):
    return shots.decide([evidence], Options(**options), learn(others, Habits()))[0]


def test_a_doubtful_tilt_is_applied_to_a_camera_s_frame_and_not_to_a_finished_photo():
    assert decided(seen(1.6, 0.7, Origin.CAMERA)).correction.tilt == pytest.approx(1.4, abs=0.3)
    assert decided(seen(1.6, 0.7), kind="camera").status == "straightened"
    assert decided(seen(1.6, 0.7, Origin.FINISHED)).status == "unsure"
    assert decided(seen(1.6, 0.7, Origin.CAMERA), kind="finished").status == "unsure"


@pytest.mark.parametrize(("spread", "status"), [(2.0, "straightened"), (0.1, "unsure")])
def test_where_the_file_does_not_tell_the_run_does(spread, status):
    others = [seen(tilt, 0.3) for tilt in np.random.default_rng(0).normal(0, spread, 40)]
    assert decided(seen(1.8, 0.7), others).status == status


def test_level_needs_evidence():
    assert decided(seen(0.1, 0.3)).status == "level"
    assert decided(seen(0.1, 2.0, Origin.FINISHED)).why.code == "no_evidence"


def test_a_sensor_levels_what_the_picture_cannot_and_yields_to_a_clear_picture():
    sensor = Sensor(4.0, 0.3, 0.02)
    decision = decided(seen(2.0, 4.0, Origin.CAMERA, sensor, ()))
    assert (decision.correction.tilt, decision.evidence) == (
        pytest.approx(3.7, abs=0.5),
        ("sensor",),
    )
    assert decided(seen(0.05, 0.15, Origin.CAMERA, sensor)).status == "level"
    assert decided(seen(0.5, 2.0, sensor=replace(sensor, stale=0.85))).correction.tilt == 0


def test_a_device_s_offset_is_learned_from_the_run():
    tilts = np.random.default_rng(0).normal(0, 2, 30)
    others = [seen(tilt, 0.2, Origin.CAMERA, Sensor(tilt - 1.5, 0.3, 0.02)) for tilt in tilts]
    blind = seen(0, 8.0, Origin.CAMERA, Sensor(1.0, 0.3, 0.02), ())
    assert decided(blind, others).correction.tilt == pytest.approx(2.5, abs=0.25)


def test_a_large_tilt_needs_two_kinds_of_evidence_and_spares_heads():
    def with_head(x, y):
        return seen(20, 0.3, subjects=Subjects(np.array([(x, y)]), np.ones(1), np.zeros(1)))

    assert decided(seen(20, 0.3, bases=("network",))).why.code == "large_tilt"
    assert decided(with_head(0.5, 0.5)).correction.tilt == 20
    cut = decided(with_head(0.5, 0.08))
    assert (cut.status, cut.why.code, cut.estimate.tilt) == ("unsure", "cuts_subject", 20)


@pytest.mark.parametrize("confidence", [None, 0])
def test_max_tilt_never_applies_a_clipped_angle(confidence):
    decision = decided(seen(11, 0.2), max_tilt=10, min_confidence=confidence)
    assert (decision.correction.tilt, decision.why.code) == (0, "tilt_out_of_range")


def test_perspective_keeps_most_of_the_picture_and_leaves_a_view_up_a_tower():
    def corrected(convergence, tilt=2):
        return decided(seen(tilt, 0.1, verticals=Verticals(convergence, None)), perspective=True)

    assert (corrected(0.15).correction.pitch, corrected(0.15).why) == (
        pytest.approx(6.9, abs=0.1),
        None,
    )
    tall = replace(seen(9, 0.1, verticals=Verticals(0.6, None)), size=(600, 800))
    limited = decided(tall, perspective=True)
    assert limited.why.code == "perspective_limited" and limited.correction.pitch > 0
    assert limited.correction.kept(tall.size) >= 0.6
    assert (corrected(1.0).correction.pitch, corrected(1.0).correction.tilt) == (0, 2)


def test_a_sensors_tilt_holds_where_the_top_is_unknown():
    lost = seen(4, 3, Origin.CAMERA, Sensor(4, 0.3, 0.02), bases=())
    lost = replace(lost, scene=replace(lost.scene, turn=90, turn_confidence=0.4))
    decision = decided(lost)
    assert (decision.correction.turn, decision.why.code) == (0, "top_unknown")
    assert decision.correction.tilt == pytest.approx(4, abs=0.7)
    assert decided(replace(lost, capture=Capture(origin=Origin.CAMERA))).status == "unsure"


def test_vague_pictures_do_not_make_a_devices_photos_look_edited():
    vague = [seen(0, 2, Origin.CAMERA, Sensor(tilt, 0.3, 0.02), bases=()) for tilt in (6, -6) * 9]
    assert learn(vague, Habits()).calibrated(vague[0].capture.sensor, "phone").stale < 0.1
