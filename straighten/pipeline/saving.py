"""Write a shot whole, or leave it whole, and say what became of each file."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from straighten.cores import side_by_side
from straighten.decide.habits import Habits
from straighten.errors import CannotTilt, NotAnImage, PhotoError, Skip
from straighten.formats import SUFFIXES
from straighten.options import Options
from straighten.pipeline import correcting
from straighten.pipeline.drafts import Draft
from straighten.pipeline.failures import failed
from straighten.pipeline.plans import Plan, left_alone, plans_for, result_of
from straighten.pipeline.reading import Reader
from straighten.pipeline.shots import Item, Shot
from straighten.reasons import Reason
from straighten.results import Result
from straighten.storage import files, locks
from straighten.storage.committing import Placed, commit
from straighten.storage.outputs import Group, Output
from straighten.storage.staging import Stage, Staged

Outcome = list[tuple[Item, Result]]


def shot_name(shot: Shot) -> str:
    first = shot.judged[0]
    if first.job.orders and first.job.orders[0].shot:
        return first.job.orders[0].shot
    content = first.source.sha256 if first.source else ""
    return files.digest(bytes(first.job.path) + content.encode())[:12]


def _failed(shot: Shot, failure: Exception) -> Outcome:
    """`failure` is the whole shot's, unless some of its files have their own."""
    culprit = next((item for item in shot.items if item.failure), None)
    if culprit and culprit.failure:
        sentence = f"left as it was, since {culprit.job.path.name} of the same shot failed"
        is_skip = isinstance(culprit.failure, Skip)
        failure = culprit.failure if is_skip else PhotoError(sentence, Reason.SHOT_FAILED)
    return [
        (item, failed(item.job.path, item.failure or failure))
        for item in shot.items
        if item.job.named
        or item.job.path.suffix.lower() in SUFFIXES
        or item.is_companion
        or not isinstance(item.failure, NotAnImage)
    ]


@dataclass(frozen=True)
class Saver:
    options: Options
    reader: Reader
    inputs: Container[Path]
    _swept: set[Path] = field(default_factory=set)

    def finish(self, shot: Shot, habits: Habits) -> Outcome:
        try:
            outcome = self._as_far_as_it_goes(shot, habits)
        except Exception as failure:
            outcome = _failed(shot, failure)
        for item in shot.items:
            self.reader.drop(item)
        name = shot_name(shot)
        return [
            (item, replace(result, sha256=item.source.sha256 if item.source else None, shot=name))
            for item, result in outcome
        ]

    def _as_far_as_it_goes(self, shot: Shot, habits: Habits) -> Outcome:
        try:
            for item in sorted(shot.items, key=lambda item: isinstance(item.failure, Skip)):
                if item.failure:
                    raise item.failure
            plans = plans_for(shot.judged, self.options, habits)
            try:
                return self._save(shot, plans)
            except CannotTilt as obstacle:
                return self._save(shot, [plan.without_tilt(obstacle) for plan in plans])
        except Skip as skip:
            if not all(item.source for item in shot.items) or skip.code is Reason.CHANGED:
                raise
            copied = self._save(shot, [Plan([left_alone(skip.why, self.options)])], as_it_is=True)
            return [(i, replace(failed(r.path, skip), output=r.output)) for i, r in copied]

    def _sweep(self, folder: Path) -> None:
        if not self.options.dry_run and folder not in self._swept:
            self._swept.add(folder)
            locks.sweep(folder)

    def _drafts(self, item: Item, shot: Shot, plans: Sequence[Plan], stage: Stage) -> list[Draft]:
        """One for each plan, with the file opened at most once."""
        assert item.source and item.header
        options, is_live = self.options, item.is_companion and item in shot.followers
        drafts = [Draft(item, plan, options, stage) for plan in (plans[:1] if is_live else plans)]
        first = drafts[0]
        self._sweep(item.source.path.parent if first.in_place else first.name.parent)
        # A `--json` record says `level` of a photo whose sidecar is right as it is.
        is_taken_back = any(order.status == "straightened" for order in item.job.orders)
        needs_work = (
            first.plan.part
            or first.plan.leading.status == "straightened"
            or (options.bake and item.header.orientation != 1)
            or (first.in_sidecar and is_taken_back and not is_live)
        )
        if not needs_work:
            first.copy()
            return drafts
        with self.reader.again(item) as media:
            for draft in drafts:
                if is_live:
                    draft.plan = correcting.for_live_clip(
                        draft.plan, item, shot.judged[0], media, options
                    )
                elif draft.in_sidecar:
                    draft.write_sidecars(media)
                    continue
                else:
                    draft.plan = correcting.fitted(draft.plan, item, media, options)
                if draft.plan.leading.status == "straightened":
                    draft.write_pixels(media)
                elif draft.plan.part:
                    draft.drop_print(media)
                else:
                    draft.copy()
        return drafts

    def _save(self, shot: Shot, plans: Sequence[Plan], *, as_it_is: bool = False) -> Outcome:
        with Stage() as stage:

            def drafts_of(item: Item) -> list[Draft]:
                try:
                    if not as_it_is:
                        return self._drafts(item, shot, plans, stage)
                    (draft := Draft(item, plans[0], self.options, stage)).copy()
                    return [draft]
                except Skip:
                    raise
                except Exception as failure:
                    item.failure = failure
                    raise

            drafts = [each for some in side_by_side(drafts_of, shot.items) for each in some]
            placed = self._commit(shot, drafts, stage)
        return [(draft.item, _result(draft, placed)) for draft in drafts]

    def _commit(self, shot: Shot, drafts: Sequence[Draft], stage: Stage) -> dict[Staged, Placed]:
        stems: dict[tuple[Path, str], list[Output]] = {}
        for draft in drafts:
            if draft.outputs:
                stems.setdefault((draft.name.parent, draft.name.stem), []).extend(draft.outputs)
        groups = [Group(folder, stem, outputs) for (folder, stem), outputs in stems.items()]
        replacements = [each for draft in drafts for each in draft.replacements]
        if not groups and not replacements:
            return {}
        is_shared = len(shot.items) > 1 or any(order.shot for order in shot.judged[0].job.orders)
        name = shot_name(shot) if is_shared else None
        backup = self.options.backup
        return commit(stage, replacements, groups, inputs=self.inputs, shot=name, backup=backup)


def _result(draft: Draft, placed: dict[Staged, Placed]) -> Result:
    path, header = draft.item.job.path, draft.item.header
    size, pages = (header.shown_size, header.pages) if header else ((1, 1), 1)
    output = placed[draft.reported].path if draft.reported else None
    if output and draft.in_place:
        output = path.with_name(output.name) if draft.in_sidecar else path
    kept = sum(placed[each.new].backup_bytes for each in draft.replacements)
    planned = result_of(path, draft.planned, size, pages) if draft.planned else None
    result = result_of(path, draft.plan, size, pages)
    return replace(result, output=output, backup_bytes=kept, planned=planned)
