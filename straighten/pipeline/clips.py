"""A video that the user named, from its file to its stored result."""

from dataclasses import replace

from straighten.errors import Skip
from straighten.estimators.methods import PREVIEW_PIXELS
from straighten.formats.video.clip import Clip
from straighten.pipeline.jobs import Job
from straighten.pipeline.plans import Plan, check_unchanged, result_of
from straighten.pipeline.saving import Batch, store
from straighten.results import Result
from straighten.storage import files, originals
from straighten.storage.files import Source


def straighten_clip(job: Job, source: Source, batch: Batch) -> Result:
    options = replace(batch.options, split=False)
    if options.sidecar:
        raise Skip("a sidecar cannot level a video")
    check_unchanged(job, source)
    if not job.orders and options.angle is None and originals.was_levelled(source):
        options = (
            replace(options, only="turn") if options.only != "tilt" else replace(options, angle=0)
        )
    clip = Clip(source.path)
    decision = clip.judge(options)
    # One angle cannot describe a rocking clip, so only an edited angle replaces the judgement.
    for order in job.orders:
        if not order.applied or order.applied != round(decision.correction.angle, 6):
            decision = clip.judge(replace(options, angle=order.applied))
    result = result_of(job, source, Plan([decision]))
    if batch.observe:
        batch.observe(result, clip.preview(PREVIEW_PIXELS))
    if options.dry_run:
        return result
    if result.status != "straightened":
        return store(job, source, result, None, batch, dated=False)
    # On the disk that is to hold it: the system's temporary folder may be memory.
    folder = source.path.parent if options.inplace else job.output_folder
    files.make_folders(folder)
    with files.scratch_folder(folder) as scratch:
        made = scratch / f"clip{job.path.suffix}"
        clip.write(decision, made)
        return store(job, source, result, made, batch, dated=False)
