"""Finds where two runs' tasks give the same action or observation another meaning."""

import inspect
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from footfall_env_core.errors import InputError, listed
from footfall_env_core.settings import flatten
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe
from footfall_env_core.term import Term, enabled

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

_TOLERANCE = 1e-4  # A run's copy of its robot's model has rounded numbers.
# A task's settings that change what an action does, though not its shape.
_ACTION_SETTINGS = ("actions.scale", "actions.per_motor", "physics.control_dt")


def action_mismatches(theirs: Task, there: "Scene", ours: Task, here: "Scene") -> Iterator[str]:
    """How the same action makes another torque, on two robots that have the same joints."""
    before, now = flatten(theirs), flatten(ours)
    changed = [name for name in _ACTION_SETTINGS if before[name] != now[name]]
    for name in changed:
        yield f"env.{name} is {before[name]} there and {now[name]} here"
    servos = _servos(theirs, there), _servos(ours, here)
    for name in servos[0]:
        difference = _first_difference(here.motor_names, servos[0][name], servos[1][name])
        if difference and not (changed and name == "action scale"):
            yield f"the {name} of {difference}"
    acting = [
        {name for name, event in enabled(task.events).items() if event.on == "action"}
        for task in (theirs, ours)
    ]
    for name in sorted(acting[0] ^ acting[1]):
        where = "there" if name in acting[0] else "here"
        yield f"the event {name} changes the actions only {where}"
    yield from changed_events(theirs, ours, sorted(acting[0] & acting[1]))


def changed_events(theirs: Task, ours: Task, names: Iterable[str]) -> list[str]:
    return [
        f"the event {name} differs in {listed(changed)}"
        for name in names
        if (changed := differences(theirs.events[name], ours.events[name]))
    ]


def _first_difference(names: tuple[str, ...], theirs: Any, ours: Any) -> str:
    for name, there, here in zip(names, theirs, ours, strict=True):
        if not np.isclose(there, here, rtol=_TOLERANCE, atol=1e-6):
            return f"{name} is {there:g} there and {here:g} here"
    return ""


def differences(theirs: Term, ours: Term) -> list[str]:
    """The fields and parameters in which two terms differ. Who may see them does not count."""
    there, here = _comparable(theirs), _comparable(ours)
    return [key for key in there | here if key != "privileged" and there.get(key) != here.get(key)]


def _comparable(term: Term) -> dict[str, Any]:
    """A term's values, with a user's function as its fingerprint, since each run has a copy."""
    from footfall_env_core.compiler.sources import fingerprint

    values = {key: value for key, value in vars(term).items() if not key.startswith("_")}
    values |= values.pop("parameters")
    comparable: dict[str, Any] = {}
    for key, value in values.items():
        description, code = describe(value)
        try:
            comparable[key] = (
                description,
                [fingerprint(inspect.unwrap(each)) for each in code.values()],
            )
        except InputError:  # It holds something that has no fingerprint.
            comparable[key] = description, list(map(id, code.values()))
    return comparable


def _servos(task: Task, scene: "Scene") -> dict[str, Any]:
    """What turns an action into a torque, for each joint."""
    from footfall_env_core.env.actions import action_scale

    motors = scene.motor_joints
    return {
        "default angle": scene.default_pose[motors],
        "kp": scene.model.actuator_gainprm[motors, 0],
        "kd": -scene.model.actuator_biasprm[motors, 2],
        "action scale": action_scale(task, scene),
    }


def observation_mismatches(theirs: Task, ours: Task) -> Iterator[str]:
    """How the actor's observations differ, but for noise and delay, which fine-tuning bears."""
    from footfall_env_core.env.observations import groups_of

    for name in groups_of(ours)["actor"].terms:
        if (source := theirs.observations.get(name)) is not None:
            meant = {"function", *source.parameters, *ours.observations[name].parameters}
            if changed := meant.intersection(differences(source, ours.observations[name])):
                yield f"the observation {name} differs in {listed(sorted(changed))}"
