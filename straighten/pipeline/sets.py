"""Join the shots of a bracket, a focus stack or a burst on a tripod."""

from collections.abc import Iterable

from straighten.decide.evidence import Evidence
from straighten.pipeline.shots import Item, Shot

LONGEST_PAUSE = 30.0  # Seconds between the end of one exposure and the start of the next.
# A tripod's play, in degrees and in lengths of the frame, and a lens's breathing as it focuses.
STILL_ROTATION, STILL_SHIFT, STILL_ZOOM = 0.1, 0.004, 0.04


def _settings(shot: Shot) -> tuple[str, ...] | None:
    """What the frames of a set share. None for a shot that cannot be in one."""
    item = shot.judged[0]
    evidence = item.evidence[0] if len(item.evidence) == 1 else None
    if item.capture.time is None or not isinstance(evidence, Evidence) or not evidence.scene:
        return None
    if any(each.failure or each.levelled for each in shot.items) or not item.header:
        return None
    shared = (item.job.path.parent, item.capture.device, item.capture.focal_length)
    return tuple(map(str, (*shared, item.header.shown_size, item.header.is_raw)))


def _stood_still(one: Item, other: Item) -> bool:
    from straighten.estimators.alignment import movement

    moved = one.thumbnail and other.thumbnail and movement(one.thumbnail, other.thumbnail)
    return bool(
        moved
        and abs(moved.rotation) <= STILL_ROTATION
        and moved.shift <= STILL_SHIFT
        and abs(moved.zoom - 1) <= STILL_ZOOM
    )


def _continues(earlier: list[Item], item: Item) -> bool:
    last = earlier[-1].capture
    exposing = max(last.exposure or 0, item.capture.exposure or 0)
    # Noise reduction takes as long again as the exposure.
    if (item.capture.time or 0) - (last.time or 0) > LONGEST_PAUSE + 2 * exposing:
        return False
    # The darkest and the brightest frame may have nothing in common, but each has with the first.
    return any(
        _stood_still(each, item) for each in dict.fromkeys([earlier[-1], earlier[0], *earlier[-2:]])
    )


def joined(shots: Iterable[Shot]) -> list[Shot]:
    """In the order of their first shots."""
    shots = list(shots)
    timed = [(key, shot.judged[0].capture.time, shot) for shot in shots if (key := _settings(shot))]
    absorbed: set[Shot] = set()
    last_key, last = None, None
    for key, _, shot in sorted(timed, key=lambda each: each[:2]):
        if last and key == last_key and _continues(last.judged, shot.judged[0]):
            for between in last.judged[1:-2]:
                between.thumbnail = None
            last.judged += shot.judged
            last.followers += shot.followers
            absorbed.add(shot)
        else:
            last_key, last = key, shot
    return [shot for shot in shots if shot not in absorbed]
