"""Refuses an --init or --teacher run whose policy would mean something else in this task."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Terrain
from footfall_env_core.task import Task
from footfall_env_core.term import enabled
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP
from footfall_rl.distillation.observations import events_behind, teacher_config, with_teacher_group
from footfall_rl.runs.differences import (
    action_mismatches,
    changed_events,
    differences,
    observation_mismatches,
)
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def check_init(config: RunSpec) -> None:
    """Refuse an `init` run whose weights would load, and then act differently, unless asked."""
    if config.init is None:
        if config.allow_mismatch:
            raise InputError("--allow-mismatch is for --init. Leave it out.")
        return
    if config.allow_mismatch:
        return
    source = RunFolder(Path(config.init)).load_config()
    theirs, ours, there, here = (
        source.env,
        config.env,
        _scene_of(source),
        config.assets.scene(config.env),
    )
    if there.motor_names != here.motor_names:
        return  # The weights do not load at all, which is explained then.
    found = [*action_mismatches(theirs, there, ours, here), *observation_mismatches(theirs, ours)]
    if found:
        raise InputError(
            f"cannot start from {config.init}, whose policy would act differently here: "
            f"{'; '.join(found)}. Make them the same, or pass --allow-mismatch."
        )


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
    teacher, here = teacher_config(config), config.assets.scene(config.env)
    if found := list(_mismatches(teacher.env, _scene_of(teacher), config.env, here)):
        raise InputError(f"cannot learn from {config.teacher}: {'; '.join(found)}.")
    _warn_of_teacher(teacher.env, config.env)


def _scene_of(other: RunSpec) -> "Scene":
    with warnings.catch_warnings(action="ignore"):  # They were given when that run trained.
        return other.assets.scene(replace(other.env, terrain=Terrain()))


def _warn_of_teacher(theirs: Task, ours: Task) -> None:
    from footfall_env_core.env.observations import groups_of

    task = with_teacher_group(ours, theirs)  # It refuses observations that cannot be given.
    if changed := changed_events(theirs, ours, events_behind(theirs)):
        warnings.warn(
            f"the teacher may observe what it never trained on: {'; '.join(changed)}.", stacklevel=2
        )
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


def _shows_all_of(task: Task, own: str, name: str) -> bool:
    ours, theirs = task.observations[own], task.observations[name]
    # A width or a mirror rule can be stated in more than one way, for the same values.
    is_alike = set(differences(theirs, ours)) <= {"history", "noise", "width", "mirror"}
    return is_alike and ours.history >= theirs.history and ours.noise <= theirs.noise


def _mismatches(theirs: Task, there: "Scene", ours: Task, here: "Scene") -> Iterator[str]:
    from footfall_env_core.scene.identity import robot_difference

    if difference := robot_difference(there, here):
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
