"""The command's options, in the groups that `--help` shows."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from straighten import __version__
from straighten.options import Crop, Device, Kind, Method, Only, Options


def _option(
    names: str, text: str, kind: Any = None, unit: str | None = None, **more: Any
) -> click.Option:
    return click.Option(
        names.split(), help=text, type=kind, metavar=unit, is_flag=kind is None or None, **more
    )


def _choice(
    name: str, values: Any, default: str | None, text: str, unit: str | None = None
) -> click.Option:
    return _option(name, text, click.Choice(get_args(values)), unit, default=default)


_PAGE = click.Path(dir_okay=False, writable=True, path_type=Path)
GROUPS = {
    "Where results go": [
        _option(
            "-o --output", "Write here, not to straightened/. - is stdout.", click.Path(), "DIR"
        ),
        _option("-i --inplace", "Replace each photo, keeping its original in .straighten/."),
        _option("--no-backup", "With --inplace: keep no original."),
        _option("--sidecar", "Write an XMP sidecar and leave the file alone, as for RAW."),
        _option("--split", "Cut each print out of a page, into a file of its own."),
        _option("--undo", "Bring the originals back."),
        _option("--force", "With --undo: set a photo aside that was edited since."),
    ],
    "Look first": [
        _option("--review", "Check and adjust the proposals in a browser, and apply them there."),
        _option("-n --dry-run", "Report, and write no photo."),
        _option("--check", "As --dry-run, but exit 3 if any photo would change."),
        _option("--report", "Write the review page as one file.", _PAGE, "FILE.html"),
        _option(
            "--apply decisions",
            "Apply the angles of that page, or of --json.",
            click.File("rb"),
            "FILE.jsonl",
        ),
        _option("--live", "Show a webcam or stream beside its levelled picture.", str, "SOURCE"),
    ],
    "What is corrected": [
        _choice(
            "--kind", Kind, Options.kind, "What the photos are: camera, finished or scan.", "KIND"
        ),
        _choice("--only", Only, None, "Only quarter turns, or only the tilt."),
        _option("--perspective", "Also make converging verticals upright."),
        _option("--angle", "Apply this counter-clockwise correction.", float, "DEG"),
        _option(
            "--min-tilt",
            f"Leave smaller tilts alone ({Options.min_tilt:g}).",
            float,
            "DEG",
            default=Options.min_tilt,
        ),
        _option(
            "--max-tilt",
            f"Leave larger tilts alone ({Options.max_tilt:g}).",
            float,
            "DEG",
            default=Options.max_tilt,
        ),
        _option("--min-confidence", "The probability that a correction needs.", float, "P"),
        _option(
            "--separately", "Judge each photo alone: no sets, and nothing learned from others."
        ),
        _choice("--method", Method, Options.method, "net, or a baseline from the papers.", "NAME"),
    ],
    "How it is written": [
        _choice("--crop", Crop, Options.crop, "Keep the shape, the largest area, or every pixel."),
        _option("--keep-size", "Scale the result to the original's pixel size."),
        _option("--quality", "For lossy formats, in place of the file's own.", int, "N"),
        _option("--bake", "Turn the pixels, for programs that ignore the orientation tag."),
        _option("--write-angle", "Record the applied angle in EXIF and XMP."),
    ],
    "Input and output": [
        _option("-r --recursive", "Look in subfolders too."),
        _option(
            "--files-from",
            "Read paths, one a line or NUL-separated. - is stdin.",
            click.File("rb"),
            "FILE",
        ),
        _option("--json as_json", "Print one JSON record for each photo on stdout."),
        _option("-q --quiet", "Print only errors."),
        _option("-v --verbose", "Show the evidence behind each decision."),
        _option("-j --jobs", "Cores to use (all).", int, "N"),
        _choice("--device", Device, Options.device, "Where the networks run."),
    ],
}


class _Grouped(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        grouped = [option for options in GROUPS.values() for option in options]
        rest = [
            each
            for each in self.get_params(ctx)
            if each not in grouped and isinstance(each, click.Option)
        ]
        for title, options in {**GROUPS, "Other options": rest}.items():
            with formatter.section(title):
                formatter.write_dl([row for each in options if (row := each.get_help_record(ctx))])


def straighten_command(function: Callable[..., None]) -> click.Command:
    paths = click.Argument(["paths"], nargs=-1, type=click.Path(readable=False, allow_dash=True))
    versioned = click.version_option(
        __version__, prog_name="straighten", message="%(prog)s %(version)s"
    )
    return click.command(
        cls=_Grouped,
        params=[paths, *(option for options in GROUPS.values() for option in options)],
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )(versioned(function))
