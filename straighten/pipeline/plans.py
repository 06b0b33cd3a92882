"""What to make of one file: judged, dictated by the user, or taken from its RAW twin."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from straighten.decide import policy
from straighten.decide.policy import Decision
from straighten.errors import CannotTilt, PhotoError, Skip
from straighten.estimators.methods import PREVIEW_PIXELS
from straighten.formats import open_photo
from straighten.formats.base import Photo
from straighten.geometry import wrap
from straighten.options import Options
from straighten.pipeline.jobs import Job
from straighten.results import Result
from straighten.storage import originals
from straighten.storage.files import Source


@dataclass(frozen=True)
class Plan:
    """One file to make: the whole photo, or one print of a split page."""

    pages: Sequence[Decision]
    part: int | None = None

    @property
    def leading(self) -> Decision:
        """The page that speaks for the file."""
        return next((page for page in self.pages if page.status == "straightened"), self.pages[0])


def judge(
    preview: Image.Image, shrunk_to: Callable[[int], Image.Image], options: Options
) -> list[Decision]:
    from straighten.decide import shots
    from straighten.decide.evidence import Capture
    from straighten.decide.habits import Habits
    from straighten.estimators.looking import look

    return shots.decide([look(preview, shrunk_to, Capture(), options)], options, Habits())


def _judged(photo: Photo, first: Image.Image, options: Options) -> list[Plan]:
    if photo.pages == 1:
        decisions = judge(first, photo.preview, options)
        if options.split and decisions[0].correction.region:
            return [Plan([decision], part) for part, decision in enumerate(decisions, 1)]
        return [Plan(decisions)]
    pages = []
    for page in range(photo.pages):
        shrunk_to = functools.partial(photo.preview, page=page)
        preview = shrunk_to(PREVIEW_PIXELS) if page else first
        try:
            pages += judge(preview, shrunk_to, replace(options, split=False))
        except Skip as skip:
            pages.append(replace(policy.obey(0, options), status="skipped", why=skip.why))
    return [Plan(pages)]


def _following_raw(own: Decision, raw_path: Path, options: Options) -> Decision:
    """The RAW file's decision, unless this twin has been corrected already."""
    try:
        raw = open_photo(raw_path.read_bytes())
        theirs = _judged(raw, raw.preview(PREVIEW_PIXELS), options)[0].leading
    except PhotoError, Skip, OSError:
        return own
    apart = abs(wrap(own.estimate.angle - theirs.estimate.angle))
    return theirs if apart < min(45, abs(theirs.correction.tilt) / 2 or 1) else own


def _ordered(job: Job, source: Source, photo: Photo, options: Options) -> list[Plan]:
    check_unchanged(job, source)
    plans = []
    for order in job.orders:
        angles = order.pages or (order.applied,) * photo.pages
        regions = order.page_regions or (order.region if photo.pages == 1 else None,) * photo.pages
        for given, name in ((angles, "angles"), (regions, "regions")):
            if len(given) != photo.pages:
                raise PhotoError(f"it has {photo.pages} pages, but {len(given)} {name} were given")
        pages = zip(angles, regions, strict=True)
        plans.append(Plan([policy.obey(angle, options, kept) for angle, kept in pages], order.part))
    return plans


def plans_for(
    job: Job, source: Source, photo: Photo, preview: Image.Image, options: Options
) -> list[Plan]:
    if job.orders:
        return _ordered(job, source, photo, options)
    if options.angle is not None:
        return [Plan([policy.obey(options.angle, options)] * photo.pages)]
    if not options.split and originals.was_levelled(source):
        # Tilting its own result again could only cost sharpness and edges.
        options = replace(options, min_tilt=45, crop="none")
    plans = _judged(photo, preview, replace(options, split=False) if photo.is_raw else options)
    if job.raw_twin and not photo.is_raw and photo.pages == 1 and not options.split:
        return [Plan([_following_raw(plans[0].leading, job.raw_twin, options)])]
    return plans


def result_of(job: Job, source: Source, plan: Plan) -> Result:
    decision = plan.leading
    tilt = round(decision.estimate.tilt, 2) + 0.0
    regions = tuple(page.correction.region for page in plan.pages)
    return Result(
        path=job.path,
        status=decision.status,
        angle=round(wrap(decision.estimate.turn + tilt), 2),
        turn=decision.estimate.turn,
        tilt=tilt,
        confidence=round(decision.confidence, 3),
        applied=round(decision.correction.angle, 6),
        reason=decision.why.sentence if decision.why else None,
        code=decision.why.code if decision.why else None,
        sha256=source.sha256,
        region=decision.correction.region,
        part=plan.part,
        pages=tuple(round(page.correction.angle, 6) for page in plan.pages)
        if len(plan.pages) > 1
        else None,
        page_regions=regions if len(regions) > 1 and any(regions) else None,
    )


def without_tilt(plan: Plan, obstacle: CannotTilt) -> Plan:
    if plan.part:
        raise obstacle
    pages = [
        page.without_tilt(obstacle.why) if page.correction.resamples else page
        for page in plan.pages
    ]
    return Plan(pages)


def check_unchanged(job: Job, source: Source) -> None:
    if any(order.sha256 not in (None, source.sha256) for order in job.orders):
        raise PhotoError("it has changed since these decisions were made")
