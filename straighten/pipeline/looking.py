"""Read the files that share a name, tell which of them are one shot, and gather its evidence."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from PIL import Image

from straighten.decide.evidence import Capture, Evidence
from straighten.errors import PhotoError, Skip
from straighten.formats.base import Media
from straighten.formats.metadata.capture import capture_of
from straighten.geometry import split_angle
from straighten.options import PREVIEW_PIXELS, Options
from straighten.pipeline.reading import Reader
from straighten.pipeline.shots import Header, Item, Shot
from straighten.reasons import Why
from straighten.storage import outputs
from straighten.storage.history import History

# Sees a shot's judged file as it came, on the thread that read it.
Onlooker = Callable[[Item, Media, Image.Image], None]

LONGEST_LIVE_SECONDS = 5.0
LARGEST_LIVE_BYTES = 30_000_000
# In degrees: how far a camera's JPEG may seem rotated against its RAW file's preview.
TWIN_ROTATION = 0.2


def evidence_in(
    media: Media, first: Image.Image | None, capture: Capture, options: Options
) -> list[Evidence | Why]:
    """For each page. `first` is the first page's preview, if it has been made."""
    from straighten.estimators.looking import look, watch

    if footage := media.footage():
        return [watch(footage, media.size, options)]
    options = replace(options, split=options.split and Header.of(media).cuts)
    found: list[Evidence | Why] = []
    for page in range(media.pages):
        shrunk_to = functools.partial(media.preview, page=page)
        try:
            preview = first if first and not page else shrunk_to(PREVIEW_PIXELS)
            found.append(look(preview, shrunk_to, capture, options))
        except Skip as skip:
            found.append(skip.why)
    if isinstance(found[0], Why) and all(isinstance(each, Why) for each in found):
        raise Skip(found[0].sentence, found[0].code)
    return found


def _was_levelled(item: Item) -> bool:
    assert item.source
    record = outputs.record_of(item.source.path, item.source.sha256)
    is_ours = bool(record and record.get("levelled"))
    return is_ours or History.of(item.source.path).was_levelled(item.source.sha256)


def _is_live(clip: Media, still_exif: bytes) -> bool:
    if clip.content_identifier and b"Apple iOS" in still_exif:
        return clip.content_identifier in still_exif
    return 0 < (clip.seconds or 0) <= LONGEST_LIVE_SECONDS


def _is_twin(item: Item, raw: Item, options: Options) -> bool:
    """Whether the RAW file's decision serves it too, as it does not once it has been corrected."""
    assert item.header
    if raw.failure or item.header.pages > 1 or options.split:
        return False
    if item.job.orders or options.angle is not None:
        return [o.applied for o in item.job.orders] == [o.applied for o in raw.job.orders]
    from straighten.estimators.alignment import movement

    assert item.thumbnail and raw.thumbnail
    moved = movement(raw.thumbnail, item.thumbnail)
    scene = raw.evidence[0].scene if isinstance(raw.evidence[0], Evidence) else None
    allowed = max(TWIN_ROTATION, abs(scene.tilt) / 2 if scene else 0)
    return bool(moved and abs(moved.rotation) <= allowed and not item.levelled)


class Looker:
    def __init__(self, options: Options, reader: Reader, onlooker: Onlooker | None) -> None:
        self._options, self._reader, self._onlooker = options, reader, onlooker

    def _needs_evidence(self, item: Item, media: Media) -> bool:
        if orders := item.job.orders:
            # One angle cannot describe a rocking clip, so an unedited one is judged again.
            return media.seconds is not None and bool(orders[0].applied)
        return self._options.angle is None

    def _is_told_to_tilt(self, item: Item) -> bool:
        orders = item.job.orders
        angle = orders[0].applied if orders else self._options.angle or 0
        return self._options.only != "turn" and bool(split_angle(angle)[1])

    def _preview(self, item: Item, media: Media) -> Image.Image | None:
        """Whatever else happens, something has to show that the file is whole."""
        options, is_clip = self._options, media.seconds is not None
        is_judged, tilts = self._needs_evidence(item, media), self._is_told_to_tilt(item)
        if is_clip or not (is_judged or tilts):
            media.check_whole()
        will_be_decoded = not (options.dry_run or options.sidecar or media.is_raw)
        is_needed = not is_clip and (is_judged or (tilts and not will_be_decoded))
        if not (is_needed or self._onlooker):
            return None
        try:
            return media.preview(PREVIEW_PIXELS)
        except Skip:
            if media.pages == 1 and media.seconds is None:
                raise
            return None

    def _look(self, item: Item, media: Media, raw: Item | None, is_shared: bool) -> bool:
        """Returns whether it follows `raw`."""
        item.capture = capture_of(media)
        preview, is_judged = self._preview(item, media), self._needs_evidence(item, media)
        if preview and is_judged and (is_shared or item.capture.time is not None):
            from straighten.estimators.alignment import thumbnail_of

            item.thumbnail = thumbnail_of(preview)
        if raw and _is_twin(item, raw, self._options):
            # A camera's JPEG has its tags in a form that can be read whatever the maker.
            raw.capture = item.capture if item.capture.device else raw.capture
            return True
        if is_judged:
            item.evidence = evidence_in(media, preview, item.capture, self._options)
        if self._onlooker and preview:
            self._onlooker(item, media, preview)
        return False

    def shots_in(self, items: Sequence[Item]) -> list[Shot]:
        """`items` share a stem: a RAW file first, and a clip last."""
        shots: list[Shot] = []
        still_exif = b""
        for item in items:
            follows = False
            try:
                if item.job.failure:
                    raise item.job.failure
                with self._reader.first(item) as media:
                    item.levelled = _was_levelled(item)
                    if item.is_companion and (follows := _is_live(media, still_exif)):
                        media.check_whole()
                    elif item.job.named or (media.seconds is None and not item.is_companion):
                        raw = items[0] if shots and not item.is_companion else None
                        follows = self._look(item, media, raw, len(items) > 1)
                        still_exif = media.exif or b""
                    else:
                        continue
            except Exception as failure:
                item.failure = failure
                follows = bool(shots) and _fails_its_shot(item)
                if item.is_companion and not follows and not item.job.named:
                    continue
            if follows:
                shots[-1 if item.is_companion else 0].followers.append(item)
            else:
                shots.append(Shot([item]))
        if isinstance(items[0].failure, PhotoError | OSError):
            return [
                Shot(
                    shots[0].judged, [*shots[0].followers, *(i for s in shots[1:] for i in s.items)]
                )
            ]
        return shots


def _fails_its_shot(item: Item) -> bool:
    """A damaged clip that is too large for a Live Photo's is none of the still's business."""
    if isinstance(item.failure, Skip):
        return False
    size = item.source.status.st_size if item.source else 0
    return not item.is_companion or 0 < size <= LARGEST_LIVE_BYTES
