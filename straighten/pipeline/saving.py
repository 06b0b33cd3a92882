"""Put a result where the options say: in place, in an output folder, or in a sidecar."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from straighten.cores import PixelBudget
from straighten.formats.base import Photo
from straighten.options import Options
from straighten.pipeline.jobs import Job
from straighten.pipeline.plans import Plan, result_of
from straighten.results import Result
from straighten.storage import originals, outputs
from straighten.storage.files import Content, Source

# Sees each result with the picture as it came, on the thread that made it.
Observer = Callable[[Result, Image.Image], None]


@dataclass(frozen=True)
class Batch:
    """What the files of one run share."""

    options: Options
    inputs: Container[Path]
    budget: PixelBudget
    observe: Observer | None = None


def store(
    job: Job, source: Source, result: Result, content: Content | None, batch: Batch, *, dated: bool
) -> Result:
    """Put new `content` where the options say; None stands for a photo that needs nothing."""
    options = batch.options
    # Without a date inside, the file's date is the only one that a photo has.
    mtime_ns = None if dated and content else source.status.st_mtime_ns
    if options.inplace and not result.part:
        if content is None:
            return result
        estimated = options.angle is None and not job.orders
        tilted = any(angle % 90 for angle in result.pages or [result.applied])
        kept = originals.replace(
            source.path,
            source.path,
            source,
            content,
            backup=options.backup,
            mtime_ns=mtime_ns,
            levelled=estimated and bool(tilted or result.region or result.page_regions),
        )
        return replace(result, output=job.path, backup_bytes=kept)
    wanted = job.path if options.inplace else job.output_folder / job.path.name
    if result.part:
        wanted = wanted.with_stem(f"{wanted.stem}-{result.part}")
    written = outputs.write(wanted, source, content or source.content, batch.inputs, mtime_ns)
    return replace(result, output=written)


def save_sidecars(job: Job, source: Source, photo: Photo, plan: Plan, batch: Batch) -> Result:
    from straighten.formats.sidecars import sidecar

    options, decision = batch.options, plan.pages[0]
    result = result_of(job, source, Plan([decision]))
    holder = job.path.parent.resolve() / job.path.name
    paths = sidecar.sidecar_paths(holder, photo)
    old = {path: Source.read(path) for path in paths if path.exists()}
    before = {path: each.path.read_bytes() for path, each in old.items()}
    after = before
    if decision.status == "straightened":
        after = {
            path: sidecar.merged(before.get(path), photo, decision.correction) for path in paths
        }
        if after == before:
            result = replace(result, status="level", applied=0.0)
    if options.dry_run:
        return result

    if options.output:
        # A sidecar is only found beside its photo, so the photo goes along.
        wanted, mtime_ns = job.output_folder / job.path.name, source.status.st_mtime_ns
        written = copy = outputs.write(wanted, source, source.content, batch.inputs, mtime_ns)
        for path, content in after.items():
            name = copy.stem + path.name.removeprefix(job.path.stem)
            written = outputs.write(copy.with_name(name), source, content, batch.inputs, None)
        return replace(result, output=written)
    for path, content in after.items():
        if content != before.get(path):
            kept = originals.replace(holder, path, old.get(path), content, backup=options.backup)
            shown = job.path.with_name(path.name)
            result = replace(result, output=shown, backup_bytes=result.backup_bytes + kept)
    return result
