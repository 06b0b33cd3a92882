"""Set the orientation in a JPEG XL codestream's header, which is packed bit by bit."""

import struct

_HEAD_BYTES = 64
# Each of a number's four codings, which two bits choose between: its bits, and what is added.
Codings = tuple[tuple[int, int], ...]
_SIDE: Codings = ((9, 1), (13, 1), (18, 1), (30, 1))
_INTEGER_DEPTH: Codings = ((0, 8), (0, 10), (0, 12), (6, 1))
_FLOAT_DEPTH: Codings = ((0, 32), (0, 16), (0, 24), (6, 1))
_CHANNELS: Codings = ((0, 0), (0, 1), (4, 2), (12, 1))
_CHOICE: Codings = ((0, 0), (0, 1), (4, 2), (6, 18))
_SHIFT: Codings = ((0, 0), (0, 3), (0, 4), (3, 1))
_NAME: Codings = ((0, 0), (4, 0), (5, 16), (10, 48))
_COORDINATE: Codings = ((19, 0), (19, 0), (20, 0), (21, 0))
_GREY, _XYB, _CUSTOM, _ALPHA = 1, 2, 2, 0


def _bits(value: int, count: int) -> str:
    return f"{value:0{count}b}"[::-1]


# The defaults, spelled out, so that with the orientation exactly seven bytes are added.
_TONE_MAPPING = "0" + _bits(struct.unpack("<H", struct.pack("<e", 255))[0], 16) + "0" * 33
# Whole numbers of 8 bits, no extra channel, XYB, sRGB, default tone mapping and no extension.
_DEFAULTS = "000" + "1" + "00" + "1" + "1" + "1" + "00"


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.bits, self.position = "".join(_bits(byte, 8) for byte in data), 16

    def take(self, count: int = 1) -> int:
        self.position += count
        if self.position > len(self.bits):
            raise ValueError("its header is unusually long")
        return int(self.bits[self.position - count : self.position][::-1] or "0", 2)

    def number(self, codings: Codings = _CHOICE) -> int:
        count, offset = codings[self.take(2)]
        return self.take(count) + offset

    def pass_size(self) -> None:
        is_small = self.take()
        self.take(5) if is_small else self.number(_SIDE)
        if not self.take(3):
            self.take(5) if is_small else self.number(_SIDE)

    def pass_depth(self) -> None:
        is_float = self.take()
        self.number(_FLOAT_DEPTH if is_float else _INTEGER_DEPTH)
        self.take(4 * is_float)

    def pass_channel(self) -> None:
        if not self.take():
            if self.number() != _ALPHA:
                raise ValueError("it has channels besides colour and alpha")
            self.pass_depth()
            self.number(_SHIFT)
            self.take(8 * self.number(_NAME) + 1)

    def pass_colours(self) -> None:
        if self.take():
            return
        has_profile, space = self.take(), self.number()
        if has_profile:
            return
        for count, is_stated in ((1, space != _XYB), (3, space not in (_GREY, _XYB))):
            points = count if is_stated and self.number() == _CUSTOM else 0
            for _ in range(2 * points):
                self.number(_COORDINATE)
        if space != _XYB:
            self.take(24) if self.take() else self.number()
        self.number()


def with_orientation(codestream: bytes, orientation: int) -> bytes:
    """Every coded pixel stays as it is. Raises `ValueError` for a header that cannot take one."""
    reader = _Reader(codestream[:_HEAD_BYTES])
    reader.pass_size()
    bits, start, fields = reader.bits, reader.position, "01" + _bits(orientation - 1, 3)
    if reader.take():
        if not reader.take():
            raise ValueError("it has colour transforms of its own")
        head = bits[:start] + fields + "000" + _DEFAULTS + "1"
        bits = head + "0" * (-len(head) % 8) + bits[-(-reader.position // 8) * 8 :]
    elif reader.take():
        bits = bits[:start] + fields + bits[start + len(fields) :]
    else:
        reader.pass_depth()
        reader.take()
        for _ in range(reader.number(_CHANNELS)):
            reader.pass_channel()
        reader.take()
        reader.pass_colours()
        end = reader.position
        bits = bits[:start] + fields + "000" + bits[start + 2 : end] + _TONE_MAPPING + bits[end:]
    return int(bits[::-1], 2).to_bytes(len(bits) // 8, "little") + codestream[_HEAD_BYTES:]
