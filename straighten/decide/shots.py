"""The evidence of a whole shot in, its decision out. Pure."""

from collections.abc import Sequence
from dataclasses import replace

from straighten.decide import paper, perspective, policy, scenes, spoiling
from straighten.decide.evidence import Estimate, Evidence, Origin
from straighten.decide.habits import Habits
from straighten.decide.motion import levelling
from straighten.decide.policy import Decision
from straighten.options import Options
from straighten.reasons import Reason, Why


def _of_scenes(
    evidences: Sequence[Evidence], scene: Estimate, options: Options, habits: Habits
) -> Decision:
    first, belief = evidences[0], None
    if first.capture.from_scanner or options.kind == "scan":
        scene = scenes.as_scanned(scene)
    if scene.clues and scene.tilt_error:
        scene, belief = scenes.weighed(scene, first.capture, options, habits)
    is_unedited = scenes.origin_of(first.capture, options, habits) is Origin.CAMERA
    decision = policy.decide(scene, options, wary=belief, is_unedited=is_unedited)
    # A confidence of 0 asks for every best guess.
    if (
        scene.clues
        and options.tilt_needs
        and (why := spoiling.objection(scene.clues, decision.correction, first.size))
    ):
        return policy.decide(scene, options, objection=why, is_unedited=is_unedited)
    is_settled = decision.correction.tilt or (
        not decision.why and abs(scene.tilt) <= options.max_tilt
    )
    if scene.clues and scene.clues.verticals and is_settled and options.only != "turn":
        decision = perspective.upright(decision, scene.clues.verticals, first.capture, first.size)
    overlay = next(filter(None, (each.overlay for each in evidences)), None)
    if overlay and decision.correction.resamples:
        code = Reason.BORDER if overlay == "border" else Reason.SQUARE_OVERLAY
        return decision.without_tilt(Why(code, f"its {overlay} would be left askew"))
    return decision


def _afresh(evidences: Sequence[Evidence], options: Options, habits: Habits) -> list[Decision]:
    if survey := evidences[0].survey:
        return [levelling.level(survey, options)]
    if found := evidences[0].paper:
        return paper.decide(found, options)
    scene = scenes.joint([each.scene for each in evidences if each.scene])
    return [_of_scenes(evidences, scene, options, habits)]


def decide(evidences: Sequence[Evidence], options: Options, habits: Habits) -> list[Decision]:
    """One decision, or under `--split` one for each print.

    Several evidences are scenes that a camera took without moving, and get one angle.
    """
    is_ours = any(each.levelled or each.capture.levelled for each in evidences)
    if not is_ours or options.split:
        return _afresh(evidences, options, habits)
    # Tilting its own result again could only cost sharpness and edges.
    (turned,) = _afresh(evidences, replace(options, only="turn"), habits)
    if turned.status == "straightened" and options.only != "tilt":
        return [turned]
    return [replace(policy.obey(0, options), estimate=turned.estimate)]
