"""Write a video through FFmpeg: the picture encoded anew or copied, and all else copied."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer, OutputContainer
from av.stream import Disposition, Stream
from av.video.reformatter import VideoReformatter

from straighten.cores import usable_cores
from straighten.formats.video import mp4
from straighten.formats.video.containers import DAMAGED
from straighten.formats.video.decoding import Decoder, Reel, picture_streams, told_as
from straighten.formats.video.flags import flag_for
from straighten.formats.video.warping import COLOUR_TAGS, Warper

# For each codec that stays what it is: its encoder, at a quality where the loss is hard to see.
_ENCODERS = {
    # Without force-cfr, x264 states the clock's rate as the frame rate. It moves no time stamp.
    "h264": ("libx264", {"crf": "17", "preset": "fast", "x264-params": "force-cfr=1"}),
    "hevc": ("libx265", {"crf": "18", "preset": "fast", "x265-params": "log-level=none"}),
    "vp8": ("libvpx", {"crf": "6", "b": "200M", "qmax": "16", "cpu-used": "3"}),
    "vp9": ("libvpx-vp9", {"crf": "18", "b": "0", "cpu-used": "4", "row-mt": "1"}),
    "av1": ("libsvtav1", {"crf": "20", "preset": "8"}),
    "mpeg4": ("mpeg4", {"qmin": "2", "qmax": "2"}),
    "mjpeg": ("mjpeg", {"qmin": "2", "qmax": "2"}),
    "ffv1": ("ffv1", {}),
}
# Quality 80 is about the default, and 1 is near the top of x264's scale.
_CRF_A_QUALITY = 0.43
_PLANAR = ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "gbrp", "gray")
# SVT-AV1 prints its settings unless told to keep to fatal errors.
os.environ.setdefault("SVT_LOG", "0")


def _encoder_for(stream: av.VideoStream) -> tuple[str, dict[str, str]]:
    codec = stream.cctx.codec.canonical_name
    assert stream.time_base
    # MPEG-4 Part 2 cannot count time as finely as its containers can.
    too_fine = codec == "mpeg4" and stream.time_base.denominator > 0xFFFF
    return _ENCODERS[codec if codec in _ENCODERS and not too_fine else "h264"]


def _pixel_format(stream: av.VideoStream, encoder: str) -> str:
    """The video's own, or else the nearest that has as much colour detail."""
    accepted = {each.name for each in av.Codec(encoder, "w").video_formats or ()}
    own = stream.cctx.format
    assert own
    if own.name.removesuffix("10le") in _PLANAR and own.name in accepted:
        return own.name
    chroma = own.chroma_width(4) * own.chroma_height(4)
    nearest = "gbrp" if own.is_rgb else "yuv420p" if chroma <= 4 else "yuv422p"
    fitting = (nearest, "yuv444p") if own.is_rgb or chroma <= 8 else ("yuv444p",)
    depth = "10le" if own.components[0].bits > 8 else ""
    return next((name + depth for name in fitting if name + depth in accepted), f"yuv420p{depth}")


def _static_hdr(frame: av.VideoFrame) -> str:
    """The mastering display and the light levels, as parameters of x265."""
    text = ""
    if mastering := frame.side_data.get("MASTERING_DISPLAY_METADATA"):
        above, below = np.frombuffer(bytes(mastering), np.int32, 20).reshape(10, 2).T
        values = np.rint(above / np.maximum(below, 1) * ([50_000] * 8 + [10_000] * 2)).astype(int)
        text += ":master-display=G({2},{3})B({4},{5})R({0},{1})WP({6},{7})L({9},{8})".format(
            *values
        )
    if levels := frame.side_data.get("CONTENT_LIGHT_LEVEL"):
        text += ":max-cll={},{}".format(*np.frombuffer(bytes(levels), np.uint32, 2))
    return text


class _Encoder:
    """Turns the packets of the old picture into those of the new."""

    def __init__(self, output: OutputContainer, old: av.VideoStream, warper: Warper) -> None:
        name, options = _encoder_for(old)
        if output.format.name == "avi":
            options = {**options, "bf": "0"}  # It has no times for reordered frames.
        if warper.quality and "crf" in options:
            options = {**options, "crf": str(round(_CRF_A_QUALITY * (100 - warper.quality)) + 8)}
        rate = old.guessed_rate or old.average_rate
        stream = output.add_stream(name, rate, dict(options), time_base=old.time_base)
        assert isinstance(stream, av.VideoStream)
        stream.cctx.width, stream.cctx.height = warper.size
        stream.cctx.pix_fmt = _pixel_format(old, name)
        stream.cctx.thread_count = usable_cores()
        stream.cctx.thread_type = "AUTO"
        if name == "libx265" and output.format.name in ("mp4", "mov"):
            stream.cctx.codec_tag = "hvc1"  # Apple's players know no other.
        self.stream, self._warper = stream, warper
        self._decoder, self._converter = Decoder(old), VideoReformatter()
        self._durations: dict[int | None, int] = {}

    def _planar(self, frame: av.VideoFrame) -> av.VideoFrame:
        wanted = self.stream.cctx.format
        assert wanted
        if frame.format.is_rgb and not wanted.is_rgb:
            return self._converter.reformat(
                frame, format=wanted.name, dst_colorspace=1, dst_color_range="MPEG"
            )
        return self._converter.reformat(frame, format=wanted.name)

    def _encoded(self, frame: av.VideoFrame | None) -> Iterator[av.Packet[Any]]:
        for packet in self.stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)
            yield packet

    def packets(self, old: av.Packet[Any]) -> Iterator[av.Packet[Any]]:
        for frame in self._decoder.frames(old):
            self._durations[frame.pts] = frame.duration
            warped = self._warper(self._planar(frame))
            if not self.stream.cctx.is_open:
                for tag in COLOUR_TAGS:
                    setattr(self.stream.cctx, tag, getattr(warped, tag))
                if given := self.stream.cctx.options.get("x265-params"):
                    self.stream.cctx.options["x265-params"] = f"{given}{_static_hdr(frame)}"
            yield from self._encoded(warped)

    def last_packets(self) -> Iterator[av.Packet[Any]]:
        return self._encoded(None)


@contextmanager
def _created(target: Path, muxer: str, options: dict[str, str]) -> Iterator[OutputContainer]:
    with (
        told_as("the new video could not be made"),
        av.open(str(target.absolute()), "w", muxer, container_options=options) as output,
    ):
        yield output


def _encode_picture(source: InputContainer, warper: Warper, target: Path, timescale: int) -> None:
    """An MP4 file of the new picture alone, whose edit list counts in `timescale`."""
    old = picture_streams(source)[0]
    assert old.time_base
    scales = {"movie_timescale": timescale, "video_track_timescale": old.time_base.denominator}
    muxer = "mov" if old.cctx.name == "mjpeg" else "mp4"
    with _created(target, muxer, {name: str(scale) for name, scale in scales.items()}) as output:
        encoder = _Encoder(output, old, warper)
        for packet in source.demux(old):
            output.mux(list(encoder.packets(packet)))
        output.mux(list(encoder.last_packets()))


def replace_picture(reel: Reel, movie: mp4.Movie, warper: Warper, target: Path) -> None:
    """The movie with a new picture, and all else byte for byte."""
    encoded = target.with_name(f"{target.name}.picture")
    try:
        with told_as(DAMAGED), reel.open() as source:
            _encode_picture(source, warper, encoded, movie.timescale)
        mp4.replace_picture(movie, mp4.Movie.read(encoded), warper.orientation, warper.size, target)
    finally:
        encoded.unlink(missing_ok=True)


def _attach_cover(output: OutputContainer, reel: Reel, cover: Stream) -> None:
    """FFmpeg reads Matroska's cover art as a stream, but would write that as a video track."""
    with reel.open() as source:
        data = bytes(next(source.demux(cover.index)))
    output.add_attachment(cover.metadata["filename"], cover.metadata["mimetype"], data)


def rewrite(reel: Reel, target: Path, orientation: int, warper: Warper | None) -> None:
    """The whole file with a new rotation flag and, given a `warper`, a new picture."""
    container = reel.container
    options = {"mpegts_copyts": "1"} if container.muxer == "mpegts" else {}
    with reel.open() as source, _created(target, container.muxer, options) as output:
        picture = picture_streams(source)[0]
        output.metadata.update(source.metadata)
        output.set_chapters(source.chapters())
        encoder, copies = None, {}
        for old in source.streams:
            new: Stream
            if old.disposition & Disposition.attached_pic and container.demuxer == "matroska":
                _attach_cover(output, reel, old)
                continue
            if old is picture and warper:
                encoder = _Encoder(output, picture, warper)
                new = encoder.stream
            else:
                new = copies[old.index] = output.add_stream_from_template(old, opaque=True)
            new.metadata.update(old.metadata)
            new.disposition = old.disposition
            if old is picture and isinstance(new, av.VideoStream):
                new.set_display_matrix(flag_for(orientation))

        # The header needs the first frame's colours, so what comes before that frame waits.
        waiting: list[av.Packet[Any]] = []
        for packet in source.demux():
            if encoder and packet.stream is picture:
                waiting += encoder.packets(packet)
            elif packet.size and packet.stream_index in copies:
                packet.stream = copies[packet.stream_index]
                waiting.append(packet)
            if not encoder or encoder.stream.cctx.is_open:
                output.mux(waiting)
                waiting.clear()
        if encoder:
            output.mux(list(encoder.last_packets()))
