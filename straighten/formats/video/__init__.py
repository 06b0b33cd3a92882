"""Level the horizon through a clip, or live. Light to import: only its modules need PyAV."""

from straighten.formats.video.containers import container_of


def is_video(head: bytes) -> bool:
    """From a file's first 64 bytes."""
    return container_of(head) is not None
