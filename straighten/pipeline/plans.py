"""What to make of a shot: as it is judged, or as the user dictates."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from straighten.decide import policy, shots
from straighten.decide.evidence import Evidence
from straighten.decide.habits import Habits
from straighten.decide.policy import Decision
from straighten.errors import CannotTilt, PhotoError
from straighten.geometry import USUAL_FOCAL_LENGTH, Correction, Size, wrap
from straighten.options import Options
from straighten.pipeline.shots import Header, Item
from straighten.reasons import Reason, Why
from straighten.results import Result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """One file to make: the whole photo, or one print of a split page."""

    pages: Sequence[Decision]
    part: int | None = None
    page: int = 0  # That the print is cut from.

    @property
    def leading(self) -> Decision:
        """The page that speaks for the file."""
        order = ("straightened", "unsure", "level", "skipped")
        return min(self.pages, key=lambda page: order.index(page.status))

    @property
    def corrections(self) -> list[Correction]:
        return [page.correction for page in self.pages]

    @property
    def resamples(self) -> bool:
        return any(correction.resamples for correction in self.corrections)

    def with_remark(self, remark: Why | None) -> Plan:
        pages = [page.with_remark(remark) if page is self.leading else page for page in self.pages]
        return replace(self, pages=pages)

    def without_tilt(self, obstacle: CannotTilt) -> Plan:
        if self.part:
            raise obstacle
        pages = [p.without_tilt(obstacle.why) if p.correction.resamples else p for p in self.pages]
        return Plan(pages)


def left_alone(why: Why, options: Options) -> Decision:
    nothing = policy.obey(0, replace(options, bake=False))
    return replace(nothing, status="skipped", why=why)


def _obeyed(order: Result, header: Header, options: Options) -> Plan:
    if order.part and order.status == "skipped":
        dropped = left_alone(Why(Reason.REJECTED, "it was rejected"), options)
        return Plan([dropped], order.part, (order.page or 1) - 1)
    pages = 1 if order.part else header.pages
    angles = order.pages or (order.applied,) * pages
    regions = order.page_regions or (order.region if pages == 1 else None,) * pages
    for given, name in ((angles, "angles"), (regions, "regions")):
        if len(given) != pages:
            sentence = f"it has {pages} pages, but {len(given)} {name} were given"
            raise PhotoError(sentence, Reason.BAD_RECORD)
    if (order.page or 1) > header.pages:
        raise PhotoError(f"it has no page {order.page}", Reason.BAD_RECORD)
    lens = (order.pitch or 0.0, order.focal_length or USUAL_FOCAL_LENGTH)
    decisions = [
        policy.obey(a, options, kept, *lens) for a, kept in zip(angles, regions, strict=True)
    ]
    try:
        decisions[0].correction.kept(header.shown_size)
    except ValueError as mistake:
        raise PhotoError(str(mistake), Reason.BAD_RECORD) from None
    return Plan(decisions, order.part, (order.page or 1) - 1)


def _judged(items: Sequence[Item], header: Header, options: Options, habits: Habits) -> list[Plan]:
    options = replace(options, split=options.split and header.cuts)
    pages: list[list[Decision]] = []
    for found in zip(*(item.evidence for item in items), strict=True):
        evidences = [
            replace(each, levelled=item.levelled, capture=item.capture)
            for each, item in zip(found, items, strict=True)
            if isinstance(each, Evidence)
        ]
        for item, each in zip(items, evidences, strict=False):
            log.debug("%s: %s", item.job.path, each)
        if isinstance(found[0], Why):
            pages.append([left_alone(found[0], options)])
        else:
            pages.append(shots.decide(evidences, options, habits))
    if not options.split:
        return [Plan([page[0] for page in pages])]
    cut = [(n, each) for n, page in enumerate(pages) for each in page if each.is_print]
    bare = [str(n + 1) for n, page in enumerate(pages) if not page[0].is_print]
    where = f" on page{'s' * (len(bare) > 1)} {', '.join(bare)}" if cut else ""
    remark = Why(Reason.NO_PRINTS, f"no prints found{where}") if bare else None
    plans = [Plan([each], part, n) for part, (n, each) in enumerate(cut, 1)]
    if not plans:
        whole = [replace(p[0], status="unsure") if p[0].status == "level" else p[0] for p in pages]
        plans = [Plan(whole)]
    return [plans[0].with_remark(remark), *plans[1:]]


def plans_for(items: Sequence[Item], options: Options, habits: Habits) -> list[Plan]:
    """One for each file to make of the shot whose judged files these are."""
    first, header = items[0], items[0].header
    assert header
    judged = _judged(items, header, options, habits) if first.evidence else []
    if orders := first.job.orders:
        is_unedited = judged and round(judged[0].leading.correction.angle, 6) == orders[0].applied
        return judged if is_unedited else [_obeyed(order, header, options) for order in orders]
    return judged or [Plan([policy.obey(options.angle or 0, options)] * header.pages)]


def result_of(path: Path, plan: Plan, size: Size, pages: int = 1) -> Result:
    """`size` is as displayed, and `pages` the file's."""
    decision, correction = plan.leading, plan.leading.correction
    estimate, why = decision.estimate, decision.why
    tilt = round(estimate.tilt, 2) + 0.0
    regions = tuple(each.region for each in plan.corrections)
    is_paged = len(plan.pages) > 1
    pitch = None if is_paged else round(correction.pitch, 6) or None
    return Result(
        path=path,
        status=decision.status,
        angle=round(wrap(estimate.turn + tilt), 2),
        turn=estimate.turn,
        tilt=tilt,
        confidence=round(decision.confidence, 3),
        applied=round(correction.angle, 6) + 0.0,
        reason=why.sentence if why else None,
        code=why.code if why else None,
        region=correction.region,
        part=plan.part,
        page=plan.page + 1 if plan.part and pages > 1 else None,
        pages=tuple(round(each.angle, 6) for each in plan.corrections) if is_paged else None,
        page_regions=regions if is_paged and any(regions) else None,
        evidence=decision.evidence,
        kept=math.floor(1000 * correction.kept(size) + 1e-6) / 1000,
        pitch=pitch,
        focal_length=correction.focal_length if pitch else None,
        turn_confidence=round(estimate.turn_confidence, 3),
        tilt_confidence=round(estimate.tilt_confidence, 3),
    )
