"""Progress, one plain line for each photo, and the summary, all on stderr."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import Self

from rich.console import Console
from rich.filesize import decimal
from rich.text import Text

from straighten.geometry import split_angle
from straighten.options import Options
from straighten.pipeline.scanning import PassedOver
from straighten.reasons import Reason
from straighten.results import Result, Status

COLOURS: dict[Status, str] = {
    "straightened": "green",
    "level": "dim",
    "unsure": "yellow",
    "skipped": "yellow",
    "restored": "green",
    "error": "bold red",
}
TURNS = {90: "turned 90° left", 180: "turned 180°", -90: "turned 90° right"}
LISTED = 30
_PASSED_OVER = {"result": "earlier result", "store": "library, cache or bin folder"}


def printable(text: object) -> str:
    """Users' text with its control characters and stray bytes spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _what_happened(result: Result) -> str:
    if result.status != "straightened":
        return result.status
    turn, tilt = split_angle(result.applied)
    degrees = f"{abs(tilt):.1f}" if abs(tilt) >= 0.05 else f"{abs(tilt):.1g}"
    is_worth_telling = abs(tilt) >= 0.05 or (tilt and not result.region and not result.reason)
    steps = [
        TURNS.get(turn),
        f"tilted {degrees}° {'left' if tilt > 0 else 'right'}" if is_worth_telling else None,
        f"verticals set upright by {abs(result.pitch):.1f}°" if result.pitch else None,
        "cropped around the paper" if result.region else None,
    ]
    otherwise = "steadied" if result.code is Reason.TILT_MOVES else "baked upright"
    done = ", ".join(filter(None, steps)) or otherwise
    if pages := result.pages:
        done = f"pages corrected by {', '.join(f'{angle:g}°' for angle in pages)}"
        if len(pages) > LISTED:
            done = f"{sum(map(bool, pages))} of {len(pages)} pages corrected"
    return f"{done} ({result.confidence:.0%} sure)"


def line(result: Result) -> Text:
    name = f"{result.path} (print {result.part})" if result.part else result.path
    text = Text(f"{printable(name)}: ").append(_what_happened(result), COLOURS[result.status])
    if result.reason:
        was_done = result.status in ("straightened", "restored")
        text.append(f"{';' if was_done else ':'} {printable(result.reason)}")
    if result.status == "straightened" and result.output not in (None, result.path):
        text.append(f" -> {printable(result.output)}", "dim")
    return text


def _listed(heading: str, names: list[str], count: int) -> Iterator[str]:
    if names:
        yield heading
        yield from (f"  {name}" for name in names[:LISTED])
        yield from [f"  and {count - LISTED} more"] * (count > LISTED)


class _LogLines(logging.Handler):
    def __init__(self, console: Console) -> None:
        super().__init__()
        self._console = console

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        traceback = self.format(record).removeprefix(message).splitlines()
        self._console.print(Text("\n".join(map(printable, [message, *traceback[1:]])), "dim"))


class Reporter(ExitStack):
    """`always` are the statuses that even a quiet run prints."""

    def __init__(
        self, options: Options, *, quiet: bool, verbose: bool, always: tuple[Status, ...]
    ) -> None:
        super().__init__()
        self.counts: Counter[Status] = Counter()
        self.always = always
        self._console = Console(stderr=True, soft_wrap=True, highlight=False)
        self._options, self._quiet, self._verbose = options, quiet, verbose
        self._unsure: list[str] = []
        self._backup_bytes = self._prints = self._pages = self._without_original = 0
        self._needs_extra = False

    def __enter__(self) -> Self:
        if self._verbose:
            log, handler = logging.getLogger("straighten"), _LogLines(self._console)
            self.callback(log.setLevel, log.level)
            self.callback(log.removeHandler, handler)
            log.setLevel(logging.DEBUG)
            log.addHandler(handler)
        return self

    def show_progress(self, total: int, done: Callable[[], float]) -> None:
        if self._console.is_terminal and not self._quiet and total > 1:
            from rich.live import Live
            from rich.progress import MofNCompleteColumn, Progress

            progress = Progress(*Progress.get_default_columns()[1:], MofNCompleteColumn())
            task = progress.add_task("", total=total)

            def drawn() -> Progress:
                progress.update(task, completed=done())
                return progress

            live = Live(
                get_renderable=drawn, console=self._console, transient=True, redirect_stdout=False
            )
            self.enter_context(live)

    def tell(self, result: Result) -> None:
        self.counts[result.status] += 1
        self._backup_bytes += result.backup_bytes
        self._prints += result.part is not None
        self._pages += result.part == 1
        self._needs_extra |= "` extra" in (result.reason or "")
        if result.status == "unsure" and len(self._unsure) < LISTED:
            self._unsure.append(printable(result.path))
        if result.status == "skipped" and (result.reason or "").startswith("no original"):
            self._without_original += 1
        elif result.status in self.always or not self._quiet:
            self._console.print(line(result))

    def _tally(self) -> str:
        photos = self.counts.total() - self._prints
        what = [counted(photos, "photo")] * bool(photos)
        if self._prints:
            what.append(f"{counted(self._prints, 'print')} from {counted(self._pages, 'scan')}")
        counts = self.counts.copy()
        counts["skipped"] -= self._without_original
        tally = [
            f"{counts[status]} {'failed' if status == 'error' else status}"
            for status in COLOURS
            if counts[status]
        ]
        tally += [f"{self._without_original} with no original kept"] * bool(self._without_original)
        return f"{' and '.join(what)}: {', '.join(tally)}." if what else "No photos found."

    def summarise(self, device: str | None, passed: PassedOver) -> None:
        if self._quiet:
            return
        lines = [self._tally()]
        if device:
            lines[0] += f" Ran on {device}."
        if self._options.dry_run and self.counts:
            lines[0] += " Dry run: no photo was written."
        if self._backup_bytes:
            lines.append(
                f"The originals take {decimal(self._backup_bytes)} in .straighten/; "
                "--undo brings them back."
            )
        if kinds := [
            counted(count, _PASSED_OVER[kind]) for kind, count in (+passed.counts).items()
        ]:
            lines.append(f"Passed over {' and '.join(kinds)}.")
        if self._needs_extra:
            from straighten.cli.extras import install_command

            lines.append(f"To add the extras for HEIC, PDF and video: {install_command('all')}")
        pdfs = [printable(path) for path in passed.pdfs[:LISTED]]
        lines += _listed("PDFs are straightened only when named:", pdfs, len(passed.pdfs))
        heading = "Unsure, so left as they were (go through them with --review):"
        lines += _listed(heading, self._unsure, self.counts["unsure"])
        self._console.print(Text("\n" + "\n".join(lines)))
