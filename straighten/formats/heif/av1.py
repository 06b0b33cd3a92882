"""The colour description in an AV1 sequence header, which rules when an AVIF gives none."""

from typing import NamedTuple

from straighten.errors import PhotoError
from straighten.formats.boxes import Bytes, Cursor

_SEQUENCE_HEADER = 1
UNSPECIFIED, IDENTITY = 2, 0


class Colour(NamedTuple):
    """Code points of ITU-T H.273."""

    primaries: int
    transfer: int
    matrix: int
    full_range: bool


class _Bits:
    def __init__(self, data: Bytes, position: int) -> None:
        self._data, self.position = data, position

    def __call__(self, count: int = 1) -> int:
        first, self.position = self.position // 8, self.position + count
        if self.position > 8 * len(self._data):
            raise PhotoError("the AVIF is damaged: its sequence header is cut short")
        value = int.from_bytes(self._data[first : (self.position + 7) // 8])
        return value >> -self.position % 8 & (1 << count) - 1


def colour_of(stream: Bytes) -> Colour:
    return _read_colour(_header(stream))


def marked_limited_range(stream: Bytes) -> bytes:
    """The flag only says what the samples mean, so the coded picture stays valid."""
    bits = _header(stream)
    _read_colour(bits)
    byte, bit = divmod(bits.position - 1, 8)
    marked = bytearray(stream)
    marked[byte] &= ~(0x80 >> bit)
    return bytes(marked)


def _header(stream: Bytes) -> _Bits:
    cursor = Cursor(stream)
    while True:
        opening = cursor.number(1)
        cursor.take(opening >> 2 & 1)
        length = 0
        for shift in range(0, 56 if opening & 2 else 0, 7):
            byte = cursor.number(1)
            length |= (byte & 127) << shift
            if byte < 128:
                break
        if opening >> 3 & 15 == _SEQUENCE_HEADER:
            return _Bits(stream, 8 * cursor.position)
        cursor.take(length)


def _read_colour(bits: _Bits) -> Colour:
    """Follows section 5.5 of the AV1 specification, and stops just behind the range flag."""
    profile, _, is_reduced = bits(3), bits(), bits()
    if is_reduced:
        bits(5)
    else:
        _skip_operating_points(bits)
    bits(bits(4) + bits(4) + 2)  # The largest frame.
    if not is_reduced and bits():  # Frame numbers.
        bits(7)
    bits(3)
    if not is_reduced:
        bits(4)
        has_order_hints = bits()
        bits(2 * has_order_hints)
        if (bits() or bits()) and not bits():  # Screen content tools, then integer motion.
            bits()
        bits(3 * has_order_hints)
    bits(3)
    if bits() and profile == 2:  # More than 8 bits.
        bits()
    is_grey = profile != 1 and bits()
    codes = (bits(8), bits(8), bits(8)) if bits() else (UNSPECIFIED,) * 3
    is_srgb = codes == (1, 13, IDENTITY) and not is_grey
    return Colour(*codes, is_srgb or bool(bits()))


def _skip_operating_points(bits: _Bits) -> None:
    delay_length = 0
    if bits():  # Timing.
        bits(64)
        if bits():
            zeros = 0
            while zeros < 32 and not bits():
                zeros += 1
            bits(zeros)
        if bits():  # A decoder model.
            delay_length = bits(5) + 1
            bits(42)
    has_display_delays = bits()
    for _ in range(bits(5) + 1):
        bits(12)
        if bits(5) > 7:
            bits()
        if delay_length and bits():
            bits(2 * delay_length + 1)
        if has_display_delays and bits():
            bits(4)
