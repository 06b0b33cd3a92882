"""When a tilt, however right, would spoil the picture. Pure."""

import numpy as np

from straighten.decide.evidence import LARGE_TILT, Clues, Subjects
from straighten.geometry import Correction, Size, displayed_size
from straighten.reasons import Reason, Why

# A head may reach this far past the point at which it is seen, in fractions of the result.
HEAD_ROOM = 0.03
HEAD_CHANCE = 0.5
# Of the frame, what a main subject covers at least; and of that, what a crop may take.
SUBJECT_SHARE, SUBJECT_LOSS = 0.08, 0.22


def _is_cut(subjects: Subjects, correction: Correction, size: Size) -> bool:
    upright = displayed_size(size, Correction(correction.turn).orientation(1))
    warp = Correction(0, correction.tilt, correction.crop).warp(upright, 1, upright=True)
    margins = 0.5 - abs(warp.result_points(subjects.points * upright) / warp.size - 0.5).max(axis=1)
    if (subjects.heads[margins < HEAD_ROOM] > HEAD_CHANCE).any():
        return True
    body = subjects.bodies > 0.5
    return bool(body.mean() > SUBJECT_SHARE and np.mean(margins[body] < 0) > SUBJECT_LOSS)


def objection(clues: Clues, correction: Correction, size: Size) -> Why | None:
    """`size` is of the picture as it is displayed before the correction."""
    if abs(correction.tilt) <= LARGE_TILT:
        return None
    proposal = f"may need {correction.tilt:+.1f}°"
    if len(clues.bases) < 2:
        return Why(
            Reason.LARGE_TILT, f"{proposal}, which is too much to go by one kind of evidence"
        )
    if correction.crop != "none" and clues.subjects and _is_cut(clues.subjects, correction, size):
        return Why(Reason.CUTS_SUBJECT, f"{proposal}, but the crop would cut through its subject")
    return None
