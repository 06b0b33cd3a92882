"""Train a network for a given time: `python -m models.training.train --help`."""

import json
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from models.photos import panoramas_in, photos_in, split_of
from models.training.backbone import DEPTH
from models.training.examples import Examples
from models.training.network import AngleNetwork
from models.training.tasks import TASKS, Task
from straighten.estimators.scene.views import view_of
from straighten.geometry import wrap

FROZEN_BLOCKS = 3
RATE_DECAY_PER_BLOCK = 0.87
HEAD_RATE_FACTOR = 25
WARM_UP = 0.03
# Most of a run sees a random part of each view's patches, and so sees more photos.
SPARSE_SHARE, SPARSE_PATCHES = 0.57, 112
CHECKPOINT_SECONDS = 180


def starting_network(start: Path | None) -> AngleNetwork:
    network = AngleNetwork()
    if start is None:
        network.backbone.load_pretrained()
    elif start.suffix == ".onnx":
        from models.training.export import shipped_state

        network.load_state_dict(shipped_state(start))
    else:
        network.load_state_dict(torch.load(start, map_location="cpu")["network"])
    return network


def averaged_network(starts: Sequence[Path]) -> AngleNetwork:
    """Networks that branched from one trunk can be joined again by averaging their weights."""
    network, *others = [starting_network(start) for start in starts] or [starting_network(None)]
    states = [each.state_dict() for each in (network, *others)]
    network.load_state_dict({key: sum(s[key] for s in states) / len(states) for key in states[0]})
    return network


def optimiser_for(network: AngleNetwork, rate: float) -> torch.optim.AdamW:
    backbone = network.backbone
    parts = [(network.head, rate * HEAD_RATE_FACTOR), (backbone.norm, rate)] + [
        (backbone.blocks[i], rate * RATE_DECAY_PER_BLOCK ** (DEPTH - 1 - i))
        for i in range(FROZEN_BLOCKS, DEPTH)
    ]
    network.requires_grad_(False)
    groups = [
        {"params": list(part.requires_grad_().parameters()), "peak": peak} for part, peak in parts
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)


def batch_of(
    examples: Examples, task: Task, size: int, sparse: bool, device: str
) -> tuple[Tensor, Tensor, Tensor]:
    count = task.network.patches
    angles = task.draw_angles(size, examples.rng)
    views = [view_of(examples.draw(angle, count), count) for angle in angles]
    shown = min(round(count * SPARSE_SHARE), SPARSE_PATCHES) if sparse else count
    kept = [examples.rng.permutation(count)[:shown] for _ in views]
    patches = np.stack([view.patches[some] for view, some in zip(views, kept, strict=True)])
    positions = np.stack([view.positions[some] for view, some in zip(views, kept, strict=True)])
    arrays = (patches, positions, angles.astype(np.float32))
    first, second, third = (torch.from_numpy(array).to(device) for array in arrays)
    return first, second, third


@click.command()
@click.argument("task_name", metavar="TASK", type=click.Choice(list(TASKS)))
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--minutes", type=float, required=True, help="The time budget.")
@click.option("--views", default=math.inf, help="End sooner, after this many views.")
@click.option("--out", type=Path, required=True, help="Checkpoint; a run resumes from its own.")
@click.option(
    "--start",
    type=Path,
    multiple=True,
    help="A checkpoint or a shipped .onnx; several are averaged. Default: DINOv2.",
)
@click.option("--panoramas", type=Path, help="A folder of level equirectangular panoramas.")
@click.option("--own-tilts", type=Path, help="What models.training.level wrote.")
@click.option("--rate", default=4e-5, show_default=True, help="Peak rate of the last block.")
@click.option("--end-rate", default=0.0, show_default=True, help="The rate falls to this.")
@click.option("--sparse", default=0.85, show_default=True, help="The share that drops patches.")
@click.option("--batch", default=24, show_default=True, help="Views a step, in each process.")
@click.option("--seed", default=0, show_default=True)
def main(
    task_name: str,
    folders: tuple[Path, ...],
    minutes: float,
    views: float,
    out: Path,
    start: tuple[Path, ...],
    panoramas: Path | None,
    own_tilts: Path | None,
    rate: float,
    end_rate: float,
    sparse: float,
    batch: int,
    seed: int,
) -> None:
    """Train on FOLDERS of upright photos. Name a folder twice to count it double.

    Under torchrun, the processes train one network together.
    """
    rank, processes = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    task = TASKS[task_name]
    device = "cuda" if torch.cuda.is_available() else "cpu"
    # A CPU without bf16 instructions emulates them, nine times slower than it multiplies floats.
    cpu = torch.cpu.get_capabilities()
    half_precision = device == "cuda" or bool(cpu.get("avx512_bf16") or cpu.get("bf16"))
    torch.manual_seed(seed)
    cv2.setNumThreads(1)
    network = averaged_network([out] if out.exists() else start).to(device)
    optimiser = optimiser_for(network, rate)
    shared: torch.nn.Module = network
    if processes > 1:
        distributed.init_process_group("gloo")
        shared = DistributedDataParallel(network, gradient_as_bucket_view=True)
    progress, seen = 0.0, 0
    if out.exists():
        saved = torch.load(out, map_location=device)
        optimiser.load_state_dict(saved["optimiser"])
        progress, seen = saved["progress"], saved["seen"]
    out.parent.mkdir(parents=True, exist_ok=True)
    examples = Examples(
        [photo for photo in photos_in(folders) if split_of(photo) == "train"],
        panoramas_in(panoramas, "train") if panoramas else [],
        json.loads(own_tilts.read_text()) if own_tilts else {},
        out.parent / "small-photos",
        np.random.default_rng([seed, seen, rank]),
    )

    errors: list[float] = []
    losses: list[float] = []
    ticked = reported = time.monotonic()
    while progress < 1:
        pace = np.interp(progress, [0, WARM_UP, 1], [0, 1, end_rate / rate])
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * float(pace)
        patches, positions, truth = batch_of(examples, task, batch, progress < sparse, device)
        with torch.autocast(device, torch.bfloat16, enabled=half_precision):
            outputs = shared(patches, positions)
        loss = task.loss(outputs, truth)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimiser.step()
        optimiser.zero_grad()

        losses.append(loss.item())
        errors.extend(abs(wrap(task.decode(outputs[0].detach()) - truth.cpu().numpy())))
        now = time.monotonic()
        advance = max((now - ticked) / (60 * minutes), processes * batch / views)
        step = torch.tensor(advance, dtype=torch.float64)
        if processes > 1:
            distributed.broadcast(step, 0)
        progress, seen, ticked = progress + step.item(), seen + processes * batch, now
        if rank == 0 and (now - reported > CHECKPOINT_SECONDS or progress >= 1):
            state = {"network": network.state_dict(), "optimiser": optimiser.state_dict()}
            torch.save({**state, "progress": progress, "seen": seen}, out.with_suffix(".part"))
            out.with_suffix(".part").replace(out)
            speed = processes * len(errors) / (now - reported)
            click.echo(
                f"{min(progress, 1):4.0%}  {seen} views, {speed:.1f}/s  "
                f"loss {np.mean(losses):.3f}  median error {np.median(errors):.2f}°  "
                f"within 45° {np.mean(np.less(errors, 45)):.1%}"
            )
            errors, losses, reported = [], [], now


if __name__ == "__main__":
    main()
