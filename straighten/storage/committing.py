"""Put a shot's staged files in place: every check first, then backups and records, then moves."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from straighten.storage import locks, originals, outputs
from straighten.storage.originals import Replacement
from straighten.storage.outputs import Group
from straighten.storage.staging import Move, Stage, Staged


@dataclass(frozen=True)
class Placed:
    path: Path
    backup_bytes: int = 0


def commit(
    stage: Stage,
    replacements: Sequence[Replacement],
    groups: Sequence[Group],
    *,
    inputs: Container[Path],
    shot: str | None,
    backup: bool,
) -> dict[Staged, Placed]:
    placed: dict[Staged, Placed] = {}
    folders = [each.target.parent for each in replacements] + [each.folder for each in groups]
    with locks.locked(folders):
        for replacement in replacements:
            replacement.check()
        named = [
            pair
            for each in groups
            for pair in zip(outputs.names_for(each), each.outputs, strict=True)
        ]
        needed = [pair for pair in named if outputs.is_needed(*pair, inputs)]
        placed |= {output.new: Placed(target) for target, output in named if output.new}
        moves: list[Move] = [outputs.announce(*pair) for pair in needed]
        for each in replacements:
            placed[each.new] = Placed(each.target, originals.keep(each, shot, backup=backup))
            moves.append((each.new, each.target))
        stage.move(moves)
    return placed
