"""These need the `train` extra."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from models import panoramas
from straighten.decide.belief import softmax
from straighten.estimators.scene.runtime import CPU, open_session, run_session
from straighten.estimators.scene.views import FINE, view_of
from straighten.estimators.shipped import MODELS
from tests.running import crooked, photo

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")


def test_training_resumes_from_the_shipped_weights_and_exports_them(tmp_path):
    from models.training import export, train

    photo(tmp_path / "photos/rocket.jpg")
    checkpoint = tmp_path / "fine.pt"
    arguments = ["fine", tmp_path / "photos", "--start", MODELS / "fine.onnx", "--out", checkpoint]
    budget = ["--minutes", 5, "--views", 4, "--batch", 2, "--rate", 1e-6]
    outcome = CliRunner().invoke(train.main, [str(each) for each in arguments + budget])
    assert outcome.exit_code == 0, outcome.exception
    assert torch.load(checkpoint)["seen"] == 4

    export.export(torch.load(checkpoint)["network"], FINE, tmp_path)
    view = view_of(crooked("rocket", 9), FINE.patches)
    for name in ("fine.onnx", "fine.float.onnx"):
        scores = run_session(open_session(tmp_path / name, CPU), [view])
        assert softmax(scores) @ FINE.angles == pytest.approx([9], abs=1.5)


def test_two_processes_train_one_trunk_from_both_shipped_networks(tmp_path):
    photo(tmp_path / "photos/rocket.jpg")
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*torchrun, "--nproc-per-node", "2", "-m", "--", "models.training.train", "both"]
    starts = ["--start", MODELS / "coarse.onnx", "--start", MODELS / "fine.onnx"]
    budget = ["--minutes", "5", "--views", "8", "--batch", "2", "--out", tmp_path / "both.pt"]
    subprocess.run(
        [sys.executable, *command, tmp_path / "photos", *starts, *budget],
        cwd=Path(__file__).parents[2],
        check=True,
    )
    saved = torch.load(tmp_path / "both.pt")
    assert (saved["seen"], saved["optimiser"]["state"][0]["step"]) == (8, 2)


@pytest.mark.parametrize("name", ["coarse", "fine"])
def test_no_pair_of_shipped_weights_overflows_16_bits(name):
    tensors = onnx.load(MODELS / f"{name}.onnx").graph.initializer
    codes = [onnx.numpy_helper.to_array(t).astype(int) for t in tensors if t.name.endswith("codes")]
    assert len(codes) == 49
    assert max(abs(each[::2] + each[1::2]).max() for each in codes) * 255 < 2**15


def test_a_rendered_view_is_level_after_its_correction():
    sky_over_ground = np.repeat([255, 0], 128).astype(np.uint8)[:, None, None].repeat(512, 1)
    view = panoramas.render(
        sky_over_ground, (300, 300), yaw=40, pitch=10, correction=12, field_of_view=60
    )
    sky_heights = (np.asarray(view.rotate(12).crop((60, 60, 240, 240))) > 127).sum(axis=0)
    assert np.ptp(sky_heights) <= 2
    assert 100 < sky_heights[0] < 170
