"""The shipped networks on CUDA against the CPU: `python -m models.evaluation.cuda --help`."""

import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
import numpy as np
from PIL import Image

from models import cases
from models.photos import photos_in
from straighten.cores import Cores, usable_cores
from straighten.decide import shots
from straighten.decide.evidence import Capture
from straighten.decide.habits import Habits
from straighten.decide.policy import Decision
from straighten.errors import DeviceError
from straighten.estimators.looking import look
from straighten.estimators.scene.runtime import runtime_for
from straighten.geometry import wrap
from straighten.options import Device, Options

TOLERANCE = 0.05  # In degrees.


def decisions(previews: Sequence[Image.Image], device: Device) -> list[Decision]:
    options, cores = Options(device=device), Cores(usable_cores())

    def decided(preview: Image.Image) -> Decision:
        with cores.one():
            return shots.decide(
                [look(preview, lambda _: preview, Capture(), options)], options, Habits()
            )[0]

    decided(previews[0])
    start = time.perf_counter()
    with ThreadPoolExecutor(usable_cores()) as pool:
        found = list(pool.map(decided, previews))
    rate = len(found) / (time.perf_counter() - start)
    click.echo(f"{runtime_for(device).device}: {rate:.1f} photos a second")
    return found


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.option("--count", default=300, show_default=True, help="Photos, each turned at random.")
def main(folder: Path, count: int) -> None:
    """Exits 1 unless both give the same statuses, and apply angles within 0.05° of each other."""
    try:
        runtime_for("cuda")
    except DeviceError as failure:
        raise click.ClickException(str(failure)) from None
    turned = cases.turned(
        photos_in([folder])[:count], lambda rng, _: 90 * rng.integers(4) + rng.normal(0, 4), 1
    )
    previews = cases.measure(list(turned), lambda preview: preview)
    pairs = list(zip(decisions(previews, "cuda"), decisions(previews, "cpu"), strict=True))
    differing = sum(one.status != other.status for one, other in pairs)
    gaps = np.abs([wrap(one.correction.angle - other.correction.angle) for one, other in pairs])
    click.echo(
        f"Of {len(pairs)} photos, {differing} differ in status "
        f"and {(gaps > TOLERANCE).sum()} by over {TOLERANCE}°. "
        f"Nine in ten are within {np.quantile(gaps, 0.9):.3f}°."
    )
    sys.exit(bool(differing or gaps.max() > TOLERANCE or runtime_for("cuda").device != "CUDA"))


if __name__ == "__main__":
    main()
