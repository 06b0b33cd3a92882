"""The networks' and the lines' evidence for many pictures, kept for as long as the weights stay."""

import functools
import hashlib
import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from models import cases
from models.cases import Case
from straighten.estimators.scene import networks
from straighten.estimators.scene.tilts import TiltEvidence
from straighten.estimators.scene.turns import TurnEvidence
from straighten.estimators.shipped import MODELS
from straighten.options import Options

CACHE = Path("runs/cache")
ALL_EVIDENCE = ("*.onnx", "calibration.json", "subjects.*", "estimators/scene/*.py")
_PACKAGE = Path(networks.__file__).parents[2]


@functools.cache
def _fingerprint(patterns: tuple[str, ...]) -> str:
    files = sorted(
        path for pattern in patterns for root in (MODELS, _PACKAGE) for path in root.glob(pattern)
    )
    return hashlib.sha256(
        b"".join(hashlib.sha256(path.read_bytes()).digest() for path in files)
    ).hexdigest()


def cached[Value](
    name: str, listed: Sequence[Case], look: Callable[[Image.Image], Value], *depends_on: str
) -> list[Value]:
    """Keyed by the cases, and by the models' and the package's files that match `depends_on`."""
    key = repr((_fingerprint(depends_on), [(case.name, case.truth) for case in listed]))
    file = CACHE / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}.pickle"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        file.with_suffix(".part").write_bytes(pickle.dumps(cases.measure(listed, look)))
        file.with_suffix(".part").replace(file)
    values: list[Value] = pickle.loads(file.read_bytes())
    return values


@dataclass(frozen=True)
class Look:
    """Before any calibration."""

    turns: TurnEvidence
    turn: int
    tilts: TiltEvidence


def _look(image: Image.Image) -> Look:
    options = Options(only="tilt")
    turns, turn = networks.first_look(image, options)
    return Look(turns, turn, networks.second_look(image, turns, turn, options))


def looks(name: str, listed: Sequence[Case]) -> list[Look]:
    return cached(
        name, listed, _look, "*.onnx", "estimators/scene/[lv]i*.py", "estimators/scene/skyline.py"
    )
