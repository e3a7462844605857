"""Refuses mirror symmetry where the task cannot have it."""

from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.errors import InputError, listed
from footfall_env_core.state import Values
from footfall_env_core.task import Task
from footfall_env_core.term import enabled, with_role
from footfall_rl.spec import RunSpec

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def check_symmetry(config: RunSpec) -> None:
    if not getattr(config.learner, "symmetry", False):
        return
    scene = config.assets.scene(config.env)
    lacking = [name for name, term in enabled(config.env.observations).items() if not term.mirror]
    if lacking or not scene.robot.mirror:
        gap = f"There is none on {listed(lacking)}" if scene.robot.mirror else "This robot has none"
        raise InputError(
            "mirror symmetry needs `mirror` in the robot's description and a mirror rule on every "
            f"observation. {gap}. Add what is missing, or pass --learner.symmetry false."
        )
    _check_gait(config.env, scene)


def _check_gait(task: Task, scene: "Scene") -> None:
    """Refuse a gait unless each foot is asked for what its partner is, at the mirrored clock."""
    gaits, clocks = with_role(task.rewards, "gait"), with_role(task.observations, "clock")
    rules = {name: term.mirror for name, term in clocks.items() if term.mirror}
    if not (gaits and rules):
        return
    partners = list(mirror.feet(scene).source)
    for name, gait in gaits.items():
        given = gait.parameters["offsets"]
        offsets = np.asarray(given(scene) if callable(given) else given, float)
        if offsets.shape != (len(partners),):
            continue
        leads = offsets[partners] - offsets
        for clock, rule in rules.items():
            is_turned = rule(scene).sign[0] < 0  # by half a cycle
            if _are_whole(leads - 0.5 * is_turned):
                continue
            advice = "Pass --learner.symmetry false"
            if _are_whole(leads - 0.5 * (not is_turned)):
                signs = "1, 1" if is_turned else "-1, -1"
                advice += f", or set task.observations[{clock!r}].mirror = mirror.signs({signs})"
            raise InputError(
                f"mirror symmetry would keep the policy from the gait that rewards.{name} asks "
                f"for, with the offsets {offsets.tolist()}. {advice}."
            )


def _are_whole(cycles: Values) -> bool:
    return bool(np.allclose(cycles, np.round(cycles), rtol=0, atol=0.02))
