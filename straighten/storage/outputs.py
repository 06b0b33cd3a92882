"""Name results beside or away from their photos, never over bytes that would be lost."""

import itertools
import os
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from straighten.errors import PhotoError
from straighten.reasons import Reason
from straighten.storage import files, records
from straighten.storage.staging import Move, Staged

KIND = "outputs"


@dataclass(frozen=True)
class Output:
    ending: str  # What follows the stem in its name.
    new: Staged | None  # None for a file that an earlier run may have left, and this one outdates.
    source: Path
    source_sha256: str
    levelled: bool = False


@dataclass(frozen=True)
class Group:
    """Files that belong together by their stem, which they keep sharing."""

    folder: Path
    stem: str
    outputs: Sequence[Output]


def _record(path: Path) -> dict[str, Any] | None:
    place = records.record_path(path, KIND)
    record = records.load(place)
    if record and not isinstance(record.get("results"), list):
        raise records.damaged(place)
    return record


def record_of(path: Path, sha256: str | None = None) -> dict[str, Any] | None:
    """Only if the tool wrote this file as a result, and nothing has changed it since."""
    record = _record(path)
    return record if record and (sha256 or files.digest_at(path)) in record["results"] else None


def _origin(source: Path, folder: Path) -> str:
    """Relative, so that the two folders can move together."""
    try:
        return Path(os.path.relpath(source, files.real(folder))).as_posix()
    except ValueError:  # On another Windows drive.
        return source.as_posix()


def _is_anothers(target: Path, output: Output) -> bool:
    """Whether the name is taken by a result of other bytes, which may exist nowhere else."""
    if not output.new or not files.exists(target) or not (record := _record(target)):
        return False
    is_same = record.get("source_sha256") == output.source_sha256
    return not is_same and files.digest_at(target) != output.new.sha256


def names_for(group: Group) -> list[Path]:
    """`NAME (2).jpg` if another photo's result has the name."""
    for number in itertools.count(1):
        mark = f" ({number})" * (number > 1)
        longest = max((output.ending for output in group.outputs), key=len)
        stem = files.fitting_name(group.stem, mark + longest).removesuffix(longest)
        targets = [group.folder / (stem + output.ending) for output in group.outputs]
        if not any(map(_is_anothers, targets, group.outputs, strict=True)):
            break
    return targets


def is_needed(target: Path, output: Output, inputs: Container[Path]) -> bool:
    """Whether the file has to change. Raises `PhotoError` if it must not."""
    present = files.digest_at(target)
    record = record_of(target, present) if present else None
    is_ours = bool(record and record.get("source_sha256") == output.source_sha256)
    if not output.new:
        return is_ours
    place = files.real(target)
    if present == output.new.sha256 and place != output.source:
        return False
    if place in inputs:
        sentence = f"its result would replace the input {target}; see --inplace"
        raise PhotoError(sentence, Reason.IN_THE_WAY)
    if present is not None and not is_ours:
        sentence = f"{target} is in the way: straighten did not write it, or it was edited"
        raise PhotoError(sentence, Reason.IN_THE_WAY)
    return True


def announce(target: Path, output: Output) -> Move:
    """Record the old version and the new as ours, wherever a crash stops the move."""
    if new := output.new:
        records.save(
            records.record_path(target, KIND),
            new.path.stat(),
            source=_origin(output.source, target.parent),
            source_sha256=output.source_sha256,
            results=[new.sha256, *filter(None, [files.digest_at(target)])],
            levelled=output.levelled,
        )
    return new, target
