"""Camera RAW files: judged from their embedded preview, and never written to."""

import io
from collections.abc import Sequence
from typing import Any

from PIL import Image

from straighten.errors import Skip
from straighten.formats.base import Photo, check_size
from straighten.formats.pixels import decoding, eight_bit, fitted, opened_jpeg, preview_of
from straighten.formats.tiff import tree as tiff_tree
from straighten.formats.tiff.tree import Directory, Tree
from straighten.geometry import Correction

# At the start: RAF, ORF (three), RW2, MRW, X3F, CRW. At byte 8: CR3, CR2, EOS-1D, IIQ (two).
_STARTS = (b"FUJIFILM", b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"\0MRM", b"FOVb", b"II\x1a\0\0\0HEAP")
_MARKS = (b"CR\x02\0", b"\xba\xb0\xac\xbb", b"IIII", b"MMMM")
_MAKE, _RGB = 271, 2
# The colour filter's layout, Kodak's and Leaf's directories, DNG's version, and Sony's or DNG's
# private data.
_SENSOR_TAGS = {33421, 33422, 33424, 34310, 50706, 50740}
_SENSOR_PHOTOMETRICS = {32803, 34892}
_SENSOR_COMPRESSIONS = {262, 32767, 32769, 32770, 32771, 32772, 32867, 34713, 65000, 65535}
# LibRaw's `flip` as an EXIF orientation.
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
# A smaller preview shows too little to measure a tilt by.
_SMALLEST_PREVIEW = 480


def is_raw(data: bytes) -> bool:
    """Many RAW files are valid TIFFs whose first picture is only a preview."""
    if data.startswith(_STARTS) or data[4:12] == b"ftypcrx ":
        return True
    if not data.startswith(tiff_tree.SIGNATURES):
        return False
    tree = Tree(data)
    # In a plain TIFF, pixels may start at byte 8 and happen to spell a mark.
    if data.startswith(_MARKS, 8) and all(top.stored_offset != 8 for top in tree.chain):
        return True
    # Converters may copy a RAW's tags to the TIFF that they develop from it.
    if tree.chain and _is_developed(tree.chain[0], len(data)):
        return False
    return any(map(_holds_sensor_data, tree.chain))


def _is_developed(top: Directory, file_length: int) -> bool:
    stored = sum(len(piece) for pieces in top.stored.values() for piece in pieces)
    return (
        top.number(tiff_tree.PHOTOMETRIC) == _RGB
        and top.number(tiff_tree.COMPRESSION) not in _SENSOR_COMPRESSIONS
        and not top.number(tiff_tree.SUBFILE_TYPE)
        and tiff_tree.SUB_IFDS not in top.children
        and stored > 0.8 * file_length
    )


def _holds_sensor_data(top: Directory) -> bool:
    inner = top.children.get(tiff_tree.SUB_IFDS, [])
    if _MAKE in top.tags and any(picture.size > top.size for picture in inner):
        return True
    return any(
        picture.tags.keys() & _SENSOR_TAGS
        or picture.number(tiff_tree.PHOTOMETRIC) in _SENSOR_PHOTOMETRICS
        or picture.number(tiff_tree.COMPRESSION) in _SENSOR_COMPRESSIONS
        for picture in (top, *inner)
    )


class Raw(Photo):
    is_raw = True
    pixel_bytes = 3  # The sensor's data, and a picture of half its size.

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        with decoding("RAW file"), self._opened() as raw:
            sizes = raw.sizes
        self.exif = data if data.startswith(tiff_tree.SIGNATURES) else None
        self.orientation = _ORIENTATIONS[sizes.flip & 7]
        # Editors show the camera's own crop, without the sensor's margins.
        cropped = sizes.crop_width, sizes.crop_height
        whole = sizes.width, sizes.height
        is_margin = all(0.9 * b <= a <= b for a, b in zip(cropped, whole, strict=True))
        self.size = cropped if is_margin else whole
        check_size(self.size)

    def preview(self, longest: int, page: int = 0) -> Image.Image:
        with decoding("RAW file"), self._opened() as raw:
            image = _embedded(raw, longest)
            if image is None:
                image = _developed(raw)
            elif (image.width - image.height) * (self.size[0] - self.size[1]) < 0:
                # Some programs store the preview already turned.
                return preview_of(image, longest)
            return preview_of(image, longest, self.orientation)

    def corrected(self, corrections: Sequence[Correction]) -> bytes:
        raise Skip("a RAW file is never written to: its correction goes into a sidecar")

    def _opened(self) -> Any:
        import rawpy

        try:
            return rawpy.imread(io.BytesIO(self.data))
        except rawpy.LibRawFileUnsupportedError as error:
            raise Skip("LibRaw cannot read this RAW file") from error


def _developed(raw: Any) -> Any:
    import rawpy

    try:
        return raw.postprocess(half_size=True, use_camera_wb=True, user_flip=0)
    except rawpy.LibRawFileUnsupportedError as error:
        raise Skip("LibRaw cannot read this RAW file") from error


def _embedded(raw: Any, longest: int) -> Image.Image | None:
    """The camera's own rendering, if it is large enough."""
    import rawpy

    try:
        thumbnail = raw.extract_thumb()
        if thumbnail.format == rawpy.ThumbFormat.JPEG:
            image: Image.Image = opened_jpeg(thumbnail.data)
        else:
            image = eight_bit(thumbnail.data)
        if max(image.size) < _SMALLEST_PREVIEW:
            return None
        check_size(image.size)
        image.draft("RGB", fitted(image.size, longest))
        image.load()
    except rawpy.LibRawError, OSError, SyntaxError:
        return None
    return image
