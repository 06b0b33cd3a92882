"""One file's way through the five steps: read, estimate, decide, correct, write."""

from dataclasses import replace
from pathlib import Path

from straighten.errors import CannotTilt, Skip
from straighten.estimators.methods import PREVIEW_PIXELS
from straighten.formats import open_photo
from straighten.formats.base import Photo
from straighten.formats.metadata.changes import is_dated
from straighten.formats.video import is_video
from straighten.pipeline.jobs import Job
from straighten.pipeline.plans import Plan, plans_for, result_of, without_tilt
from straighten.pipeline.saving import Batch, save_sidecars, store
from straighten.results import Result
from straighten.storage import outputs
from straighten.storage.files import Source


def _correct_pixels(job: Job, source: Source, photo: Photo, plan: Plan, batch: Batch) -> Result:
    if any(page.correction.resamples for page in plan.pages):
        photo.check_tilt()
    result = result_of(job, source, plan)
    if batch.options.bake and photo.orientation != 1:
        result = replace(result, status="straightened")
    if batch.options.dry_run:
        return result
    changes = result.status == "straightened"
    content = photo.corrected([page.correction for page in plan.pages]) if changes else None
    return store(job, source, result, content, batch, dated=is_dated(photo.exif, photo.xmp))


def _straighten(job: Job, source: Source, photo: Photo, batch: Batch) -> list[Result]:
    correct = save_sidecars if photo.is_raw or batch.options.sidecar else _correct_pixels
    results = []
    with batch.budget.hold(photo.size[0] * photo.size[1]):
        # Decoding also proves that the file is whole, before anything is written.
        preview = photo.preview(PREVIEW_PIXELS)
        for plan in plans_for(job, source, photo, preview, batch.options):
            try:
                result = correct(job, source, photo, plan, batch)
            except CannotTilt as obstacle:
                result = correct(job, source, photo, without_tilt(plan, obstacle), batch)
            if batch.observe:
                batch.observe(result, preview)
            results.append(result)
    return results


def straighten_photo(job: Job, batch: Batch) -> list[Result]:
    """One result, or one for each print of a split page."""
    options = batch.options
    if (options.split or not job.named) and outputs.is_part_of_neighbour(job.path):
        return []
    source = Source.read(job.path, stays_on_disk=is_video)
    try:
        if isinstance(source.content, Path):
            if not job.named:
                return []
            from straighten.pipeline.clips import straighten_clip

            return [straighten_clip(job, source, batch)]
        return _straighten(job, source, open_photo(source.content), batch)
    except Skip as skip:
        result = Result(job.path, "skipped", reason=str(skip), sha256=source.sha256)
    if options.dry_run or (options.sidecar and not options.output):
        return [result]
    return [store(job, source, result, None, batch, dated=False)]
