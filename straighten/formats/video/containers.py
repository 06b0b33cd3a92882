"""Tell a video's container from its first bytes."""

import re
from dataclasses import dataclass

HEAD_BYTES = 64
DAMAGED = "the video is damaged or cut short"


@dataclass(frozen=True)
class Container:
    demuxer: str  # FFmpeg's names.
    muxer: str
    has_rotation_flag: bool = False

    @property
    def has_boxes(self) -> bool:
        return self.demuxer == "mov"


# Photos and sound files are made of the same boxes as MP4.
_OTHER_BRANDS = rb"hei[cxms]|hev[cxms]|avi[fs]|mif1|msf1|crx |jxl |jp2 "
_SIGNATURES = {
    rb".{4}ftypqt  |\0.{3}(moov|wide|free|skip)|.{4}mdat": Container("mov", "mov", True),
    rb"\0.{3}ftyp(?!M4[ABP] |(.{4}){0,8}(%b))" % _OTHER_BRANDS: Container("mov", "mp4", True),
    rb"\x1aE\xdf\xa3.*webm": Container("matroska", "webm", True),
    rb"\x1aE\xdf\xa3": Container("matroska", "matroska", True),
    rb"RIFF.{4}AVI ": Container("avi", "avi"),
    rb"FLV\x01": Container("flv", "flv"),
    # A transport stream opens with a table of its programmes, after a time stamp on camcorders.
    rb"(.{4})?G\x40[\0\x11][\x10-\x1f]\0[\0\x42]": Container("mpegts", "mpegts"),
}


def container_of(head: bytes) -> Container | None:
    head = head[:HEAD_BYTES]
    found = (kind for mark, kind in _SIGNATURES.items() if re.match(mark, head, re.DOTALL))
    return next(found, None)


def promised_length(head: bytes) -> int:
    """How long an AVI or Matroska file says that it is, at least; 0 if it does not say."""
    if head.startswith(b"RIFF"):
        length = int.from_bytes(head[4:8], "little")
        return 0 if length == 0xFFFFFFFF else length
    segment = re.match(rb"\x1aE\xdf\xa3.*?\x18S\x80g([^\0].{7})", head, re.DOTALL)
    if not segment:
        return 0
    # The first set bit tells the number's width, and all ones stand for a live recording.
    width = 9 - segment[1][0].bit_length()
    unknown = (1 << 7 * width) - 1
    length = int.from_bytes(segment[1][:width]) & unknown
    return 0 if length == unknown else segment.start(1) + width + length
