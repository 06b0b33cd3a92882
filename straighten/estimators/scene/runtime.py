"""Run the networks in ONNX Runtime: on CUDA when it really works, on the CPU otherwise."""

import contextlib
import ctypes
import functools
import io
import os
import re
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import numpy as np

from straighten.cores import side_by_side
from straighten.decide.belief import Floats
from straighten.errors import DeviceError
from straighten.estimators.scene.views import COARSE, FINE, PATCH, Network, View
from straighten.estimators.shipped import MODELS
from straighten.options import Device

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

onnxruntime.disable_telemetry_events()
onnxruntime.set_default_logger_severity(4)

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# The numbers of CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
_MAJOR, _MINOR = 75, 76


def open_session(path: Path, provider: str) -> Any:
    options = onnxruntime.SessionOptions()
    # Files and views run side by side, so threads within a view would only fight them.
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if provider == CPU:
        # The further fusions double the time to load, and gain nothing on these graphs.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    return onnxruntime.InferenceSession(path, options, [provider], enable_fallback=0)


def run_session(session: Any, views: Sequence[View], output: str = "scores") -> Floats:
    inputs = {
        "patches": np.stack([view.patches for view in views]),
        "positions": np.stack([view.positions for view in views]),
    }
    return np.asarray(session.run([output], inputs)[0], dtype=np.float64)


_sessions: dict[str, Any] = {}
_loading = {network.name: threading.Lock() for network in (COARSE, FINE)}


def cpu_session(network: Network) -> Any:
    with _loading[network.name]:
        if network.name not in _sessions:
            _sessions[network.name] = open_session(MODELS / f"{network.name}.onnx", CPU)
        return _sessions[network.name]


class Batcher:
    """Joins the views that other files asked for while the session was busy into one run."""

    def __init__(self, session: Any) -> None:
        self._session = session
        self._busy = threading.Lock()
        self._waiting: list[tuple[View, Future[Floats]]] = []

    def scores(self, views: Sequence[View]) -> Floats:
        mine = [(view, Future[Floats]()) for view in views]
        self._waiting.extend(mine)
        with self._busy:
            if batch := [self._waiting.pop() for _ in range(len(self._waiting))]:
                try:
                    rows = run_session(self._session, [view for view, _ in batch])
                    for (_, future), row in zip(batch, rows, strict=True):
                        future.set_result(row)
                except Exception as failure:
                    for _, future in batch:
                        future.set_exception(failure)
        return np.stack([future.result() for _, future in mine])


def _has_driver() -> bool:
    try:
        ctypes.CDLL(_DRIVER)
    except OSError:
        return False
    return True


def _capability() -> tuple[int, int] | None:
    """Of the first card, as its driver tells it."""
    with contextlib.suppress(OSError):
        driver, major, minor = ctypes.CDLL(_DRIVER), ctypes.c_int(), ctypes.c_int()
        failed = driver.cuInit(0) or any(
            driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, 0)
            for value, attribute in ((major, _MAJOR), (minor, _MINOR))
        )
        return None if failed else (major.value, minor.value)
    return None


def _cure(printed: str) -> str:
    card = _capability()
    if card and not ((7, 5) <= card <= (9, 0) or card[0] == 12):
        return (
            f"this card has compute capability {card[0]}.{card[1]}, and ONNX Runtime has kernels "
            "only for 7.5 to 9.0 and for 12; use --device cpu"
        )
    missing = ", ".join(dict.fromkeys(re.findall(r"[\w.-]+\.(?:so[.\d]*\d|dll)", printed)))
    return (
        f"{f'it could not load {missing}; ' if missing else ''}"
        "install the `cuda` extra, or use --device cpu"
    )


def _start_cuda() -> dict[str, Batcher]:
    if CUDA not in onnxruntime.get_available_providers():
        raise DeviceError(
            "this ONNX Runtime was built without CUDA, which needs Linux or Windows on x86-64; "
            "use --device cpu"
        )
    if not _has_driver():
        raise DeviceError(
            "CUDA needs an NVIDIA driver and none was found; "
            "install version 580 or newer, or use --device cpu"
        )
    batchers, printed = {}, io.StringIO()
    try:
        # ONNX Runtime prints what it could not load on stdout, where the JSON records go.
        with contextlib.redirect_stdout(printed):
            onnxruntime.preload_dlls()
            for network in (COARSE, FINE):
                session = open_session(MODELS / f"{network.name}.float.onnx", CUDA)
                patches = np.zeros((network.patches, PATCH * PATCH * 3), np.uint8)
                run_session(session, [View(patches, np.zeros((network.patches, 2), np.float32))])
                if CUDA not in session.get_providers():
                    raise RuntimeError("ONNX Runtime fell back to the CPU")
                batchers[network.name] = Batcher(session)
    except Exception as failure:
        cure = _cure(printed.getvalue())
        raise DeviceError(f"CUDA did not start ({failure}); {cure}") from failure
    return batchers


class Runtime:
    """The networks on one device. Safe to share between threads."""

    def __init__(self, device: Device) -> None:
        self._cuda: dict[str, Batcher] = {}
        if device != "cpu":
            try:
                self._cuda = _start_cuda()
            except DeviceError:
                if device == "cuda":
                    raise
        self.device = "CUDA" if self._cuda else "CPU"

    def scores(self, network: Network, views: Sequence[View]) -> Floats:
        """For each view, the log likelihood of each of the network's angles, up to a constant."""
        if batcher := self._cuda.get(network.name):
            try:
                return batcher.scores(views)
            except Exception:
                self._cuda, self.device = {}, "CUDA, then CPU after a GPU failure"
        session = cpu_session(network)
        # One view a run: 8-bit ranges are set for the whole run, so a batch would sway its members.
        return np.concatenate(side_by_side(lambda view: run_session(session, [view]), views))


runtime_for = functools.cache(Runtime)
