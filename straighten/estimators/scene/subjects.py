"""Where the heads, people and animals are, read off the fine network's features of each patch."""

import functools

import numpy as np
from PIL import Image

from straighten.decide.belief import Floats
from straighten.decide.evidence import Subjects
from straighten.estimators.scene.runtime import cpu_session, run_session
from straighten.estimators.scene.views import FINE, view_of
from straighten.estimators.shipped import MODELS

SHIPPED = MODELS / "subjects.npz"


@functools.cache
def _probes() -> dict[str, Floats]:
    with np.load(SHIPPED) as arrays:
        return dict(arrays)


def features_of(image: Image.Image) -> tuple[Floats, Floats]:
    """Each patch's place, and its features with a constant 1 after them."""
    view = view_of(image, FINE.patches)
    features = run_session(cpu_session(FINE), [view], "features")[0]
    return view.positions.astype(float), np.pad(features, ((0, 0), (0, 1)), constant_values=1)


def find_subjects(upright: Image.Image) -> Subjects:
    points, features = features_of(upright)
    heads, bodies = (1 / (1 + np.exp(-features @ _probes()[name])) for name in ("heads", "bodies"))
    return Subjects(points, heads, bodies)
