"""The Python API: what the command does, without the console. Keywords are `Options` fields."""

import functools
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image

from straighten.decide.evidence import Estimate
from straighten.estimators.methods import PREVIEW_PIXELS
from straighten.formats import open_photo, pixels
from straighten.options import Options
from straighten.pipeline import batch
from straighten.pipeline.jobs import find_jobs
from straighten.pipeline.plans import judge
from straighten.results import Result

__all__ = ["Estimate", "Result", "estimate", "straighten_files", "undo"]

PathLike = str | os.PathLike[str]


def _paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(each) for each in paths]


def estimate(photo: Image.Image | PathLike, **options: Any) -> Estimate:
    """The correction that a Pillow image or a file needs, as a viewer displays it.

    Raises `PhotoError` or `OSError` for a file that cannot be read, and `Skip` for a picture
    that cannot be judged.
    """
    shrunk_to: Callable[[int], Image.Image]
    if isinstance(photo, Image.Image):
        photo.load()  # Pillow applies a TIFF's orientation here, and drops the tag.
        orientation = photo.getexif().get(ExifTags.Base.Orientation, 1)
        shrunk_to = functools.partial(pixels.preview_of, photo, orientation=orientation)
    else:
        shrunk_to = open_photo(Path(photo).read_bytes()).preview
    settled = batch.with_device(Options(**options), 1)
    return judge(shrunk_to(PREVIEW_PIXELS), shrunk_to, settled)[0].estimate


def straighten_files(
    paths: PathLike | Iterable[PathLike], *, output: PathLike | None = None, **options: Any
) -> list[Result]:
    """Straighten files and folders. A bad file is a result with the status `error`."""
    chosen = Options(output=None if output is None else Path(output), **options)
    jobs = find_jobs(_paths(paths), chosen)
    done = batch.straighten_jobs(jobs, batch.with_device(chosen, len(jobs)))
    return [result for results in done for result in results]


def undo(
    paths: PathLike | Iterable[PathLike],
    *,
    force: bool = False,
    recursive: bool = False,
    dry_run: bool = False,
) -> list[Result]:
    """Bring back the originals of files that were straightened in place."""
    jobs = batch.undo_jobs(_paths(paths), Options(recursive=recursive))
    done = batch.restore_jobs(jobs, force=force, dry_run=dry_run)
    return [result for results in done for result in results]
