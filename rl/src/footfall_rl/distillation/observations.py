"""Adds what a teacher observed to the task that its student trains on."""

import copy
from pathlib import Path

from footfall_env_core.built_in import is_built_in
from footfall_env_core.errors import InputError, listed
from footfall_env_core.task import ObservationGroup, Task
from footfall_env_core.term import Observation, enabled
from footfall_rl.algorithms.distill.settings import TEACHER_GROUP
from footfall_rl.runs.differences import differences
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec


def teacher_config(config: RunSpec) -> RunSpec:
    assert config.teacher is not None
    try:
        return RunFolder(Path(config.teacher)).load_config()
    except InputError as error:
        raise InputError(f"cannot open the teacher: {error}") from None


def task_with_teacher(config: RunSpec) -> Task:
    """The task that a student trains on. It is scored and exported without its teacher."""
    return with_teacher_group(config.env, teacher_config(config).env)


def with_teacher_group(student: Task, teacher: Task) -> Task:
    """The student's task, with a group that is the teacher's "actor" group.

    A term that both have alike is shared, noise and all. Any other is the teacher's own.
    """
    from footfall_env_core.env.observations import groups_of

    task, seen, names = copy.deepcopy(student), groups_of(teacher)["actor"], []
    task.groups["critic"] = groups_of(student)["critic"]  # It would take in every term.
    # The two tasks may scale their noise differently, so each term takes in its own scale.
    task.noise_scale, ours = 1.0, enabled(task.observations)
    for name, own in ours.items():
        own.noise = student.observations[name].noise * student.noise_scale
    for name in seen.terms:
        term = copy.deepcopy(teacher.observations[name])
        term.noise *= teacher.noise_scale
        if name in ours and not differences(term, ours[name]):
            names.append(name)
            continue
        _check_can_run_beside(name, term, ours)
        term.privileged = True
        task.observations[f"teacher.{name}"] = term
        names.append(f"teacher.{name}")
    task.groups[TEACHER_GROUP] = ObservationGroup(tuple(names), seen.noisy)
    return task


def events_behind(teacher: Task) -> dict[str, str]:
    """The events, such as the command, whose state the teacher observes, each with one observer."""
    from footfall_env_core.compiler.sources import attributes_read
    from footfall_env_core.env.observations import groups_of

    found: dict[str, str] = {}
    for observer in groups_of(teacher)["actor"].terms:
        read = attributes_read(teacher.observations[observer].function)
        for name, event in enabled(teacher.events).items():
            if read & event.state.keys():
                found.setdefault(name, observer)
    return found


def _check_can_run_beside(name: str, term: Observation, ours: dict[str, Observation]) -> None:
    """A user's observation may write its state, as a filter does. Footfall's only read theirs."""
    if is_built_in(term.function):
        return
    for other, own in ours.items():
        if shared := sorted(term.state.keys() & own.state.keys()):
            if other == name:
                cause = f"differs from this run's in {listed(differences(term, own))}"
            else:
                cause = f"is not this run's {other}"
            raise InputError(
                f"the teacher's observation {name} {cause}, and both keep env.{shared[0]}, so they "
                "cannot run side by side. Make them the same."
            )
