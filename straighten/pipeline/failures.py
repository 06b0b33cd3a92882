"""Whatever goes wrong with one file becomes its result, and the run goes on."""

import logging
import os
from pathlib import Path

from straighten.errors import Explained, Skip
from straighten.reasons import Reason, Why
from straighten.results import Result

log = logging.getLogger(__name__)


def why_failed(failure: Exception, path: Path) -> Why:
    match failure:
        case Explained():
            return failure.why
        case OSError():
            sentence = (failure.strerror or str(failure)).lower()
            other = Path(os.fsdecode(failure.filename2 or failure.filename or path))
            if other.name != path.name:
                is_hidden = other.parent.name.startswith(".straighten-")
                sentence += f" in {other.parents[is_hidden]}"
            return Why(Reason.FILE_SYSTEM, sentence)
        case MemoryError():
            return Why(Reason.TOO_LARGE, "not enough memory")
    return Why(Reason.UNEXPECTED, f"unexpected {type(failure).__name__}: {failure}")


def failed(path: Path, failure: Exception) -> Result:
    is_skip = isinstance(failure, Skip)
    if not is_skip:
        log.debug("%s failed", path, exc_info=failure)
    why = why_failed(failure, path)
    return Result(path, "skipped" if is_skip else "error", reason=why.sentence, code=why.code)
