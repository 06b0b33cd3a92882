"""The clip that rides inside a Motion Photo."""

import tempfile
from pathlib import Path

from straighten.formats.video.clip import Clip, has_pyav
from straighten.geometry import Correction

can_tilt_clips = has_pyav


def corrected_clip(data: bytes, correction: Correction) -> bytes:
    """Raises `CannotTilt` if it cannot follow a tilt, and otherwise as a `Clip` does."""
    with tempfile.TemporaryDirectory(prefix="straighten-") as folder:
        old, new = Path(folder, "old"), Path(folder, "new")
        old.write_bytes(data)
        Clip(old).write([correction], new)
        return new.read_bytes()
