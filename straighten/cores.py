"""Share the cores between files, and lend idle ones to the parts of a single file."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_worker = threading.local()


def usable_cores() -> int:
    """The cores that this process may really use, under CPU affinity and a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores or 1, math.ceil(int(quota) / int(period)))
    return cores or 1


class Cores:
    """Counts the free cores of one batch."""

    def __init__(self, count: int) -> None:
        self.free = threading.Semaphore(count)

    @contextmanager
    def one(self) -> Iterator[None]:
        """Hold a core, and let `side_by_side` on this thread borrow the free ones."""
        with self.free:
            _worker.cores = self
            try:
                yield
            finally:
                del _worker.cores


class Budget:
    """Bounds the bytes in flight. What is larger than the whole budget is alone in it."""

    def __init__(self, total: int) -> None:
        self._total = self._left = total
        self._changed = threading.Condition()

    def take(self, amount: int, *, wait: bool = False) -> bool:
        with self._changed:
            fits = self._changed.wait_for(lambda: self._left >= amount, None if wait else 0)
            self._left -= amount * fits
            return fits

    def give(self, amount: int) -> None:
        with self._changed:
            self._left += amount
            self._changed.notify_all()

    @contextmanager
    def hold(self, amount: int) -> Iterator[None]:
        amount = min(amount, self._total)
        self.take(amount, wait=True)
        try:
            yield
        finally:
            self.give(amount)


def side_by_side[Item, Value](work: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """`map` on this thread, joined by one more for each core that is or falls idle."""
    cores: Cores = getattr(_worker, "cores", None) or Cores(usable_cores() - 1)
    waiting = list(enumerate(items))[::-1]
    values: dict[int, Value] = {}
    failures: list[BaseException] = []
    helpers: list[threading.Thread] = []

    def step() -> bool:
        try:
            index, item = waiting.pop()
        except IndexError:
            return False
        try:
            values[index] = work(item)
        except BaseException as failure:
            failures.append(failure)
            waiting.clear()
        return True

    def help_out() -> None:
        _worker.cores = cores
        while step():
            pass
        cores.free.release()

    while True:
        while len(waiting) > len(helpers) + 1 and cores.free.acquire(blocking=False):
            helpers.append(threading.Thread(target=help_out, daemon=True))
            helpers[-1].start()
        if not step():
            break
    for helper in helpers:
        helper.join()
    if failures:
        raise failures[0]
    return [values[index] for index in range(len(items))]
