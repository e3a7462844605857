"""Whether a teacher's actions mean the same in its student's task. Nothing here needs torch."""

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.settings import flatten
from footfall_env_core.task import Task
from footfall_env_core.term import enabled
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP
from footfall_rl.spec import RunSpec
from footfall_rl.training.distillation.observations import (
    events_behind,
    teacher_config,
    with_teacher_group,
)
from footfall_rl.training.mismatches import (
    action_mismatches,
    changed_events,
    differences,
    first_difference,
    scene_of,
)

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def check_teacher(config: RunSpec) -> None:
    if config.teacher is None:
        if config.learner.needs_teacher:
            advice = " To fine-tune a student, pass --algo ppo." if config.init else ""
            raise InputError(
                f"{config.algo} learns from another run. Name it with --teacher RUN.{advice}"
            )
        return
    if not config.learner.needs_teacher:
        raise InputError(
            f"{config.algo} learns from no teacher. Pass --algo distill, or leave out --teacher."
        )
    theirs = teacher_config(config).env
    if found := list(_mismatches(theirs, config.env)):
        raise InputError(f"cannot learn from {config.teacher}: {'; '.join(found)}.")
    with_teacher_group(config.env, theirs)  # It refuses observations that cannot be given.


def warn_of_teacher(config: RunSpec) -> None:
    from footfall_env_core.env.observations import groups_of

    theirs, ours = teacher_config(config).env, config.env
    if changed := changed_events(theirs, ours, events_behind(theirs)):
        warnings.warn(
            f"the teacher may observe what it never trained on: {'; '.join(changed)}.", stacklevel=2
        )
    task = with_teacher_group(ours, theirs)
    groups = groups_of(task)
    if all(
        any(_shows_all_of(task, own, name) for own in groups["actor"].terms)
        for name in groups[TEACHER_GROUP].terms
    ):
        warnings.warn(
            "the student sees all that the teacher does, so it will only be a copy. To hide an "
            "observation from it, pass --env.observations.NAME.privileged true.",
            stacklevel=2,
        )


def inherited_settings(config: RunSpec) -> dict[str, Any]:
    """A student moves its teacher's joints, and is symmetric only if its teacher is."""
    if config.teacher is None:
        return {}
    theirs = {"symmetry": False, "joints": ".*"} | flatten(teacher_config(config).learner)
    return {f"learner.{name}": theirs[name] for name in ("symmetry", "joints")}


def _shows_all_of(task: Task, own: str, name: str) -> bool:
    ours, theirs = task.observations[own], task.observations[name]
    is_alike = set(differences(theirs, ours)) <= {"history", "noise"}
    return is_alike and ours.history >= theirs.history and ours.noise <= theirs.noise


def _mismatches(theirs: Task, ours: Task) -> Iterator[str]:
    there, here = scene_of(theirs), scene_of(ours)
    if difference := _robot_difference(there, here):
        yield f"it trained on another robot, {difference}"
        return
    yield from action_mismatches(theirs, there, ours, here)
    for name, observer in events_behind(theirs).items():
        if name not in enabled(ours.events):
            yield f"its observation {observer} needs the event {name}, which this task lacks"
    if theirs.motion is not None:
        if ours.motion is None:
            yield "it tracks a motion, and this task does not"
        elif (theirs.motion.anchor, tuple(theirs.motion.bodies)) != (
            ours.motion.anchor,
            tuple(ours.motion.bodies),
        ):
            yield "the motion's anchor or tracked bodies differ"


def _robot_difference(there: "Scene", here: "Scene") -> str:
    if there.joint_names != here.joint_names:
        return f"with the joints {', '.join(there.joint_names)}"
    if there.body_names != here.body_names:
        return f"with the bodies {', '.join(there.body_names)}"
    masses = (scene.model.body_mass[1:] for scene in (there, here))
    if found := first_difference(here.body_names, *masses):
        return f"since the mass of {found}"
    # The root's offset is only where the model places it.
    offsets = (np.linalg.norm(scene.model.body_pos[2:], axis=1) for scene in (there, here))
    found = first_difference(here.body_names[1:], *offsets)
    return found and f"since the offset of {found}"
