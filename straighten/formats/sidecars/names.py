"""Which files in a folder go with a photo, by their names."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePath

from straighten.formats import RAW_SUFFIXES, SUFFIXES

_XMP = ".xmp"
_CLIP_SUFFIXES = (".mov", ".mp4")


def split(name: str) -> tuple[str, str]:
    """The stem, and the extension in lower case."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122 - many times as fast
    return stem, suffix.lower()


def _claim(suffix: str) -> int:
    """NAME.xmp belongs to a camera's RAW first, then to a DNG, then to any other photo."""
    return 1 if suffix == ".dng" else 0 if suffix in RAW_SUFFIXES else 2


class Siblings:
    """One folder's names, by stem."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_stem[split(name)[0]].append(name)

    def _with(self, stem: str, suffixes: Iterable[str]) -> list[str]:
        return sorted(name for name in self._by_stem.get(stem, ()) if split(name)[1] in suffixes)

    def clips(self, name: str) -> list[str]:
        return self._with(split(name)[0], _CLIP_SUFFIXES)

    def owns_stem(self, name: str) -> bool:
        stem, suffix = split(name)
        rivals = (split(other)[1] for other in self._with(stem, SUFFIXES) if other != name)
        return bool(suffix) and all(_claim(rival) > _claim(suffix) for rival in rivals)

    def sidecars(self, name: str) -> list[str]:
        """Lightroom's NAME.xmp, then darktable's NAME.EXT.xmp."""
        by_stem = self._with(split(name)[0], [_XMP]) if self.owns_stem(name) else []
        return by_stem + self._with(name, [_XMP])


def possible_sidecars(name: str, owns_stem: bool) -> list[str]:
    return [PurePath(name).stem + _XMP] * owns_stem + [name + _XMP]


def sidecars_to_write(name: str, existing: list[str], owns_stem: bool) -> list[str]:
    """Some versions of darktable read only their own name, so that one is always among them."""
    if any(split(each)[0] == name for each in existing):
        return existing
    *by_stem, by_name = possible_sidecars(name, owns_stem)
    return [*(existing or by_stem), by_name]
