"""One file's plan, fitted to what that file can take, and carried out."""

from dataclasses import replace

from straighten.errors import CannotTilt, Skip
from straighten.formats.base import Media, Photo
from straighten.formats.video.embedded import with_clip_following
from straighten.options import Options
from straighten.pipeline.plans import Plan, left_alone
from straighten.pipeline.shots import Item
from straighten.reasons import Reason, Why


def fitted(plan: Plan, item: Item, media: Media, options: Options) -> Plan:
    """Raises `CannotTilt` or `Skip` for what would hold back the whole shot."""
    if plan.resamples and not (plan.part and media.cuts_pages):
        media.check_tilt()
    if item.capture.sensor and plan.resamples:
        noting = [
            replace(p, correction=replace(p.correction, outdates_sensor=True)) for p in plan.pages
        ]
        plan = replace(plan, pages=noting)
    remark = None if plan.part else media.remark(plan.corrections)
    if options.bake and media.orientation != 1 and not remark and plan.leading.status != "skipped":
        plan = replace(plan, pages=[replace(page, status="straightened") for page in plan.pages])
    return plan.with_remark(remark)


def for_live_clip(plan: Plan, item: Item, still: Item, media: Media, options: Options) -> Plan:
    """A clip follows as far as it can, and never holds its still back."""
    assert item.header and still.header
    decision = replace(plan.leading, why=None)
    if plan.part or decision.correction.region or options.sidecar:
        return Plan([left_alone(Why(Reason.CLIP_LEFT, "a clip cannot follow this"), options)])
    (width, height), (across, down) = still.header.shown_size, item.header.shown_size
    # Only the still has lost its orientation, or the clip was turned with another copy of it.
    if decision.correction.turn % 180 and (width - height) * (across - down) < 0:
        decision = replace(decision, correction=replace(decision.correction, turn=0))
        decision = decision if plan.resamples else replace(decision, status="level")
    try:
        if plan.resamples and item.levelled and not still.job.orders and options.angle is None:
            raise CannotTilt("it has been levelled already")
        return fitted(Plan([decision]), item, media, options)
    except CannotTilt as obstacle:
        return fitted(Plan([decision]).without_tilt(obstacle), item, media, options)
    except Skip as skip:
        return Plan([left_alone(skip.why, options)])


def corrected_bytes(photo: Photo, plan: Plan) -> tuple[bytes, Plan]:
    data, left = with_clip_following(photo.corrected(plan.corrections), plan.corrections[0])
    return data, plan.with_remark(left)
