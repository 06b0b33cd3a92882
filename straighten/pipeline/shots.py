"""Gather the files of one press of the shutter, as far as their names tell."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from PIL import Image

from straighten.decide.evidence import Capture, Evidence
from straighten.formats import RAW_SUFFIXES, SUFFIXES
from straighten.formats.base import Media
from straighten.formats.sidecars.names import Siblings, split
from straighten.geometry import Size, displayed_size
from straighten.pipeline.jobs import Job
from straighten.reasons import Why
from straighten.storage.files import Source


@dataclass(frozen=True, slots=True)
class Header:
    """What is remembered of a file while it is closed."""

    size: Size
    orientation: int
    pages: int
    is_raw: bool
    is_clip: bool
    cuts: bool  # Whether `--split` can cut prints out of it.

    @classmethod
    def of(cls, media: Media) -> Header:
        is_clip = media.seconds is not None
        cuts = media.cuts_pages or (media.pages == 1 and not media.is_raw and not is_clip)
        return cls(media.size, media.orientation, media.pages, media.is_raw, is_clip, cuts)

    @property
    def shown_size(self) -> Size:
        return displayed_size(self.size, self.orientation)


@dataclass(eq=False, slots=True)
class Item:
    """One file on its way through the steps."""

    job: Job
    index: int  # The place among the run's jobs at which it is reported.
    sidecars: Sequence[str] = ()
    owns_stem: bool = True
    is_companion: bool = False  # A clip that may be a Live Photo's.
    source: Source | None = None
    header: Header | None = None
    media: Media | None = None  # While there is room to keep it open.
    capture: Capture = field(default_factory=Capture)
    levelled: bool = False  # It is a result that this tool has tilted.
    evidence: Sequence[Evidence | Why] = ()  # For each page.
    thumbnail: Image.Image | None = None  # For comparing it with others.
    failure: Exception | None = None


@dataclass(eq=False)
class Shot:
    """Files that get one correction, and are written together or not at all."""

    judged: list[Item]
    followers: list[Item] = field(default_factory=list)

    @property
    def items(self) -> list[Item]:
        return self.judged + self.followers


def _siblings(folder: Path) -> Siblings:
    try:
        with os.scandir(folder) as listing:
            return Siblings(
                entry.name for entry in listing if not entry.is_dir(follow_symlinks=False)
            )
    except OSError:  # Reading the photo reports that.
        return Siblings(())


def _by_stem(
    folder: Path, jobs: Sequence[tuple[int, Job]], absorbed: list[int]
) -> Iterator[list[Item]]:
    siblings = _siblings(folder)
    named = {job.path.name: (index, job) for index, job in jobs}
    stems: dict[str, list[str]] = defaultdict(list)
    for name, (_, job) in named.items():
        if split(name)[1] in SUFFIXES and not job.failure:
            stems[split(name)[0]].append(name)
    sidecars = {name for each in stems.values() for one in each for name in siblings.sidecars(one)}
    clips = {name for each in stems.values() for name in siblings.clips(each[0])[:1]}

    def item(name: str) -> Item:
        index, job = named[name]
        return Item(job, index, siblings.sidecars(name), siblings.owns_stem(name))

    def companion(name: str, still: Item) -> Item:
        found = Job(folder / name, named=False, output_folder=still.job.output_folder)
        index, job = named.get(name, (still.index, found))
        if still.job.output_name:
            job = replace(job, output_name=split(still.job.output_name)[0] + job.path.suffix)
        return Item(job, index, siblings.sidecars(name), owns_stem=False, is_companion=True)

    for name, (index, _) in named.items():
        names = stems.get(split(name)[0], [])
        if name in sidecars:
            absorbed.append(index)
        elif name not in names and name not in clips:
            yield [item(name)]
        elif name == names[0]:
            # A RAW file never changes, so it is the one to judge.
            items = [
                item(each) for each in sorted(names, key=lambda n: split(n)[1] not in RAW_SUFFIXES)
            ]
            is_pair = items[0].job.path.suffix.lower() in RAW_SUFFIXES
            first, others = (items, []) if is_pair else (items[:1], items[1:])
            yield first + [companion(clip, first[-1]) for clip in siblings.clips(name)[:1]]
            yield from ([other] for other in others)


def folders_of(jobs: Sequence[Job], absorbed: list[int]) -> Iterator[Iterator[list[Item]]]:
    """For each folder, its groups of files. A named sidecar's index goes into `absorbed`."""
    folders: dict[Path, list[tuple[int, Job]]] = defaultdict(list)
    for index, job in enumerate(jobs):
        folders[job.path.parent].append((index, job))
    for folder, inside in folders.items():
        yield _by_stem(folder, sorted(inside, key=lambda each: each[1].path.name), absorbed)
