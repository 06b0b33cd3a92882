"""The same way through the steps for a photo that is no file: bytes, an image or an array."""

from dataclasses import replace
from pathlib import Path

from straighten.decide.habits import Habits
from straighten.errors import CannotTilt, Skip
from straighten.formats import open_photo
from straighten.formats.base import Media
from straighten.formats.metadata.capture import capture_of
from straighten.options import Options
from straighten.pipeline import correcting
from straighten.pipeline.failures import failed
from straighten.pipeline.jobs import Job
from straighten.pipeline.looking import evidence_in
from straighten.pipeline.plans import Plan, plans_for, result_of
from straighten.pipeline.shots import Header, Item
from straighten.results import Result
from straighten.storage.files import digest

NO_PATH = Path("-")


def plan_for(media: Media, options: Options) -> Plan:
    capture = capture_of(media)
    item = Item(Job(NO_PATH), 0, header=Header.of(media), capture=capture)
    if options.angle is None:
        item.evidence = evidence_in(media, None, capture, options)
    else:
        media.check_whole()
    plan = plans_for([item], options, Habits())[0]
    try:
        return correcting.fitted(plan, item, media, options)
    except CannotTilt as obstacle:
        return correcting.fitted(plan.without_tilt(obstacle), item, media, options)


def result_for(media: Media, plan: Plan) -> Result:
    return result_of(NO_PATH, plan, Header.of(media).shown_size)


def straighten_bytes(data: bytes, options: Options) -> tuple[bytes, Result]:
    """Raises `PhotoError` for bad data. A photo that is skipped comes back as it is."""
    new = data
    try:
        photo = open_photo(data)
        plan = plan_for(photo, options)
        if plan.leading.status == "straightened" and not options.dry_run:
            try:
                new, plan = correcting.corrected_bytes(photo, plan)
            except CannotTilt as obstacle:
                new, plan = correcting.corrected_bytes(photo, plan.without_tilt(obstacle))
        result = result_for(photo, plan)
    except Skip as skip:
        result = failed(NO_PATH, skip)
    return new, replace(result, sha256=digest(data))
