"""Failures that are told to the user in one line."""

from straighten.reasons import Reason, Why


class Explained(Exception):
    """Its text is the sentence that the user reads."""

    code: Reason

    def __init__(self, sentence: str = "", code: Reason | None = None) -> None:
        super().__init__(sentence)
        self.code = code or self.code

    @property
    def why(self) -> Why:
        return Why(self.code, str(self))


class PhotoError(Explained):
    """A file cannot be read or written. Its status is `error`."""

    code = Reason.DAMAGED


class Skip(Explained):
    """A sound file that the tool leaves alone. Its status is `skipped`."""

    code = Reason.UNSUPPORTED


class NotAnImage(PhotoError):
    """An error for a file that was named; a folder scan passes over it."""

    code = Reason.NOT_AN_IMAGE


class CannotTilt(Skip):
    """Part of the file could not follow a tilt. A quarter turn may still be possible."""

    code = Reason.CANNOT_TILT


def needs_extra(what: str, extra: str) -> Skip:
    return Skip(f"{what} needs the `{extra}` extra", Reason.NEEDS_EXTRA)


class DeviceError(RuntimeError):
    """CUDA was asked for and does not work."""
