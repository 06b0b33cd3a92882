"""Run training checkpoints as they are: one view of each picture, in bfloat16."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from models.training.checkpoints import starting_network
from models.training.tasks import TASKS
from straighten.decide.belief import Floats
from straighten.estimators.scene.views import view_of

BATCH = 8


def _corrections(checkpoint: Path, images: Sequence[Image.Image]) -> Floats:
    task, network = TASKS[checkpoint.stem], starting_network(checkpoint).eval()
    found = []
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        for start in range(0, len(images), BATCH):
            views = [view_of(each, task.network.patches) for each in images[start : start + BATCH]]
            patches = torch.from_numpy(np.stack([view.patches for view in views]))
            positions = torch.from_numpy(np.stack([view.positions for view in views]))
            found.append(network(patches, positions)[0])
    return task.decode(torch.cat(found))


def chained(checkpoints: Sequence[Path], images: Sequence[Image.Image]) -> Floats:
    """Each file is named for its task. All but the last give only their nearest quarter turn."""
    first, *rest = checkpoints
    found = _corrections(first, images)
    if not rest:
        return found
    turns = 90 * np.round(found / 90)
    upright = [image.rotate(turn, expand=True) for image, turn in zip(images, turns, strict=True)]
    return turns + chained(rest, upright)
