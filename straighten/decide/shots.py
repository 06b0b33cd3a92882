"""The evidence of a whole shot in, its decision out. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from straighten.decide import paper, policy
from straighten.decide.evidence import Evidence
from straighten.decide.habits import Habits
from straighten.decide.motion import levelling
from straighten.decide.policy import Decision
from straighten.options import Options
from straighten.reasons import Reason, Why


def decide(evidences: Sequence[Evidence], options: Options, habits: Habits) -> list[Decision]:
    """One decision, or under `--split` one for each print.

    Several evidences are scenes that a camera took without moving, and get one angle.
    """
    if any(each.levelled for each in evidences) and not options.split:
        # Tilting its own result again could only cost sharpness and edges.
        options = replace(options, min_tilt=45, crop="none")
    if survey := evidences[0].survey:
        is_level = evidences[0].levelled
        return [levelling.level(survey, replace(options, max_tilt=0) if is_level else options)]
    if found := evidences[0].paper:
        return paper.decide(found, options)
    scenes = [each.scene for each in evidences if each.scene]
    decision = policy.decide(min(scenes, key=lambda scene: scene.tilt_error), options)
    if decision.correction.tilt and any(each.has_border for each in evidences):
        decision = decision.without_tilt(Why(Reason.BORDER, "its border would be left askew"))
    return [decision]
