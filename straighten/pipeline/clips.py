"""A video that the user named, from its file to its stored result."""

from dataclasses import replace

from straighten.decide import policy
from straighten.decide.motion.levelling import level
from straighten.decide.policy import Decision
from straighten.errors import CannotTilt, Skip
from straighten.estimators.looking import check_large_enough
from straighten.estimators.methods import PREVIEW_PIXELS
from straighten.estimators.motion.survey import survey
from straighten.formats.video.clip import Clip
from straighten.options import Options
from straighten.pipeline.jobs import Job
from straighten.pipeline.plans import Plan, check_unchanged, result_of
from straighten.pipeline.saving import Batch, store
from straighten.results import Result
from straighten.storage import files, originals
from straighten.storage.files import Source


def judge(clip: Clip, options: Options) -> Decision:
    if options.angle is None:
        check_large_enough(clip.size)
        decision = level(survey(clip.footage(), options), options)
    else:
        decision = policy.obey(options.angle, options)
    try:
        if decision.correction.resamples:
            clip.check_tilt()
    except CannotTilt as obstacle:
        decision = decision.without_tilt(obstacle.why)
    remark = clip.remark([decision.correction])
    if options.bake and clip.orientation != 1 and not remark:
        decision = replace(decision, status="straightened")
    return decision.with_remark(remark)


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
    decision = judge(clip, options)
    # One angle cannot describe a rocking clip, so only an edited angle replaces the judgement.
    for order in job.orders:
        if not order.applied or order.applied != round(decision.correction.angle, 6):
            decision = judge(clip, replace(options, angle=order.applied))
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
        clip.write([decision.correction], made)
        return store(job, source, result, made, batch, dated=False)
