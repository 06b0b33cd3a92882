"""One review: photos are judged in the background, decided on the page, and applied from it."""

import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from straighten.cli import json_lines
from straighten.cli.console import line
from straighten.cli.review.entries import Entries, Entry, Order
from straighten.options import Options
from straighten.pipeline.batch import Batch, with_device
from straighten.pipeline.jobs import Job, jobs_for
from straighten.pipeline.undoing import from_originals
from straighten.results import Result, Status
from straighten.storage import files
from straighten.storage.decisions import Decision, Decisions

THUMBNAIL = (400, "JPEG", 80)


@dataclass
class Applying:
    total: int
    done: int = 0
    changed: int = 0
    running: bool = True
    failures: list[str] = field(default_factory=list)


class Session:
    def __init__(self, jobs: Sequence[Job], options: Options, decisions: Decisions) -> None:
        self.options, self.counts = options, Counter[Status]()
        self._jobs = jobs = from_originals(jobs) if options.inplace else jobs
        self.entries, self._decisions = Entries(jobs, options, THUMBNAIL), decisions
        self._batch = Batch(
            jobs, replace(with_device(options, len(jobs)), dry_run=True), self.entries.observe
        )
        self._applying: Applying | None = None
        self._written: dict[tuple[str, int | None], tuple[Order, Result]] = {}
        self._by_key: dict[str, dict[int, Entry]] = {}
        self._judging = threading.Thread(target=self._judge, daemon=True)
        self._judging.start()

    def _judge(self) -> None:
        for results in self._batch:
            self.entries.add(results)

    @property
    def is_busy(self) -> bool:
        return self._judging.is_alive() or bool(self._applying and self._applying.running)

    def stop(self) -> None:
        self._batch.stop.set()

    def decide(self, changes: Sequence[tuple[str, Decision | None]]) -> None:
        """Raises `ValueError` for a decision that is malformed, or is on no photo of this run."""
        with self.entries.lock:
            for key, decision in changes:
                if key not in self._by_key or (
                    decision and decision["verdict"] not in ("accepted", "rejected")
                ):
                    raise ValueError("that is no decision on a photo of this run")
                if decision:
                    decision["order"] = json_lines.checked_order(decision["order"])
            self._decisions.save(changes)
            for key, _ in changes:
                for entry in self._by_key[key].values():
                    self.entries.touch(entry)

    def news(self, since: int) -> dict[str, Any]:
        entries, is_judging = self.entries, self._judging.is_alive()
        with entries.lock:
            changed = [entry for entry in entries.by_number.values() if entry.version > since]
            for entry in changed:
                for key in entry.keys:
                    self._by_key.setdefault(key, {})[entry.number] = entry
            return {
                "version": entries.version,
                "entries": [entry.described(self.options) for entry in changed],
                "gone": [number for number, version in entries.gone.items() if version > since],
                "decisions": [
                    (key, self._decisions.on(key)) for entry in changed for key in entry.keys
                ],
                "progress": {
                    "judged": self._batch.looked_at,
                    "total": len(self._jobs),
                    "judging": is_judging,
                    "applying": self._applying and asdict(self._applying),
                },
            }

    def _is_done(self, entry: Entry, file: Order, order: Order) -> bool:
        if (written := self._written.get((file["path"], file.get("part")))) is None:
            return entry.standing == order
        return written[0] == order and not (
            written[1].output and not files.exists(written[1].output)
        )

    def _orders(self) -> dict[tuple[str, int | None], tuple[Order, Result]]:
        """For each file that is not yet as the page shows it. A page's prints go together."""
        orders, wanted = {}, set()
        for entry in self.entries.by_number.values():
            decision = (
                next(filter(None, map(self._decisions.on, entry.keys)), None)
                if entry.is_open
                else None
            )
            order = decision["order"] if decision else entry.orders(self.options)["standing"]
            for file in self.entries.files_of(entry):
                orders[file["path"], file.get("part")] = order, json_lines.order_of(order | file)
                wanted |= set() if self._is_done(entry, file, order) else {file["path"]}
        return {key: each for key, each in orders.items() if key[0] in wanted}

    def apply(self) -> None:
        """Raises `ValueError` while photos are being judged or written."""
        with self.entries.lock:
            if self.is_busy:
                raise ValueError("photos are still being judged or written")
            orders = self._orders()
            self._applying = Applying(len({path for path, _ in orders}))
        threading.Thread(target=self._write, args=(orders, self._applying), daemon=True).start()

    def _write(
        self, orders: dict[tuple[str, int | None], tuple[Order, Result]], progress: Applying
    ) -> None:
        options = replace(self.options, angle=None, only=None, split=False, device="cpu")
        self.counts.clear()
        try:
            for results in Batch(
                jobs_for([order for _, order in orders.values()], options), options
            ):
                for result in results:
                    self.counts[result.status] += 1
                    progress.changed += result.status == "straightened"
                    key = str(result.path), result.part
                    is_left = (
                        result.status == "skipped" and key in orders and orders[key][1].applied
                    )
                    if result.status == "error" or is_left:
                        progress.failures.append(line(result).plain)
                        self._written[key] = {}, result
                    elif key in orders:
                        self._written[key] = orders[key][0], result
                progress.done += 1
        except Exception as failure:
            progress.failures.append(f"stopped: {failure}")
        finally:
            progress.running = False
