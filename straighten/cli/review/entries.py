"""A run's results as the page lists them: one entry for each shot, or for each print."""

import io
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from PIL import Image

from straighten.cli import json_lines
from straighten.cli.console import printable
from straighten.formats import open_media
from straighten.formats.pixels import fitted
from straighten.geometry import Size
from straighten.options import Options
from straighten.pipeline.batch import Sight
from straighten.pipeline.jobs import Job
from straighten.pipeline.reading import source_of
from straighten.reasons import Reason
from straighten.results import Result

Order = dict[str, Any]
# With these, the estimate is a suggestion that a person may accept.
_DOUBTS = {
    Reason.TOP_UNKNOWN,
    Reason.BETWEEN_TURNS,
    Reason.TILT_DOUBTFUL,
    Reason.LARGE_TILT,
    Reason.CUTS_SUBJECT,
}


def encoded(image: Image.Image, longest: int, kind: str, quality: int) -> bytes:
    small = image.resize(fitted(image.size, longest), Image.Resampling.HAMMING)
    small.save(file := io.BytesIO(), kind, quality=quality, method=2)
    return file.getvalue()


@dataclass
class Entry:
    number: int
    results: list[Result]  # The file that is shown, then the others of its shot.
    size: Size | None = None
    no_tilt: str | None = None
    thumbnail: bytes | None = field(default=None, repr=False)
    standing: Order | None = None  # What an earlier run has applied in place.
    version: int = 0

    @property
    def keys(self) -> list[str]:
        return [
            f"{each.sha256}:{each.page or 0}:{each.part or 0}"
            for each in self.results
            if each.sha256
        ]

    @property
    def is_open(self) -> bool:
        return self.size is not None and self.results[0].angle is not None

    def orders(self, options: Options) -> dict[str, Order]:
        first = self.results[0].planned or self.results[0]
        standing = proposal = self.standing or first.order
        if first.code in _DOUBTS and not (self.standing or first.pages or first.region):
            turn = 0 if options.only == "tilt" else first.turn or 0
            is_flat = (
                options.only == "turn" or self.no_tilt or abs(first.tilt or 0) < options.min_tilt
            )
            is_flat = is_flat or (
                first.code is Reason.TOP_UNKNOWN and (first.tilt_confidence or 0) < 0.5
            )
            proposal = {"applied": turn if is_flat else round(turn + (first.tilt or 0), 2)}
        nothing: Order = {
            "applied": 0,
            **({"pages": [0] * len(first.pages)} if first.pages else {}),
        }
        if first.part:
            nothing["status"] = "skipped"
        return {"proposal": proposal, "standing": standing, "nothing": nothing}

    def described(self, options: Options) -> dict[str, Any]:
        """As front/types.js has it."""
        first = self.results[0]
        part = f" (print {first.part})" if first.part else ""
        return {
            "number": self.number,
            "keys": self.keys,
            "names": [printable(each.path.name) + part for each in self.results],
            "folder": printable(first.path.parent),
            "status": first.status,
            "reason": first.reason and printable(first.reason),
            "size": self.size if self.is_open else None,
            "turnConfidence": first.turn_confidence,
            "tiltConfidence": first.tilt_confidence,
            "noTilt": self.no_tilt and printable(self.no_tilt),
            "locked": None if self.is_open else printable(first.reason or "it cannot be shown"),
            **self.orders(options),
        }


class Entries:
    """Filled from any thread: first as each file alone is seen, then as its shot is decided."""

    def __init__(
        self, jobs: Sequence[Job], options: Options, thumbnail: tuple[int, str, int]
    ) -> None:
        self.lock = threading.RLock()
        self.version = 0
        self.by_number: dict[int, Entry] = {}
        self.gone: dict[int, int] = {}  # The version at which each joined another.
        self._jobs, self._options, self._thumbnail = (
            {job.path: job for job in jobs},
            options,
            thumbnail,
        )
        self._by_file: dict[tuple[Path, int | None], Entry] = {}
        self._by_shot: dict[tuple[str | None, int | None], Entry] = {}

    def _entry_for(self, result: Result) -> Entry:
        key = result.path, result.part
        if key not in self._by_file:
            entry = self._by_file[key] = Entry(len(self._by_file), [result])
            self.by_number[entry.number] = entry
        return self._by_file[key]

    def touch(self, entry: Entry) -> None:
        entry.version = self.version = self.version + 1

    def observe(self, sight: Sight) -> None:
        thumbnail = encoded(sight.preview, *self._thumbnail)
        for result in sight.results:
            is_first_page = (result.page or 1) == 1
            size = sight.size if is_first_page else self.picture(result, 2000).size
            with self.lock:
                entry = self._entry_for(result)
                entry.size, entry.no_tilt = size, sight.tilt_obstacle
                entry.thumbnail = thumbnail if is_first_page else None
                entry.standing = self._jobs[result.path].standing if not result.part else None
                self.touch(entry)

    def add(self, results: list[Result]) -> list[Result]:
        with self.lock:
            for result in results:
                own = self._entry_for(result)
                own.results[0] = result
                shared = result.shot if result.status != "error" else None
                entry = self._by_shot.setdefault((shared, result.part), own) if shared else own
                if entry is not own:
                    entry, other = (entry, own) if entry.size or not own.size else (own, entry)
                    entry.results += other.results
                    entry.no_tilt = entry.no_tilt or other.no_tilt
                    self._by_shot[shared, result.part] = entry
                    self.gone[self.by_number.pop(other.number).number] = self.version + 1
                self.touch(entry)
        return results

    def picture(self, result: Result, longest: int) -> Image.Image:
        """As it came, even once it has been corrected in place."""
        with open_media(source_of(Job(result.path, sha256=result.sha256)).content) as media:
            return media.preview(longest, (result.page or 1) - 1)

    def thumbnail(self, entry: Entry) -> bytes:
        longest = self._thumbnail[0]
        return entry.thumbnail or encoded(self.picture(entry.results[0], longest), *self._thumbnail)

    def files_of(self, entry: Entry) -> list[Order]:
        """How a decisions file names each of them. A Live Photo's clip follows unasked."""
        named = []
        for result in entry.results:
            if (job := self._jobs.get(result.path)) and result.sha256 and result.status != "error":
                output = self._options.output
                below = (
                    job.output_folder.relative_to(output).as_posix()
                    if output and not job.output_name
                    else None
                )
                shot = result.shot if len(entry.results) > 1 else None
                fields = json_lines.fields(
                    replace(result, path=result.path.absolute(), subfolder=below, shot=shot)
                )
                named.append(
                    {
                        name: fields[name]
                        for name in ("path", "sha256", "part", "page", "shot", "subfolder")
                        if fields.get(name)
                    }
                )
        return named
