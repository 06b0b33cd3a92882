"""One run of the command: find the work, do it, and tell the user."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import click

from straighten.cli import json_lines
from straighten.cli.console import Reporter
from straighten.options import Options
from straighten.pipeline import batch
from straighten.pipeline.jobs import Job, expand, find_jobs
from straighten.results import Result, Status


def _ordered_jobs(decisions: BinaryIO, options: Options) -> list[Job]:
    orders: dict[Path, dict[int | None, Result]] = {}
    try:
        for order in json_lines.read_orders(decisions.read()):
            orders.setdefault(order.path, {})[order.part] = order
    except ValueError as mistake:
        raise click.BadParameter(str(mistake), param_hint="--apply") from None
    jobs = find_jobs(orders, options)
    return [replace(job, orders=tuple(orders[job.path].values())) for job in jobs if job.named]


def _device_used(options: Options) -> str | None:
    runtime = sys.modules.get("straighten.estimators.scene.runtime")
    return runtime.runtime_for(options.device).device if runtime else None


def carry_out(
    paths: Sequence[str],
    options: Options,
    *,
    undo: bool,
    force: bool,
    decisions: BinaryIO | None,
    report: Path | None,
    as_json: bool,
    quiet: bool,
) -> Counter[Status]:
    """Returns how many photos ended in each status."""
    page = None
    if undo:
        jobs = batch.undo_jobs(expand(paths), options)
        done = batch.restore_jobs(jobs, force=force, dry_run=options.dry_run)
    else:
        jobs = _ordered_jobs(decisions, options) if decisions else find_jobs(expand(paths), options)
        options = batch.with_device(options, len(jobs))
        if report:
            from straighten.cli.review.page import ReviewPage

            page = ReviewPage(report, options)
        done = batch.straighten_jobs(jobs, options, page.observe if page else None)

    with Reporter(len(jobs), options, quiet=quiet) as reporter:
        for results in done:
            for result in results:
                reporter.tell(result)
                if as_json:
                    print(json_lines.record(result), flush=True)
                if page:
                    page.add(result)
            reporter.advance()
    if page:
        page.write()
    reporter.summarise(_device_used(options))
    return reporter.counts
