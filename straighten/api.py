"""The Python API: what the command does, without the console. Keywords are `Options` fields."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from straighten.decide.evidence import Estimate
from straighten.formats import open_media, stays_on_disk
from straighten.formats.base import Media
from straighten.formats.loaded import Loaded
from straighten.options import Options
from straighten.pipeline import in_memory, undoing
from straighten.pipeline.batch import Batch, with_device
from straighten.pipeline.jobs import as_path, find_jobs
from straighten.results import Result
from straighten.storage.files import Source

__all__ = ["Estimate", "Result", "estimate", "straighten_files", "straighten_image", "undo"]

PathLike = str | os.PathLike[str]
Bytes = bytes | bytearray | memoryview
Pixels = Image.Image | NDArray[Any]


def _paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [as_path(each) for each in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _for_one_photo(options: dict[str, Any]) -> Options:
    if refused := options.keys() & {"output", "inplace", "backup", "sidecar", "split", "recursive"}:
        raise ValueError(f"only straighten_files takes {', '.join(sorted(refused))}")
    return with_device(Options(**options), 1)


def _opened(photo: Pixels | Bytes | IO[bytes] | PathLike) -> Media:
    if isinstance(photo, Image.Image | np.ndarray):
        return Loaded(photo)
    if isinstance(photo, str | os.PathLike):
        return open_media(Source.read(as_path(photo), stays_on_disk).content)
    return open_media(bytes(photo) if isinstance(photo, Bytes) else photo.read())


def estimate(photo: Pixels | Bytes | IO[bytes] | PathLike, **options: Any) -> Estimate:
    """The correction that a photo needs, as a viewer displays it.

    It may be a path, a file's bytes, a file open for reading, a Pillow image, or an array of
    rows × columns in grey or RGB. Raises `PhotoError` or `OSError` for one that cannot be read,
    and `Skip` for a picture that cannot be judged.
    """
    with _opened(photo) as media:
        return in_memory.plan_for(media, with_device(Options(**options), 1)).pages[0].estimate


@overload
def straighten_image(photo: Image.Image, **options: Any) -> tuple[Image.Image, Result]: ...
@overload
def straighten_image(photo: NDArray[Any], **options: Any) -> tuple[NDArray[Any], Result]: ...
@overload
def straighten_image(photo: Bytes, **options: Any) -> tuple[bytes, Result]: ...
@overload
def straighten_image(photo: IO[bytes], **options: Any) -> tuple[io.BytesIO, Result]: ...
def straighten_image(photo: Pixels | Bytes | IO[bytes], **options: Any) -> tuple[Any, Result]:
    """The corrected photo, of the kind that was given, and what was done. Raises as `estimate`.

    Bytes keep their format and metadata. An image or an array comes back upright, as a new one.
    """
    chosen = _for_one_photo(options)
    if isinstance(photo, Image.Image | np.ndarray):
        loaded = Loaded(photo)
        plan = in_memory.plan_for(loaded, chosen)
        return loaded.corrected(plan.corrections[0]), in_memory.result_for(loaded, plan)
    if isinstance(photo, Bytes):
        return in_memory.straighten_bytes(bytes(photo), chosen)
    if not hasattr(photo, "read"):
        raise TypeError("straighten_image takes a photo itself; for paths, use straighten_files")
    data, result = in_memory.straighten_bytes(photo.read(), chosen)
    return io.BytesIO(data), result


def straighten_files(
    paths: PathLike | Iterable[PathLike], *, output: PathLike | None = None, **options: Any
) -> list[Result]:
    """Straighten files and folders. A bad file is a result with the status `error`."""
    chosen = Options(output=None if output is None else as_path(output), **options)
    jobs = find_jobs(_paths(paths), chosen)
    return [result for results in Batch(jobs, with_device(chosen, len(jobs))) for result in results]


def undo(
    paths: PathLike | Iterable[PathLike],
    *,
    force: bool = False,
    recursive: bool = False,
    dry_run: bool = False,
) -> list[Result]:
    """Bring back originals of files that were straightened in place, each with its shot."""
    jobs = undoing.undo_jobs(_paths(paths), Options(recursive=recursive))
    done = undoing.restore_jobs(jobs, force=force, dry_run=dry_run)
    return [result for results in done for result in results]
