"""Clips, cameras and streams. Light to import: PyAV is loaded when frames are needed."""

from straighten.formats.video.containers import container_of


def is_video(head: bytes) -> bool:
    """From a file's first 64 bytes."""
    return container_of(head) is not None
