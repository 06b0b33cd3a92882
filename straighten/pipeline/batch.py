"""Run shots side by side, and give their results in the order of the jobs."""

import itertools
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

from PIL import Image

from straighten.cores import Cores, usable_cores
from straighten.decide import habits as learning
from straighten.decide.evidence import Evidence
from straighten.decide.habits import Habits
from straighten.formats.base import Media
from straighten.geometry import Size
from straighten.options import Options
from straighten.pipeline import sets, undoing
from straighten.pipeline.drafts import tilt_obstacle
from straighten.pipeline.jobs import Job
from straighten.pipeline.looking import Looker
from straighten.pipeline.plans import plans_for, result_of
from straighten.pipeline.reading import Reader
from straighten.pipeline.saving import Outcome, Saver
from straighten.pipeline.shots import Item, Shot, folders_of
from straighten.results import Result
from straighten.storage import files

# This many shots are looked at before any of them is decided, so that each learns from the others.
WINDOW = 256
# Starting CUDA takes seconds, which fewer photos than this do not earn back.
CUDA_FROM_PHOTOS = 100
_FEW = 8


@dataclass(frozen=True)
class Sight:
    """A file that has just been looked at."""

    results: Sequence[Result]  # As it would get them alone.
    preview: Image.Image  # As it came.
    size: Size  # As displayed.
    tilt_obstacle: str | None


Observer = Callable[[Sight], None]  # Called on any thread.


def with_device(options: Options, photos: int) -> Options:
    """Settle `auto` for a batch of this size. Raises `DeviceError` if CUDA must run but cannot."""
    if options.device == "auto" and photos < CUDA_FROM_PHOTOS:
        return replace(options, device="cpu")
    if options.device != "cpu":
        from straighten.estimators.scene.runtime import runtime_for

        runtime_for(options.device)
    return options


class Batch:
    """Iterating gives each job's results. `stop` ends that early, once the work in hand is told."""

    def __init__(
        self, jobs: Sequence[Job], options: Options, observe: Observer | None = None
    ) -> None:
        self.looked_at = 0
        self.stop = threading.Event()
        self._jobs, self._options, self._observe = jobs, options, observe
        self._is_dictated = options.angle is not None or any(job.orders for job in jobs)
        self._is_one_by_one = self._is_dictated or options.separately or len(jobs) == 1
        reader = Reader(keeps_all=self._is_one_by_one or len(jobs) <= _FEW)
        inputs = set() if options.dry_run else {files.real(job.path) for job in jobs}
        self._looker = Looker(options, reader, self._show if observe else None)
        self._saver = Saver(options, reader, inputs)
        self._count = options.jobs or usable_cores()
        self._cores, self._pool = Cores(self._count), ThreadPoolExecutor(self._count)

    def _show(self, item: Item, media: Media, preview: Image.Image) -> None:
        assert self._observe and item.header and item.source
        plans, header = plans_for([item], self._options, Habits()), item.header
        results = [
            result_of(item.job.path, plan, header.shown_size, header.pages) for plan in plans
        ]
        results = [replace(each, sha256=item.source.sha256) for each in results]
        self._observe(
            Sight(results, preview, header.shown_size, tilt_obstacle(item, media, self._options))
        )

    def _map[In, Out](
        self, work: Callable[[In], list[Out]], inputs: Iterable[In]
    ) -> Iterator[tuple[In, list[Out]]]:
        def on_a_core(one: In) -> tuple[In, list[Out]]:
            with self._cores.one():
                return one, [] if self.stop.is_set() else work(one)

        running: deque[Future[tuple[In, list[Out]]]] = deque()
        for one in itertools.takewhile(lambda _: not self.stop.is_set(), inputs):
            running.append(self._pool.submit(on_a_core, one))
            while running and (running[0].done() or len(running) > 16 * self._count):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def _look(self, items: Sequence[Item]) -> list[Shot]:
        shots = self._looker.shots_in(items)
        self.looked_at += len({item.index for item in items})
        return shots

    def _one_by_one(self, groups: Iterable[list[Item]]) -> Iterator[tuple[Iterable[Item], Outcome]]:
        def whole_way(items: list[Item]) -> Outcome:
            return [
                each for shot in self._look(items) for each in self._saver.finish(shot, Habits())
            ]

        return self._map(whole_way, groups)

    def _by_window(self, groups: Iterable[list[Item]]) -> Iterator[tuple[Iterable[Item], Outcome]]:
        habits, held = Habits(), list[Shot]()
        for window in itertools.batched(groups, WINDOW, strict=False):
            new = []
            for items, shots in self._map(self._look, window):
                new += shots
                kept = {item.index for shot in shots for item in shot.items}
                yield [item for item in items if item.index not in kept], []
            shots = sets.joined(held + new)
            habits = learning.learn(
                [each for shot in shots if shot not in held for each in _evidence(shot)], habits
            )
            # The last set may go on in the next window.
            held = [
                shot
                for shot in shots
                if new and new[-1].judged[0] in shot.judged and len(window) == WINDOW
            ]
            yield from self._finished([shot for shot in shots if shot not in held], habits)
        yield from self._finished(held, habits)

    def _finished(
        self, shots: list[Shot], habits: Habits
    ) -> Iterator[tuple[Iterable[Item], Outcome]]:
        for shot, outcome in self._map(lambda shot: self._saver.finish(shot, habits), shots):
            yield shot.items, outcome

    def __iter__(self) -> Iterator[list[Result]]:
        if self._is_dictated and self._options.inplace and not self._options.dry_run:
            undoing.rewind(self._jobs)
        absorbed: list[int] = []
        groups = itertools.chain.from_iterable(folders_of(self._jobs, absorbed))
        ready: dict[int, list[Result]] = defaultdict(list)
        told = 0
        try:
            for items, outcome in (self._one_by_one if self._is_one_by_one else self._by_window)(
                groups
            ):
                for index in (*(item.index for item in items), *absorbed):
                    ready.setdefault(index, [])
                absorbed.clear()
                for item, result in outcome:
                    ready[item.index].append(result)
                while told in ready:
                    yield ready.pop(told)
                    told += 1
            yield from (ready[index] for index in sorted(ready))
        finally:
            self._pool.shutdown(wait=False, cancel_futures=True)


def _evidence(shot: Shot) -> Iterator[Evidence]:
    """One picture speaks for a set."""
    item = shot.judged[0]
    for each in item.evidence[:1]:
        if isinstance(each, Evidence):
            yield replace(each, levelled=item.levelled, capture=item.capture)
