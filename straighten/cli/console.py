"""Progress, one plain line for each photo, and the summary, all on stderr."""

from collections import Counter
from contextlib import ExitStack
from typing import Self

from rich.console import Console
from rich.filesize import decimal
from rich.text import Text

from straighten.geometry import split_angle
from straighten.options import Options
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
LISTED_UNSURE = 30


def printable(text: object) -> str:
    """Users' text with its control characters and stray bytes spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _what_happened(result: Result) -> str:
    if result.status != "straightened":
        return result.status
    turn, tilt = split_angle(result.applied)
    steps = [
        TURNS.get(turn),
        f"tilted {abs(tilt):.1f}° {'left' if tilt > 0 else 'right'}" if tilt else None,
        "cropped around the paper" if result.region else None,
    ]
    done = ", ".join(filter(None, steps)) or "steadied or baked upright"
    if result.pages:
        done = f"pages corrected by {', '.join(f'{angle:g}°' for angle in result.pages)}"
    return f"{done} ({result.confidence:.0%} sure)"


def line(result: Result) -> Text:
    name = f"{result.path} (print {result.part})" if result.part else result.path
    text = Text(f"{printable(name)}: ").append(_what_happened(result), COLOURS[result.status])
    if result.reason:
        text.append(f"{';' if result.status == 'straightened' else ':'} {printable(result.reason)}")
    if result.status == "straightened" and result.output not in (None, result.path):
        text.append(f" -> {printable(result.output)}", "dim")
    return text


class Reporter(ExitStack):
    def __init__(self, total: int, options: Options, *, quiet: bool) -> None:
        super().__init__()
        self.counts: Counter[Status] = Counter()
        self._console = Console(stderr=True, soft_wrap=True, highlight=False)
        self._options, self._quiet = options, quiet
        self._unsure: list[str] = []
        self._backup_bytes = 0
        self._progress = None
        if self._console.is_terminal and not quiet and total > 1:
            from rich.progress import MofNCompleteColumn, Progress

            columns = (*Progress.get_default_columns()[1:], MofNCompleteColumn())
            self._progress = Progress(
                *columns, console=self._console, transient=True, redirect_stdout=False
            )
            self._task = self._progress.add_task("", total=total)

    def __enter__(self) -> Self:
        if self._progress:
            self.enter_context(self._progress)
        return self

    def tell(self, result: Result) -> None:
        self.counts[result.status] += 1
        self._backup_bytes += result.backup_bytes
        if result.status == "unsure" and len(self._unsure) < LISTED_UNSURE:
            self._unsure.append(printable(result.path))
        if result.status == "error" or not self._quiet:
            self._console.print(line(result))

    def advance(self) -> None:
        if self._progress:
            self._progress.advance(self._task)

    def summarise(self, device: str | None) -> None:
        if self._quiet:
            return
        total = self.counts.total()
        tally = ", ".join(
            f"{self.counts[status]} {'failed' if status == 'error' else status}"
            for status in COLOURS
            if self.counts[status]
        )
        lines = [f"{total} photo{'s' * (total != 1)}: {tally}." if total else "No photos found."]
        if device:
            lines[0] += f" Ran on {device}."
        if self._options.dry_run and total:
            lines[0] += " Dry run: no photo was written."
        if self._backup_bytes:
            lines.append(
                f"The originals take {decimal(self._backup_bytes)} in .straighten/; "
                "--undo brings them back."
            )
        if self._unsure:
            more = self.counts["unsure"] - len(self._unsure)
            lines.append("Unsure, so left as they were (review them with --report):")
            lines += [f"  {name}" for name in self._unsure + [f"and {more} more"] * (more > 0)]
        self._console.print(Text("\n" + "\n".join(lines)))
