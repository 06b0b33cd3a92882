"""`--report`: the review page as one file, which gives its decisions for `--apply`."""

import base64
import errno
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from straighten.cli.console import printable
from straighten.cli.review import page
from straighten.cli.review.entries import Entries, Entry
from straighten.options import PREVIEW_PIXELS, Options
from straighten.pipeline.jobs import Job
from straighten.storage import attributes, files

# A page of more photos than this gets smaller pictures, so that a browser can still open it.
MANY_PHOTOS, SMALL_PIXELS = 1000, 480
_TITLE = b"<title>straighten: review</title>"


def _apply_options(options: Options) -> str:
    """The options under which `--apply` writes what the page shows, where this run would."""
    words = ["--output", str(options.output.absolute())] if options.output else []
    words += ["--crop", options.crop] if options.crop != Options.crop else []
    words += ["--quality", str(options.quality)] if options.quality else []
    flags = {
        "--inplace": options.inplace,
        "--bake": options.bake,
        "--sidecar": options.sidecar,
        "--write-angle": options.write_angle,
        "--keep-size": options.keep_size,
    }
    words += [flag for flag, is_set in flags.items() if is_set]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


class Report(Entries):
    def __init__(self, path: Path, jobs: Sequence[Job], options: Options) -> None:
        super().__init__(
            jobs, options, (SMALL_PIXELS if len(jobs) > MANY_PHOTOS else PREVIEW_PIXELS, "WEBP", 60)
        )
        self._path = files.real(path)
        with self._refusing():
            self._check_replaceable()
            folder = next(folder for folder in self._path.parents if files.exists(folder))
            tempfile.TemporaryFile(dir=folder).close()

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except OSError as failure:
            message = f"cannot write {printable(self._path)}: {failure.strerror}"
            raise click.BadParameter(message, param_hint="--report") from None

    def _check_replaceable(self) -> None:
        if not files.exists(self._path):
            return
        if self._path.is_file():
            with self._path.open("rb") as file:
                start = file.read(1024)
            if not start or (start.lstrip().startswith(b"<!doctype html>") and _TITLE in start):
                return
        raise FileExistsError(errno.EEXIST, "it exists, and is not an earlier report")

    def _described(self, entry: Entry) -> dict[str, Any]:
        options, first = self._options, entry.results[0]
        described = entry.described(options) | {"files": self.files_of(entry)}
        if entry.is_open:
            described["picture"] = (
                f"data:image/webp;base64,{base64.b64encode(self.thumbnail(entry)).decode()}"
            )
        if first.output == first.path and not options.backup:
            described |= {
                "locked": "it was changed in place, and no original was kept",
                "files": [],
            }
        return described

    def write(self) -> None:
        entries = [self._described(entry) for entry in self.by_number.values()]
        content = page.rendered(
            self._options, entries=entries, command=_apply_options(self._options)
        )
        shown = [entry.results[0].path for entry in self.by_number.values() if entry.is_open]
        with self._refusing():
            # The run may have put a photo there meanwhile.
            self._check_replaceable()
            files.make_folders(
                self._path.parent, next(p for p in self._path.parents if files.exists(p))
            )
            files.write(self._path, content, lambda new: attributes.restrict_to_all(new, shown))
