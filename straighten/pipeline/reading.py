"""Open files within a budget of memory, however many threads ask."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from straighten.cores import Budget
from straighten.errors import PhotoError, Skip
from straighten.formats import open_media, stays_on_disk
from straighten.formats.base import Media
from straighten.pipeline.jobs import Job
from straighten.pipeline.shots import Header, Item
from straighten.reasons import Reason
from straighten.storage import files
from straighten.storage.files import Source
from straighten.storage.history import History

# Of files as they are stored, of pixels being worked on, and of both kept for the correction.
FILE_BYTES, WORK_BYTES, KEPT_BYTES = 300_000_000, 1_200_000_000, 350_000_000
# The picture, its result, and that result encoded. Deep samples also pass through floats.
_COPIES_TO_CORRECT, _COPIES_IF_DEEP = 3, 6


def source_of(job: Job) -> Source:
    source = Source.read(job.path, stays_on_disk)
    if job.sha256 in (None, source.sha256):
        return source
    backup = History.of(source.path).backup_of(job.sha256, source.sha256)
    if not backup or not files.exists(backup):
        raise PhotoError("it has changed since these decisions were made", Reason.CHANGED)
    return Source.read(backup, stays_on_disk)


def _again(source: Source) -> files.Content:
    with source.path.open("rb", buffering=0) as file:
        stays = stays_on_disk(file.read(64))
        file.seek(0)
        content = source.path if stays else file.readall()
    if not source.is_unchanged():
        raise Skip("something else changed it meanwhile", Reason.CHANGED)
    return content


class Reader:
    def __init__(self, *, keeps_all: bool) -> None:
        self._files, self._work = Budget(FILE_BYTES), Budget(WORK_BYTES)
        self._kept, self._keeps_all = Budget(KEPT_BYTES), keeps_all
        self._costs: dict[Item, int] = {}

    @contextmanager
    def first(self, item: Item) -> Iterator[Media]:
        """To look at it. Reading again is cheap, but decoding again is not."""
        size = item.job.path.stat().st_size
        with self._files.hold(size), ExitStack() as stack:
            source = source_of(item.job)
            item.source = source.on_disk()
            media = stack.enter_context(open_media(source.content))
            item.header = Header.of(media)
            with self._work.hold(media.preview_bytes):
                yield media
            cost = size + media.decoded_bytes * media.keeps_pixels
            is_worth_it = isinstance(source.content, bytes) and (
                media.keeps_pixels or self._keeps_all
            )
            if is_worth_it and self._kept.take(cost):
                item.media, self._costs[item] = media, cost

    @contextmanager
    def again(self, item: Item) -> Iterator[Media]:
        """To correct it."""
        assert item.source
        with (
            self._files.hold(0 if item.media else item.source.status.st_size),
            ExitStack() as stack,
        ):
            media = item.media or stack.enter_context(open_media(_again(item.source)))
            copies = _COPIES_IF_DEEP if media.pixel_bytes > 4 else _COPIES_TO_CORRECT
            with self._work.hold(copies * media.decoded_bytes):
                yield media
            self.drop(item)

    def drop(self, item: Item) -> None:
        item.media = None
        self._kept.give(self._costs.pop(item, 0))
