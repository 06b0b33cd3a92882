"""One run of the command: find the work, do it, and tell the user."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import click

from straighten.cli import json_lines
from straighten.cli.console import Reporter
from straighten.options import Options
from straighten.pipeline import in_memory, undoing
from straighten.pipeline.batch import Batch, with_device
from straighten.pipeline.failures import failed
from straighten.pipeline.jobs import Job
from straighten.pipeline.scanning import PassedOver
from straighten.results import Result, Status


def _device_used(options: Options) -> str | None:
    runtime = sys.modules.get("straighten.estimators.scene.runtime")
    return runtime.runtime_for(options.device).device if runtime else None


def _write_out(data: bytes) -> None:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError:
        # Or Python would try again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


@dataclass(frozen=True)
class Command:
    """Each method returns how many photos ended in each status."""

    options: Options
    as_json: bool
    quiet: bool
    verbose: bool
    check: bool

    def _reporter(self) -> Reporter:
        always: tuple[Status, ...] = ("error", "straightened") if self.check else ("error",)
        return Reporter(self.options, quiet=self.quiet, verbose=self.verbose, always=always)

    def _tell(
        self, reporter: Reporter, done: Iterable[list[Result]], stop: Callable[[], None]
    ) -> None:
        broken: OSError | None = None
        for result in (each for results in done for each in results):
            try:
                if self.as_json and not broken:
                    _write_out(f"{json_lines.record(result)}\n".encode())
            except OSError as failure:
                # No photo may change unreported, so the work in hand is told on stderr.
                broken, reporter.always = failure, ("error", "straightened", "restored")
                stop()
            reporter.tell(result)
        if broken:
            raise click.ClickException(
                f"stopped, since the records cannot be written: {broken.strerror}"
            )

    def undo(self, paths: Sequence[Path], *, force: bool) -> Counter[Status]:
        jobs = undoing.undo_jobs(paths, self.options)
        with self._reporter() as reporter:
            reporter.show_progress(len(jobs), reporter.counts.total)
            done = undoing.restore_jobs(jobs, force=force, dry_run=self.options.dry_run)
            self._tell(reporter, done, jobs.clear)
        reporter.summarise(None, PassedOver())
        return reporter.counts

    def straighten(
        self, jobs: Sequence[Job], passed: PassedOver, report: Path | None
    ) -> Counter[Status]:
        options, page = with_device(self.options, len(jobs)), None
        if report:
            from straighten.cli.review.report import Report

            page = Report(report, jobs, options)
        batch = Batch(jobs, options, page.observe if page else None)
        with self._reporter() as reporter:
            reporter.show_progress(
                len(jobs), lambda: (batch.looked_at + reporter.counts.total()) / 2
            )
            self._tell(reporter, map(page.add, batch) if page else batch, batch.stop.set)
        if page:
            page.write()
        reporter.summarise(_device_used(options), passed)
        return reporter.counts

    def pipe(self, path: Path, stdin: BinaryIO) -> Counter[Status]:
        """One photo to stdout."""
        with self._reporter() as reporter:
            try:
                data = stdin.read() if path == in_memory.NO_PATH else path.read_bytes()
                data, result = in_memory.straighten_bytes(data, with_device(self.options, 1))
                if not self.options.dry_run:
                    _write_out(data)
            except Exception as failure:
                result = failed(path, failure)
            self._tell(reporter, [[replace(result, path=path)]], lambda: None)
        return reporter.counts
