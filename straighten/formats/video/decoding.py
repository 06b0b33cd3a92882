"""Open a video, and see its frames as a player shows them."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from straighten.cores import usable_cores
from straighten.errors import PhotoError, Skip
from straighten.formats.video.containers import Container
from straighten.formats.video.flags import flagged_orientation
from straighten.geometry import Size, displayed_size, mirror_and_turn

try:
    import av
    from av.container import InputContainer
    from av.stream import Disposition
    from av.video.reformatter import ColorTrc, VideoReformatter
except ImportError as missing:
    raise PhotoError(
        "video needs the `video` extra: run `pip install '.[video]'` in straighten's source"
        " folder, or `pip install av`"
    ) from missing

Pixels = NDArray[np.uint8]

DAMAGED = "the video is damaged or cut short"
# What rides on the frames, and would not survive a new encoding.
_RIDERS = {
    "MASTERING_DISPLAY_METADATA": "HDR",
    "DOVI_RPU_BUFFER": "Dolby Vision",
    "ICC_PROFILE": "ICC profile",
    "A53_CC": "closed captions",
}


@contextmanager
def told_as(problem: str) -> Iterator[None]:
    """FFmpeg's failures, as one line."""
    try:
        yield
    except av.FFmpegError as failure:
        raise PhotoError(f"{problem} ({str(failure.strerror).lower()})") from failure


def open_file(path: Path, container: Container) -> InputContainer:
    """With a full path and a named format, no file passes for a URL or a playlist."""
    return av.open(str(path.absolute()), "r", container.demuxer)


def picture_streams(source: InputContainer) -> list[av.VideoStream]:
    """The moving pictures, which cover art is not."""
    streams = [s for s in source.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise Skip("it has no moving picture")
    if streams[0].cctx is None:
        raise Skip("its video codec is not supported")
    return streams


class Decoder:
    """Gives every frame a time stamp later than the last one's."""

    def __init__(self, stream: av.VideoStream) -> None:
        stream.cctx.thread_count = usable_cores()
        stream.cctx.thread_type = "AUTO"
        # AVI records only when each packet is due, so reordered frames take those times in turn.
        self._in_turn = stream.container.format.name == "avi"
        self._due: list[int] = []
        self._last: int | None = None
        self._time_base = stream.time_base

    def frames(self, packet: av.Packet[av.VideoStream]) -> Iterator[av.VideoFrame]:
        if self._in_turn and packet.size and packet.dts is not None:
            heapq.heappush(self._due, packet.dts)
        for frame in packet.decode():
            stamp = heapq.heappop(self._due) if self._due else frame.pts
            if self._last is not None and (stamp is None or stamp <= self._last):
                stamp = self._last + (frame.duration if stamp is None and frame.duration else 1)
            frame.pts = self._last = stamp or 0
            frame.time_base = self._time_base
            yield frame


def time_of(frame: av.VideoFrame) -> float:
    """In seconds, of a frame from a `Decoder`."""
    assert frame.time is not None
    return frame.time


def frames_of(source: InputContainer) -> Iterator[av.VideoFrame]:
    stream = picture_streams(source)[0]
    decoder = Decoder(stream)
    for packet in source.demux(stream):
        yield from decoder.frames(packet)


@dataclass(frozen=True)
class Picture:
    """How a stream's frames are shown."""

    size: Size  # As stored, but stretched to square pixels.
    orientation: int  # The rotation flag, as an EXIF orientation.
    stored_shape: float

    @classmethod
    def of(cls, stream: av.VideoStream, frame: av.VideoFrame) -> Picture:
        pixel = float(stream.sample_aspect_ratio or 1)
        size = round(frame.width * max(pixel, 1)), round(frame.height / min(pixel, 1))
        flag = frame.side_data.get("DISPLAYMATRIX")
        orientation = flagged_orientation(np.frombuffer(bytes(flag), np.int32)) if flag else 1
        return cls(size, orientation, frame.width / frame.height)

    @property
    def shown_size(self) -> Size:
        return displayed_size(self.size, self.orientation)

    def check_shape(self, frame: av.VideoFrame) -> None:
        """A call's recording may change its resolution, which scaling makes up for."""
        if abs(frame.width / frame.height / self.stored_shape - 1) > 0.02:
            raise Skip("its picture changes shape partway")


class Shrinker:
    """Frames as displayed, at most `longest` pixels a side, in `gray` or `rgb24`."""

    def __init__(self, picture: Picture, longest: int, pixel_format: str) -> None:
        scale = min(1, longest / max(picture.size))
        self._width, self._height = (max(1, round(side * scale)) for side in picture.size)
        self._mirrored, self._turn = mirror_and_turn(picture.orientation)
        self._format = pixel_format
        self._scaler = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Pixels:
        pixels = self._scaler.reformat(
            frame, self._width, self._height, self._format, interpolation="AREA", threads=1
        ).to_ndarray()
        shown = np.rot90(pixels[:, ::-1] if self._mirrored else pixels, self._turn // 90)
        return np.ascontiguousarray(shown, np.uint8)


def _riders(frame: av.VideoFrame) -> set[str]:
    return {data.type.name for data in frame.side_data.values()}


def check_flat(streams: list[av.VideoStream], frame: av.VideoFrame) -> None:
    """Not even a quarter turn is safe for a video that is more than one plain picture."""
    if len(streams) > 1:
        raise Skip("it has more than one video track")
    if _riders(frame) & {"SPHERICAL", "STEREO3D"}:
        raise Skip("360° and 3D videos are not supported")


def lost_by_encoding(stream: av.VideoStream, frame: av.VideoFrame) -> str | None:
    """What this video has that a new encoding would not keep."""
    components = frame.format.components
    bits = max(component.bits for component in components)
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    has = {
        "HDR": frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67),
        f"{bits}-bit depth": bits > 8,
        "transparency": any(each.is_alpha for each in components) or tags.get("alpha_mode") == "1",
        "interlacing": frame.interlaced_frame,
    }
    lost = [name for name, present in has.items() if present]
    lost += [name for rider, name in _RIDERS.items() if rider in _riders(frame)]
    return lost[0] if lost else None
