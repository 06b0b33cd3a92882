"""Networks on the disk, in floats."""

from pathlib import Path
from typing import Any

import torch

from models.training.backbone import SHAPES
from models.training.network import AngleNetwork


def read(path: Path, device: str = "cpu") -> dict[str, Any]:
    saved: dict[str, Any] = torch.load(path, map_location=device)
    return saved


def write(path: Path, **contents: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(contents, path.with_suffix(".part"))
    path.with_suffix(".part").replace(path)


def starting_network(start: Path | None, backbone: str = "small") -> AngleNetwork:
    """From a checkpoint, a shipped .onnx, or DINOv2."""
    if start is None:
        network = AngleNetwork(SHAPES[backbone])
        network.backbone.load_pretrained()
        return network
    if start.suffix == ".onnx":
        from models.training.export import shipped_state

        state = shipped_state(start)
    else:
        state, backbone = (saved := read(start))["network"], saved["backbone"]
    network = AngleNetwork(SHAPES[backbone])
    network.load_state_dict(state)
    return network
