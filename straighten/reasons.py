"""Why a photo, or part of its correction, was left: a stable word, and a sentence for people."""

from dataclasses import dataclass
from enum import StrEnum, auto


class Reason(StrEnum):
    """The record's `code`. docs/reference.md says what each one means."""

    # The evidence
    TOP_UNKNOWN = auto()
    BETWEEN_TURNS = auto()
    NO_EVIDENCE = auto()
    TILT_DOUBTFUL = auto()
    TILT_OUT_OF_RANGE = auto()
    LARGE_TILT = auto()
    CUTS_SUBJECT = auto()
    SQUARE_OVERLAY = auto()
    BORDER = auto()
    BLANK = auto()
    TOO_SMALL = auto()

    # Remarks on what was done
    PAGE_OF_PRINTS = auto()
    OVERLAPPING_PRINTS = auto()
    NO_PRINTS = auto()
    PRINT_MISSED = auto()
    TILT_MOVES = auto()
    PERSPECTIVE_LIMITED = auto()
    METADATA_DROPPED = auto()
    CLIP_LEFT = auto()
    DISPLACED = auto()

    # The file
    NOT_AN_IMAGE = auto()
    DAMAGED = auto()
    TOO_LARGE = auto()
    UNSUPPORTED = auto()
    PROTECTED = auto()
    NEEDS_EXTRA = auto()
    CANNOT_TILT = auto()
    CANNOT_TURN = auto()
    EDITED_ELSEWHERE = auto()

    # The disk and the run
    NOT_AN_INPUT = auto()
    REJECTED = auto()
    CHANGED = auto()
    IN_THE_WAY = auto()
    NO_ORIGINAL = auto()
    BAD_RECORD = auto()
    SHOT_FAILED = auto()
    FILE_SYSTEM = auto()
    UNEXPECTED = auto()


@dataclass(frozen=True)
class Why:
    code: Reason
    sentence: str

    def and_also(self, other: "Why | None") -> "Why":
        """Both sentences, under the first code."""
        return Why(self.code, f"{self.sentence}; {other.sentence}") if other else self
