"""Train networks by their recipes, and export them: `python -m models.training.train --help`."""

import functools
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor

from models.data.manifest import by_kind
from models.data.pack import unpack
from models.training import checkpoints
from models.training.examples import Examples
from models.training.network import AngleNetwork, fourier_basis
from models.training.recipe import Recipe
from models.training.tasks import TASKS, ScoreAngles
from models.training.validation import VALIDATION, Pictures
from straighten.decide.belief import Floats
from straighten.estimators.scene.views import View
from straighten.estimators.shipped import MODELS

RATE_DECAY_PER_BLOCK = 0.87
HEAD_RATE_FACTOR = 25
WARM_UP = 0.03
# Most of a run sees a random part of each view's patches, and so sees more photos.
SPARSE_SHARE = 0.57
CHECKPOINT_SECONDS = 180


def optimiser_for(network: AngleNetwork, recipe: Recipe) -> torch.optim.AdamW:
    backbone, rate = network.backbone, recipe.rate
    blocks = list(backbone.blocks)[recipe.frozen_blocks :][::-1]
    blocks += [backbone.embed] * (recipe.frozen_blocks == 0)
    parts = [(network.head, rate * HEAD_RATE_FACTOR), (backbone.norm, rate)]
    parts += [(block, rate * RATE_DECAY_PER_BLOCK**depth) for depth, block in enumerate(blocks)]
    network.requires_grad_(False)
    groups = [
        {"params": list(part.requires_grad_().parameters()), "peak": peak} for part, peak in parts
    ]
    return torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.02, fused=True)


class Run:
    """It carries on from its own checkpoint, if there is one."""

    def __init__(self, recipe: Recipe, root: Path, checkpoint: Path, device: str) -> None:
        self._recipe, self._checkpoint, self._device = recipe, checkpoint, device
        self._task = TASKS[recipe.task]
        if isinstance(self._task, ScoreAngles):
            self._task = replace(self._task, distance_weight=recipe.distance_weight)
        saved = checkpoints.read(checkpoint, device) if checkpoint.exists() else {}
        self.progress, self._seen = saved.get("progress", 0.0), saved.get("seen", 0)
        torch.manual_seed(recipe.seed + self._seen)
        start = checkpoint if saved else Path(recipe.start) if recipe.start else None
        self.network = checkpoints.starting_network(start, recipe.backbone).to(device)
        self._optimiser = optimiser_for(self.network, recipe)
        if saved:
            self._optimiser.load_state_dict(saved["optimiser"])
        self._teacher = None
        if recipe.teacher:
            self._teacher = checkpoints.starting_network(checkpoint.with_name(recipe.teacher)).to(
                device
            )
        self._root, self._rng = root, np.random.default_rng([recipe.seed, self._seen])
        # A CPU without bf16 instructions emulates them, nine times slower than floats.
        has_bf16 = device == "cuda" or torch.cpu._is_avx512_bf16_supported()
        self._half_precision = functools.partial(torch.autocast, device, torch.bfloat16, has_bf16)

    @torch.no_grad()
    def scores(self, views: Sequence[View]) -> Floats:
        patches = torch.from_numpy(np.stack([view.patches for view in views])).to(self._device)
        positions = torch.from_numpy(np.stack([view.positions for view in views])).to(self._device)
        with self._half_precision():
            amplitudes = self.network(patches, positions)[0]
        return np.asarray(amplitudes.cpu() @ fourier_basis(self._task.network.angles), np.float64)

    def _step(self, examples: Examples) -> Tensor:
        recipe, task, count = self._recipe, self._task, self._task.network.patches
        pace = float(np.interp(self.progress, [0, WARM_UP, 1], [0.02, 1, 0]))
        for group in self._optimiser.param_groups:
            group["lr"] = group["peak"] * pace
        shown = round(count * SPARSE_SHARE) if self.progress < recipe.sparse else count
        batch = examples.draw(task.draw_angles(recipe.batch, self._rng), count, shown)
        with self._half_precision():
            outputs = self.network(batch.patches, batch.positions)
            with torch.no_grad():
                taught = self._teacher(batch.patches, batch.positions)[0] if self._teacher else None
        loss = task.loss(outputs, batch.truth, batch.patch_truth if recipe.patch_up else None)
        if taught is not None and isinstance(task, ScoreAngles):
            loss = loss + recipe.teacher_weight * task.disagreement(outputs[0], taught)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
        self._optimiser.step()
        self._optimiser.zero_grad()
        self._seen += recipe.batch
        return loss.detach()

    def _save(self) -> None:
        checkpoints.write(
            self._checkpoint,
            network=self.network.state_dict(),
            backbone=self._recipe.backbone,
            optimiser=self._optimiser.state_dict(),
            progress=self.progress,
            seen=self._seen,
        )

    def _report(self, pictures: Pictures | None, losses: list[Tensor]) -> None:
        line = f"{self._checkpoint.stem} {min(self.progress, 1):4.0%}  {self._seen} views"
        line += f"  loss {torch.stack(losses).mean():.3f}" if losses else ""
        if pictures and isinstance(self._task, ScoreAngles):
            line += f"  {pictures.summary(pictures.errors(self._task.network, self.scores))}"
        click.echo(line)
        losses.clear()

    def train(self, until: float) -> None:
        """To the recipe's end, or to the moment `until` on the monotonic clock."""
        recipe, path = self._recipe, self._root / VALIDATION
        examples = Examples(by_kind(self._root, "train"), recipe.shares, self._device, self._rng)
        pictures = (
            Pictures.read(path, 1 if self._device == "cuda" else 3) if path.exists() else None
        )
        losses: list[Tensor] = []
        if not self._seen:
            self._report(pictures, losses)
        saved = validated = time.monotonic()
        while self.progress < 1 and (began := time.monotonic()) < until:
            losses.append(self._step(examples))
            now = time.monotonic()
            self.progress += max((now - began) / (60 * recipe.minutes), recipe.batch / recipe.views)
            if now - saved > CHECKPOINT_SECONDS:
                self._save()
                saved = now
            if now - validated > 60 * recipe.validate_minutes:
                self._report(pictures, losses)
                validated = now
        self._save()
        self._report(pictures, losses)


@click.command()
@click.argument("root", type=click.Path(exists=True, path_type=Path))
@click.argument("recipes", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out", type=Path, default=Path("runs"), show_default=True, help="For checkpoints and exports."
)
@click.option("--for-minutes", default=math.inf, help="Stop early; the same command carries on.")
@click.option(
    "--set", "changes", multiple=True, metavar="KEY=VALUE", help="Change a recipe's line."
)
@click.option("--against", type=Path, default=MODELS, help="The networks to compare with.")
def main(
    root: Path,
    recipes: tuple[Path, ...],
    out: Path,
    for_minutes: float,
    changes: tuple[str, ...],
    against: Path,
) -> None:
    """Run RECIPES in turn on the photos in ROOT, and export and compare what they finish."""
    until = time.monotonic() + 60 * for_minutes
    device = "cuda" if torch.cuda.is_available() else "cpu"
    unpack(root)
    for path in recipes:
        recipe = Recipe.read(path, changes)
        run = Run(recipe, root, out / f"{path.stem}.pt", device)
        if run.progress < 1:
            run.train(until)
        if run.progress < 1:
            click.echo("Paused. Run the same command to carry on.")
            return
        if recipe.task in ("coarse", "fine") and recipe.backbone != "base":
            from models.training.export import export

            start = (
                Path(recipe.start)
                if (recipe.start or "").endswith(".onnx") and recipe.start
                else None
            )
            export(run.network.cpu(), TASKS[recipe.task].network, out, start)
    if (root / VALIDATION).exists():
        from models.evaluation.compare import compare

        click.echo(compare(against, out, root))


if __name__ == "__main__":
    main()
