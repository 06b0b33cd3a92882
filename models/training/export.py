"""Write a checkpoint as the shipped ONNX files: `python -m models.training.export --help`.

NAME.onnx multiplies in 8 bits, which only the CPU can. NAME.float.onnx is the same graph in
floats, for CUDA. It holds no weights of its own, but points at the bytes inside NAME.onnx.
"""

import io
import warnings
from pathlib import Path

import click
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from models.training.network import AngleNetwork, fourier_basis
from models.training.tasks import TASKS
from straighten.estimators.scene.views import PATCH, Network

OPSET = 20
CODES, STEPS = ".codes", ".steps"


class _Product(nn.Module):
    """A linear layer stored as ONNX multiplies it, so that its weight keeps its name."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.matrix, self.bias = nn.Parameter(layer.weight.T.contiguous()), layer.bias

    def forward(self, values: Tensor) -> Tensor:
        return values @ self.matrix + self.bias


class _Scorer(AngleNetwork):
    def __init__(self, state: dict[str, Tensor], spec: Network) -> None:
        super().__init__()
        self.load_state_dict(state)
        self.basis = fourier_basis(spec.angles)
        for module in list(self.backbone.modules()):
            for name, child in module.named_children():
                if isinstance(child, nn.Linear):
                    setattr(module, name, _Product(child))

    def forward(self, patches: Tensor, positions: Tensor) -> Tensor:  # type: ignore[override]
        scores: Tensor = self.head(self.backbone(patches, positions))[0] @ self.basis
        return scores


def _traced(state: dict[str, Tensor], spec: Network) -> onnx.ModelProto:
    example = (
        torch.zeros(1, spec.patches, PATCH * PATCH * 3, dtype=torch.uint8),
        torch.zeros(1, spec.patches, 2),
    )
    names = ["patches", "positions", "scores"]
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Scorer(state, spec).eval(),
            example,
            buffer,  # type: ignore[arg-type]
            input_names=names[:2],
            output_names=names[2:],
            dynamic_axes={name: {0: "views"} for name in names},
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())


def _with_8_bit_weights(traced: onnx.ModelProto, *, in_floats: bool) -> onnx.ModelProto:
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in traced.graph.initializer}
    nodes = []
    for node in traced.graph.node:
        name = node.input[-1] if node.op_type == "MatMul" else ""
        if not name.endswith(".matrix"):
            nodes.append(node)
            continue
        matrix = tensors.pop(name)
        # x86 processors without VNNI add neighbouring products in 16 bits, so pairs must fit too.
        pairs = matrix[::2] + matrix[1::2]
        tensors[name + STEPS] = abs(np.vstack([matrix, pairs])).max(axis=0) / 127
        tensors[name + CODES] = (matrix / tensors[name + STEPS]).round().astype(np.int8)
        if in_floats:
            nodes += [
                helper.make_node(
                    "Cast", [name + CODES], [f"{name}.cast"], to=onnx.TensorProto.FLOAT
                ),
                helper.make_node("Mul", [f"{name}.cast", name + STEPS], [name]),
                node,
            ]
        else:
            inputs = [node.input[0], name + CODES, name + STEPS]
            nodes.append(
                helper.make_node(
                    "DynamicQuantizeMatMul", inputs, node.output, domain="com.microsoft"
                )
            )
    weights = [numpy_helper.from_array(array, name) for name, array in tensors.items()]
    graph = helper.make_graph(nodes, "straighten", traced.graph.input, traced.graph.output, weights)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=traced.ir_version)


def export(state: dict[str, Tensor], spec: Network, folder: Path) -> None:
    traced = _traced(state, spec)
    stored = _with_8_bit_weights(traced, in_floats=False).SerializeToString()
    floats = _with_8_bit_weights(traced, in_floats=True)
    for tensor in floats.graph.initializer:
        offset = stored.index(tensor.raw_data)
        onnx.external_data_helper.set_external_data(
            tensor, f"{spec.name}.onnx", offset, len(tensor.raw_data)
        )
        tensor.ClearField("raw_data")
    (folder / f"{spec.name}.onnx").write_bytes(stored)
    (folder / f"{spec.name}.float.onnx").write_bytes(floats.SerializeToString())


def shipped_state(path: Path) -> dict[str, Tensor]:
    """The weights in a shipped file, to train on from. The training aid starts afresh."""
    tensors = {
        tensor.name: torch.tensor(numpy_helper.to_array(tensor))
        for tensor in onnx.load(path).graph.initializer
    }
    state = AngleNetwork().state_dict()
    for name in state:
        matrix = name.replace(".weight", ".matrix")
        if matrix + CODES in tensors:
            state[name] = (tensors[matrix + CODES] * tensors[matrix + STEPS]).T
        elif not name.startswith("head.patch_waves"):
            state[name] = tensors[name]
    return state


@click.command()
@click.argument("task", type=click.Choice(["coarse", "fine"]))
@click.argument("checkpoint", type=click.Path(exists=True, path_type=Path))
@click.option("--to", "folder", type=Path, default=Path("models"), show_default=True)
def main(task: str, checkpoint: Path, folder: Path) -> None:
    export(torch.load(checkpoint, map_location="cpu")["network"], TASKS[task].network, folder)


if __name__ == "__main__":
    main()
