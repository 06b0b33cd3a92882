"""Options in, exit status out."""

import os
import sys
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click

from straighten import __version__
from straighten.errors import DeviceError, PhotoError
from straighten.options import TILT_CONFIDENCE, TURN_CONFIDENCE, Crop, Device, Method, Only, Options

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    WORK_FOUND = 3
    INTERRUPTED = 130


def _listed_paths(listing: BinaryIO) -> list[str]:
    data = listing.read().removeprefix(b"\xef\xbb\xbf")
    names = data.split(b"\0") if b"\0" in data else data.splitlines()
    return [os.fsdecode(name) for name in names if name.strip()]


def _show_live(source: str, options: Options) -> None:
    try:
        from straighten.cli.live.showing import show_live

        show_live(source, options)
    except (PhotoError, DeviceError) as failure:
        raise click.ClickException(str(failure)) from None


def _choice(name: str, values: Any, default: str | None, text: str) -> Decorator:
    kind = click.Choice(get_args(values))
    return click.option(name, type=kind, default=default, show_default=True, help=text)


def _number(name: str, unit: str, default: float | None, text: str) -> Decorator:
    return click.option(
        name, type=float, metavar=unit, default=default, show_default=True, help=text
    )


def _flag(*names: str, text: str) -> Decorator:
    return click.option(*names, is_flag=True, help=text)


@click.command(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.argument("paths", nargs=-1)
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write results here, keeping subfolders.  [default: straightened/ beside each photo]",
)
@_flag("-i", "--inplace", text="Replace each photo, keeping its original in .straighten/.")
@_flag("--no-backup", text="With --inplace: keep no original.")
@_flag("--undo", text="Bring the originals back.")
@_flag("--force", text="With --undo: even over a photo that was edited since.")
@_flag("-n", "--dry-run", text="Report, and write no photo.")
@_flag("--check", text="As --dry-run, but exit 3 if any photo would change.")
@_flag("--json", "as_json", text="Print one JSON record for each photo on stdout.")
@_flag("--write-angle", text="Record the applied angle in EXIF and XMP.")
@_choice("--only", Only, None, "Apply only quarter turns, or only the tilt.")
@_number("--max-tilt", "DEG", Options.max_tilt, "Look for a tilt within this range.")
@_number("--min-tilt", "DEG", Options.min_tilt, "Leave smaller tilts alone.")
@_number(
    "--min-confidence",
    "P",
    None,
    "The probability that a correction needs; 0 applies every best guess.  "
    f"[default: {TURN_CONFIDENCE} for a turn, {TILT_CONFIDENCE} for a tilt]",
)
@_number("--angle", "DEG", None, "Apply this counter-clockwise correction, with no estimate.")
@_choice("--crop", Crop, Options.crop, "Keep the same shape, the largest area, or every pixel.")
@_flag("--bake", text="Turn the pixels, for programs that ignore the orientation tag.")
@_flag("--sidecar", text="Write an XMP sidecar and leave the file alone, as for RAW files.")
@_flag("--split", text="Cut each print out of a scanned page, into a file of its own.")
@click.option(
    "--report",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    metavar="FILE.html",
    help="Write a before-and-after page on which to review the proposals.",
)
@click.option(
    "--apply",
    "decisions",
    type=click.File("rb"),
    metavar="FILE.jsonl",
    help="Apply the angles of a --json run or a review page, as you have edited them.",
)
@click.option(
    "--live", metavar="SOURCE", help="Show a webcam or stream beside its levelled picture."
)
@_choice("--method", Method, Options.method, "How to estimate; all but net are baselines.")
@_flag("-r", "--recursive", text="Look in subfolders too.")
@click.option(
    "--files-from",
    type=click.File("rb"),
    metavar="FILE",
    help="Read paths from this file or from - (stdin), one a line or NUL-separated.",
)
@click.option("-j", "--jobs", type=int, metavar="N", help="Cores to use.  [default: all]")
@_choice("--device", Device, Options.device, "Where the networks run.")
@_flag("-q", "--quiet", text="Print only errors.")
@click.version_option(__version__, prog_name="straighten", message="%(prog)s %(version)s")
def main(
    *,
    paths: tuple[str, ...],
    no_backup: bool,
    undo: bool,
    force: bool,
    dry_run: bool,
    check: bool,
    as_json: bool,
    report: Path | None,
    decisions: BinaryIO | None,
    files_from: BinaryIO | None,
    live: str | None,
    quiet: bool,
    **chosen: Any,
) -> None:
    """Turn photos upright and level them.

    \b
      straighten *.jpg               write results to straightened/
      straighten *.jpg --inplace     replace the photos, keeping the originals
      straighten *.jpg --undo        bring the originals back

    PATHS are files or folders. A photo that is level, or that the tool is unsure of, stays as
    it is. Exit status: 0 done, 1 a file failed, 2 wrong usage, 3 --check found work.
    """
    try:
        options = Options(backup=not no_backup, dry_run=dry_run or check, **chosen)
    except ValueError as mistake:
        raise click.UsageError(str(mistake)) from None
    if live is not None:
        if paths or files_from or decisions or undo or options.inplace or options.output:
            raise click.UsageError("--live shows its source, and takes and writes no files")
        _show_live(live, options)
        return
    if not (paths or files_from or decisions):
        raise click.UsageError("name at least one photo or folder")
    if force and not undo:
        raise click.UsageError("--force needs --undo")
    if undo and (options.output or options.angle is not None or check or report or decisions):
        raise click.UsageError("--undo excludes --output, --angle, --check, --report and --apply")
    if decisions and (paths or files_from or options.angle is not None):
        raise click.UsageError("--apply names its own photos and angles")

    from straighten.cli.command import carry_out

    listed = [*paths, *(_listed_paths(files_from) if files_from else [])]
    try:
        counts = carry_out(
            listed,
            options,
            undo=undo,
            force=force,
            decisions=decisions,
            report=report,
            as_json=as_json,
            quiet=quiet,
        )
    except DeviceError as failure:
        raise click.ClickException(str(failure)) from None
    if counts["error"]:
        sys.exit(Exit.FAILED)
    sys.exit(Exit.WORK_FOUND if check and counts["straightened"] else Exit.DONE)


def run() -> None:
    """The `straighten` command."""
    # NumPy's own threads would fight the pool.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        main(windows_expand_args=False, standalone_mode=False)
    except click.ClickException as failure:
        failure.show()
        sys.exit(failure.exit_code)
    except click.Abort:
        from straighten.storage.files import abandon_work

        click.echo("Stopped. Every photo is whole, old or new.", err=True)
        abandon_work()
        os._exit(Exit.INTERRUPTED)
