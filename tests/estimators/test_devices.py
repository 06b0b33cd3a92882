"""The CUDA path, as far as a CPU can stand in for it."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from straighten.decide.belief import softmax
from straighten.estimators.scene import runtime
from straighten.estimators.scene.views import COARSE, FINE, view_of
from straighten.estimators.shipped import MODELS
from straighten.options import Options
from straighten.pipeline import batch
from tests.running import crooked, photo, run

HAS_GPU = runtime._has_driver()


def angles(network, scores):
    return softmax(scores) @ network.angles


def views(network):
    return [view_of(crooked("rocket", needs), network.patches) for needs in (-12, 0, 7)]


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Sessions that were asked for CUDA run the float graph on the CPU, and claim success."""
    real_open = runtime.open_session

    def open_session(path, provider):
        session = real_open(path, runtime.CPU)
        session.get_providers = lambda: [provider]
        return session

    monkeypatch.setattr(runtime, "_has_driver", lambda: True)
    monkeypatch.setattr(runtime, "open_session", open_session)
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: [runtime.CUDA])
    monkeypatch.setattr(runtime.onnxruntime, "preload_dlls", lambda: print("noise"))


def assert_agrees_with_the_cpu(gpu):
    cpu = runtime.Runtime("cpu")
    for network in (COARSE, FINE):
        found, expected = (angles(network, on.scores(network, views(network))) for on in (gpu, cpu))
        assert found == pytest.approx(expected, abs=0.5)
    assert gpu.device == "CUDA"


def test_the_float_graphs_give_the_angles_of_the_8_bit_ones(pretend_gpu, capsys):
    assert_agrees_with_the_cpu(runtime.Runtime("cuda"))
    assert capsys.readouterr() == ("", "")


@pytest.mark.cuda
@pytest.mark.skipif(not HAS_GPU, reason="no NVIDIA driver")
def test_cuda_gives_the_angles_of_the_cpu_with_no_operator_left_behind():
    assert_agrees_with_the_cpu(runtime.Runtime("cuda"))
    options = runtime.onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    for name in ("coarse", "fine"):
        runtime.onnxruntime.InferenceSession(MODELS / f"{name}.float.onnx", options, [runtime.CUDA])


def test_a_gpu_that_fails_midway_costs_no_file(pretend_gpu):
    gpu = runtime.Runtime("cuda")
    gpu._cuda["fine"]._session.run = lambda *_: 1 / 0
    assert angles(FINE, gpu.scores(FINE, views(FINE))) == pytest.approx([-12, 0, 7], abs=2)
    assert "CPU" in gpu.device


def test_views_from_several_files_share_a_run_and_keep_their_own_scores():
    sizes = []

    class Session:
        def run(self, _, inputs):
            sizes.append(len(inputs["patches"]))
            time.sleep(0.05)
            return [inputs["patches"][:, 0]]

    batcher = runtime.Batcher(Session())
    numbered = [runtime.View(np.full((1, 1), n), np.zeros((1, 2))) for n in range(8)]
    with ThreadPoolExecutor(8) as pool:
        assert [row.item() for row in pool.map(lambda v: batcher.scores([v]), numbered)] == [
            *range(8)
        ]
    assert max(sizes) > 1


def test_auto_does_not_start_cuda_for_a_few_photos():
    assert batch.with_device(Options(), 3).device == "cpu"
    assert batch.with_device(Options(), 3000).device == "auto"


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without CUDA")
def test_a_driver_without_working_libraries_falls_back_in_silence(monkeypatch, capfd):
    monkeypatch.setattr(runtime, "_has_driver", lambda: True)
    assert runtime.Runtime("auto").device == "CPU"
    assert capfd.readouterr() == ("", "")


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without CUDA")
def test_asking_for_absent_cuda_names_the_cause_and_the_cure(here):
    outcome = run(photo("a.jpg", 90), "--device", "cuda")
    assert outcome.exit_code == 1
    assert "CUDA" in outcome.stderr
    assert "--device cpu" in outcome.stderr
    assert not (here / "straightened").exists()


@pytest.mark.parametrize(
    ("card", "cure"), [((6, 1), "capability 6.1"), ((8, 6), "could not load libcudnn.so.9;")]
)
def test_a_failed_start_names_the_card_or_the_missing_library(monkeypatch, card, cure):
    monkeypatch.setattr(runtime.onnxruntime, "get_available_providers", lambda: [runtime.CUDA])
    monkeypatch.setattr(runtime, "_has_driver", lambda: True)
    monkeypatch.setattr(runtime, "_capability", lambda: card)
    monkeypatch.setattr(runtime, "open_session", lambda *_: 1 / 0)
    monkeypatch.setattr(
        runtime.onnxruntime, "preload_dlls", lambda: print("Failed to load libcudnn.so.9: absent")
    )
    with pytest.raises(runtime.DeviceError, match=cure):
        runtime.Runtime("cuda")
