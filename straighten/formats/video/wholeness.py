"""Tell a clip that is cut short or ends in zeros, which FFmpeg reads as a shorter one."""

import os
from pathlib import Path

import av

from straighten.errors import PhotoError
from straighten.formats.video.containers import DAMAGED
from straighten.formats.video.decoding import Reel, picture_streams, told_as

# These pad a frame with zeros, or store black as zeros.
_MAY_END_IN_ZEROS = ("rawvideo", "mjpeg", "mpeg2video", "mpeg1video", "prores", "dnxhd", "dvvideo")
_ZEROS = bytes(48)
# Outside these, a file may end in padding, an index or silence.
_NEVER_PADDED = ("matroska", "flv", "mpegts")
_TRANSPORT_PACKETS = (188, 192, 204)
# In frames: how far a stated duration may lie past the last one.
_SLACK = 2.5


def _check_ending(path: Path, demuxer: str) -> None:
    with path.open("rb") as file:
        length = file.seek(0, os.SEEK_END)
        file.seek(max(0, length - len(_ZEROS)))
        if demuxer in _NEVER_PADDED and file.read() == _ZEROS:
            raise PhotoError(DAMAGED)
    if demuxer == "mpegts" and all(length % size for size in _TRANSPORT_PACKETS):
        raise PhotoError(DAMAGED)


def check_whole(reel: Reel, path: Path) -> None:
    """Reads every packet, and decodes none."""
    demuxer = reel.container.demuxer
    _check_ending(path, demuxer)
    with told_as(DAMAGED), reel.open() as source:
        picture = picture_streams(source)[0]
        may_end_in_zeros = picture.cctx.codec.canonical_name in _MAY_END_IN_ZEROS
        frame = 1 / float(picture.average_rate or picture.guessed_rate or 1)
        last, is_blank = 0.0, False
        for packet in (each for each in source.demux() if each.size):
            stamp = packet.dts if packet.pts is None else packet.pts
            end = float(((stamp or 0) + (packet.duration or 0)) * (packet.time_base or 0))
            last = max(last, end)
            if packet.stream is picture:
                is_blank = not may_end_in_zeros and memoryview(packet)[-len(_ZEROS) :] == _ZEROS
                if packet.is_corrupt and demuxer != "mpegts":
                    raise PhotoError(DAMAGED)
        stated = (source.duration or 0) / av.time_base
        if demuxer == "avi":  # FFmpeg works its duration out from what is left.
            stated = picture.frames * frame
    if is_blank or last < stated - max(_SLACK * frame, 0.1):
        raise PhotoError(DAMAGED)
