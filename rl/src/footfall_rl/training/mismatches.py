"""Whether another run's policy means the same in this task. Nothing here needs torch."""

import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from footfall_env_core.errors import InputError, listed
from footfall_env_core.robots import load_robot
from footfall_env_core.settings import flatten
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe
from footfall_env_core.term import Term, enabled
from footfall_rl.runs.folder import RunFolder
from footfall_rl.spec import RunSpec

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene

_TOLERANCE = 1e-4  # A run's copy of its robot's model has rounded numbers.
# Of a task. They change what an action does, though not its shape.
_ACTION_SETTINGS = ("actions.scale", "actions.per_motor", "physics.control_dt")


def check_source(config: RunSpec) -> None:
    """Refuse an `init` run whose weights would load, and then act differently, unless asked."""
    if config.init is None:
        if config.allow_mismatch:
            raise InputError("--allow-mismatch is for --init. Leave it out.")
        return
    if config.allow_mismatch:
        return
    theirs, ours = RunFolder(Path(config.init)).load_config().env, config.env
    there, here = scene_of(theirs), scene_of(ours)
    if there.joint_names != here.joint_names:
        return  # The weights do not load at all, which is explained then.
    found = [*action_mismatches(theirs, there, ours, here), *_observation_mismatches(theirs, ours)]
    if found:
        raise InputError(
            f"cannot start from {config.init}, whose policy would act differently here: "
            f"{'; '.join(found)}. Make them the same, or pass --allow-mismatch."
        )


def action_mismatches(theirs: Task, there: "Scene", ours: Task, here: "Scene") -> Iterator[str]:
    """How the same action makes another torque, on two robots that have the same joints."""
    before, now = flatten(theirs), flatten(ours)
    changed = [name for name in _ACTION_SETTINGS if before[name] != now[name]]
    for name in changed:
        yield f"env.{name} is {before[name]} there and {now[name]} here"
    servos = _servos(theirs, there), _servos(ours, here)
    for name in servos[0]:
        difference = first_difference(here.joint_names, servos[0][name], servos[1][name])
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


def scene_of(task: Task) -> "Scene":
    from footfall_env_core.scene import build_scene

    with warnings.catch_warnings(action="ignore"):  # They come again when the env is made.
        return build_scene(load_robot(task.robot), task.physics, gains=task.gains)


def first_difference(names: tuple[str, ...], theirs: Any, ours: Any) -> str:
    for name, there, here in zip(names, theirs, ours, strict=True):
        if not np.isclose(there, here, rtol=_TOLERANCE, atol=1e-6):
            return f"{name} is {there:g} there and {here:g} here"
    return ""


def differences(theirs: Term, ours: Term) -> list[str]:
    """The fields and parameters in which two terms differ. Who may see them does not count."""
    there, here = _comparable(theirs), _comparable(ours)
    return [key for key in there | here if key != "privileged" and there.get(key) != here.get(key)]


def _comparable(term: Term) -> dict[str, Any]:
    """Each run loads its own copy of a user's function, so that is compared by what it computes."""
    from footfall_env_core.compiler.sources import fingerprint

    values = {key: value for key, value in vars(term).items() if not key.startswith("_")}
    values |= values.pop("parameters")
    comparable: dict[str, Any] = {}
    for key, value in values.items():
        description, code = describe(value)
        try:
            comparable[key] = description, [fingerprint(each) for each in code.values()]
        except InputError:  # It holds something that has no fingerprint.
            comparable[key] = description, list(map(id, code.values()))
    return comparable


def _servos(task: Task, scene: "Scene") -> dict[str, Any]:
    """What turns an action into a torque, for each joint."""
    from footfall_env_core.env.actions import action_scale

    return {
        "default angle": scene.default_pose,
        "kp": scene.model.actuator_gainprm[:, 0],
        "kd": -scene.model.actuator_biasprm[:, 2],
        "action scale": action_scale(task, scene),
    }


def _observation_mismatches(theirs: Task, ours: Task) -> Iterator[str]:
    """Noise and delay only disturb what is observed, and a policy is fine-tuned to bear them."""
    from footfall_env_core.env.observations import groups_of

    for name in groups_of(ours)["actor"].terms:
        if (source := theirs.observations.get(name)) is not None:
            meant = {"function", *source.parameters, *ours.observations[name].parameters}
            if changed := meant.intersection(differences(source, ours.observations[name])):
                yield f"the observation {name} differs in {listed(sorted(changed))}"
