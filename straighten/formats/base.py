"""The one interface behind which every container sits."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, Self

from PIL import Image

from straighten.decide.motion.evidence import Footage
from straighten.errors import PhotoError
from straighten.geometry import Correction, Size
from straighten.reasons import Reason, Why

MAX_PIXELS = 500_000_000
_GLANCE = 256
_HARMLESS_BYTES = 200_000_000
_BEST_COMPRESSION = 3000  # Deflate reaches 1032.


def check_size(size: Size) -> None:
    """Call on the size in the header, before decoding."""
    if size[0] * size[1] > MAX_PIXELS:
        raise PhotoError(
            f"{size[0]} × {size[1]} pixels is above the limit of {MAX_PIXELS // 10**6} megapixels",
            Reason.TOO_LARGE,
        )


def check_plausible(size: Size, pixel_bytes: float, file_bytes: int) -> None:
    """Refuse a large picture that no codec could have packed into so small a file."""
    if size[0] * size[1] * pixel_bytes > max(_HARMLESS_BYTES, _BEST_COMPRESSION * file_bytes):
        raise PhotoError(f"it claims {size[0]} × {size[1]} pixels, more than its bytes can hold")


class Frame(Protocol):
    @property
    def size(self) -> Size: ...
    @property
    def orientation(self) -> int: ...


class Media(ABC):
    """A photo, a set of pages or a clip, of which only the headers have been read.

    Any method raises `PhotoError` for a damaged file, and `Skip` for one to leave alone.
    """

    size: Size  # Of the first page, as stored.
    orientation: int = 1  # How a viewer displays the first page, as an EXIF orientation.
    pages: int = 1
    exif: bytes | None = None  # From its TIFF header on.
    xmp: bytes | None = None
    seconds: float | None = None  # Of a clip; 0 where it does not say, as in a live recording.
    content_identifier: bytes | None = None  # That a Live Photo's clip shares with its still.
    cuts_pages: bool = False  # Whether prints can be cut out of any of its pages.
    is_raw: bool = False  # Never written to: it gets a sidecar.
    pixel_bytes: float = 4  # What one pixel takes once it is decoded.
    keeps_pixels: bool = False  # Whether `preview` holds on to them, for the correction to use.

    @abstractmethod
    def preview(self, longest: int, page: int = 0) -> Image.Image:
        """The page as displayed, in 8-bit RGB, shrunk to at most `longest` pixels a side."""

    @abstractmethod
    def write(self, corrections: Sequence[Correction], target: Path) -> None:
        """Fill the empty file `target` with the result, given one correction for each page."""

    @property
    def decoded_bytes(self) -> int:
        return round(self.size[0] * self.size[1] * self.pixel_bytes)

    @property
    def preview_bytes(self) -> int:
        """The memory that making a preview takes."""
        return 2 * self.decoded_bytes

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        """Let go of a file on the disk, which Windows could not replace otherwise."""

    def check_whole(self) -> None:
        """Raise `PhotoError` if even a quarter turn would pass a damaged file off as whole."""
        self.preview(_GLANCE)

    def footage(self) -> Footage | None:
        """The frames of a clip."""
        return None

    def check_tilt(self) -> None:  # noqa: B027
        """Raise `CannotTilt` if part of the file could not follow resampled pixels."""

    def remark(self, corrections: Sequence[Correction]) -> Why | None:
        """What these corrections would leave undone or drop. `Skip` if they cannot be made."""
        return None

    def cut_suffix(self, page: int) -> str | None:
        """The extension of a print that is cut out of this page, if not the file's own."""
        return None

    def cut_out(self, page: int, correction: Correction, target: Path) -> None:
        """Fill the empty file `target` with one print of one page."""
        self.write([correction], target)


class Photo(Media):
    """A file that is held in memory."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @abstractmethod
    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        """The whole new file, given one correction for each page."""

    def write(self, corrections: Sequence[Correction], target: Path) -> None:
        target.write_bytes(self.corrected(corrections))
