"""Open what `--live` names: a camera, a file or a stream."""

import itertools
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from straighten.decide.motion.evidence import Frame
from straighten.errors import PhotoError, needs_extra

try:
    import av
    from av.container import InputContainer
except ImportError as missing:
    raise PhotoError(str(needs_extra("video", "video"))) from missing

from straighten.formats.video.decoding import (
    Decoder,
    Picture,
    picture_streams,
    shown_frames,
    told_as,
)

PATIENCE = 10.0  # Seconds of silence after which a stream counts as gone.


def is_camera(source: str) -> bool:
    if "://" in source:
        return False
    named = source.isdecimal() or source.startswith("video=")
    return Path(source).is_char_device() or (named and not Path(source).is_file())


def _camera(source: str) -> tuple[str, str, dict[str, str]]:
    """FFmpeg's name for it, its driver, and the driver's options."""
    if sys.platform == "darwin":
        return source.removeprefix("video="), "avfoundation", {"framerate": "30"}
    if sys.platform == "win32":
        return source, "vfwcap" if source.isdecimal() else "dshow", {}
    device = f"/dev/video{source}" if source.isdecimal() else source
    if not Path(device).exists():
        raise PhotoError(f"there is no camera at {device}")
    return device, "v4l2", {}


def _open(source: str) -> InputContainer:
    name, driver, options = source, None, dict[str, str]()
    if is_camera(source):
        name, driver, options = _camera(source)
    elif "://" not in source:
        name = str(Path(source).absolute())
    return av.open(name, "r", driver, options, timeout=PATIENCE)


def _decoded(source: InputContainer) -> Iterator[av.VideoFrame]:
    """A stream joined midway, or one that drops packets, recovers at its next key frame."""
    stream = picture_streams(source)[0]
    decoder = Decoder(stream)
    for packet in source.demux(stream):
        with suppress(av.InvalidDataError):
            yield from decoder.frames(packet)


def live_frames(source: str) -> Iterator[Frame]:
    with told_as("the source cannot be read"), _open(source) as opened:
        frames = _decoded(opened)
        first = next(frames, None)
        if first is None:
            raise PhotoError("the source gave no picture")
        picture = Picture.of(picture_streams(opened)[0], first)
        yield from shown_frames(picture, itertools.chain([first], frames))
