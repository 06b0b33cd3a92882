"""Turn photos upright and level them."""

from importlib import import_module
from typing import TYPE_CHECKING

from straighten.errors import DeviceError, PhotoError, Skip

if TYPE_CHECKING:
    from straighten.api import Estimate, Result, estimate, straighten_files, straighten_image, undo

__version__ = "0.2.0"
__all__ = [
    "DeviceError",
    "Estimate",
    "PhotoError",
    "Result",
    "Skip",
    "estimate",
    "straighten_files",
    "straighten_image",
    "undo",
]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that `straighten --help` does not wait for NumPy and Pillow.
    if name in __all__:
        return getattr(import_module("straighten.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
