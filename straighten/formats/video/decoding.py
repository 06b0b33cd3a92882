"""Open a video, and see its frames as a player shows them."""

import functools
import heapq
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import ColorTrc, VideoReformatter

from straighten.cores import usable_cores
from straighten.decide.motion.evidence import Frame, Pixels
from straighten.errors import PhotoError, Skip
from straighten.formats.base import check_size
from straighten.formats.video.containers import DAMAGED, Container
from straighten.formats.video.flags import flagged_orientation
from straighten.geometry import Size, displayed_size, mirror_and_turn

# What rides on the frames, and would not survive a new encoding.
_RIDERS = {
    "ICC_PROFILE": "ICC profile",
    "A53_CC": "closed captions",
}
# Measured on each frame as a whole, so a crop would falsify them. The picture is HDR without them.
_DYNAMIC_HDR = {
    "DOVI_RPU_BUFFER": "Dolby Vision",
    "DYNAMIC_HDR_PLUS": "HDR10+",
    "DYNAMIC_HDR_VIVID": "HDR Vivid",
}
_DEEP_CODECS = ("hevc", "vp9", "av1", "h264", "ffv1")


@contextmanager
def told_as(problem: str) -> Iterator[None]:
    """FFmpeg's failures, as one line."""
    try:
        yield
    except av.FFmpegError as failure:
        raise PhotoError(f"{problem} ({str(failure.strerror).lower()})") from failure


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


def shown_frames(picture: Picture, frames: Iterable[av.VideoFrame]) -> Iterator[Frame]:
    """For frames from a `Decoder`."""
    mirrored, turn = mirror_and_turn(picture.orientation)
    # Setting a scaler up costs more than a frame does, so each size keeps its own.
    scalers = functools.cache(lambda *_: VideoReformatter())

    def shrunk(frame: av.VideoFrame, pixel_format: str, longest: int) -> Pixels:
        scale = min(1, longest / max(picture.size))
        width, height = (max(1, round(side * scale)) for side in picture.size)
        pixels = (
            scalers(pixel_format, longest)
            .reformat(frame, width, height, pixel_format, interpolation="AREA", threads=1)
            .to_ndarray()
        )
        shown = np.rot90(pixels[:, ::-1] if mirrored else pixels, turn // 90)
        return np.ascontiguousarray(shown, np.uint8)

    for frame in frames:
        assert frame.time is not None
        grey, colour = (functools.partial(shrunk, frame, each) for each in ("gray", "rgb24"))
        yield Frame(frame.time, grey, colour)


def _riders(frame: av.VideoFrame) -> set[str]:
    return {data.type.name for data in frame.side_data.values()}


def _check_flat(streams: list[av.VideoStream], frame: av.VideoFrame) -> None:
    """Not even a quarter turn is safe for a video that is more than one plain picture."""
    if len(streams) > 1:
        raise Skip("it has more than one video track")
    if _riders(frame) & {"SPHERICAL", "STEREO3D"}:
        raise Skip("360° and 3D videos are not supported")


def _lost_by_encoding(stream: av.VideoStream, frame: av.VideoFrame) -> str | None:
    """What this video has that a new encoding would not keep."""
    components = frame.format.components
    bits = max(component.bits for component in components)
    tags = {name.lower(): value for name, value in stream.metadata.items()}
    codec, riders = stream.cctx.codec.canonical_name, _riders(frame)
    has = {
        # Without a known transfer, its colours mean nothing to a player that lacks that data.
        "Dolby Vision": "DOVI_RPU_BUFFER" in riders and frame.color_trc == ColorTrc.UNSPECIFIED,
        "HDR mastering data": "MASTERING_DISPLAY_METADATA" in riders and codec != "hevc",
        f"{bits}-bit depth": bits > 8
        and not (bits == 10 and codec in _DEEP_CODECS and frame.format.name.startswith("yuv")),
        "transparency": any(each.is_alpha for each in components) or tags.get("alpha_mode") == "1",
        "interlacing": frame.interlaced_frame,
    }
    lost = [name for name, present in has.items() if present]
    lost += [name for rider, name in _RIDERS.items() if rider in riders]
    return lost[0] if lost else None


class Reel:
    """A file's moving picture, as FFmpeg reads it."""

    def __init__(self, path: Path, container: Container) -> None:
        self._path, self.container = path, container
        with told_as(DAMAGED), self.open() as source:
            streams = picture_streams(source)
            self.size = streams[0].cctx.width, streams[0].cctx.height
            check_size(self.size)
            first = next(frames_of(source), None)
            if first is None:
                raise PhotoError(DAMAGED)
            _check_flat(streams, first)
            self.picture = Picture.of(streams[0], first)
            self.lost_by_encoding = _lost_by_encoding(streams[0], first)
            self.dynamic_hdr = [
                name for rider, name in _DYNAMIC_HDR.items() if rider in _riders(first)
            ]
            self.seconds = (source.duration or 0) / av.time_base
        self.orientation = self.picture.orientation
        self.first = next(shown_frames(self.picture, [first]))

    def open(self) -> InputContainer:
        """With a full path and a named format, no file passes for a URL or a playlist."""
        return av.open(str(self._path.absolute()), "r", self.container.demuxer)

    def _decoded(self) -> Iterator[av.VideoFrame]:
        with told_as(DAMAGED), self.open() as source:
            for frame in frames_of(source):
                self.picture.check_shape(frame)
                yield frame

    def frames(self) -> Iterator[Frame]:
        return shown_frames(self.picture, self._decoded())
