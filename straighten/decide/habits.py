"""What a run's other shots show about the photographer and the cameras. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from straighten.decide.evidence import Evidence


@dataclass(frozen=True)
class Habits:
    """The default knows nothing. Its size does not grow with the number of shots."""

    shots: int = 0


def learn(evidence: Sequence[Evidence], earlier: Habits) -> Habits:
    """Add some shots, one picture of each, to what was learned before."""
    return Habits(earlier.shots + len(evidence))
