"""Refuses a task in which something that its author wrote would have no effect."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.leniency import is_checked
from footfall_env_core.robots import load_robot
from footfall_env_core.task import (
    LONGEST_DELAY_STEPS,
    Evaluation,
    Gains,
    ObservationGroup,
    Recipe,
    Task,
)
from footfall_env_core.term import (
    Event,
    Hook,
    Metric,
    Observation,
    Reward,
    Term,
    Termination,
    enabled,
    with_role,
)

# What each dictionary holds. The first kind is the usual one.
_KINDS: dict[str, tuple[type, ...]] = {
    "gains": (Gains,),
    "events": (Event,),
    "randomisation": (Event,),
    "observations": (Observation,),
    "groups": (ObservationGroup,),
    "rewards": (Reward,),
    "terminations": (Termination, Metric, Reward),
    "metrics": (Metric, Termination, Reward),
    "hooks": (Hook,),
    "training": (Mapping,),
}
# With any other `physics.collisions`, terms in these roles are always zero.
_COLLISIONS = {"self_contact": ("all",), "ground_contact": ("ground", "all")}
_LIKELY_PERCENTAGE = 10


def check_task(task: Task) -> None:
    """Check the task's structure. `settings.override` checks its values."""
    if not is_checked(task):
        return
    if isinstance(task.training, Recipe):
        raise InputError('put the Recipe in a section, as in task.training["all"] = Recipe(...).')
    for name in _KINDS:
        _check_members(name, getattr(task, name), _KINDS[name])
    if task.evaluation is not None:
        _check_evaluation(task.evaluation)


def mark_fit(task: Task) -> None:
    """Note which robot a built-in task's sizes are for. A run's own copy has no such note."""
    vars(task)["_fitted_to"] = task.robot


def check_fit(task: Task) -> None:
    fitted_to = getattr(task, "_fitted_to", task.robot)
    if fitted_to != task.robot and is_checked(task):
        load_robot(task.robot)  # A mistaken name gets its error, and no warning.
        warnings.warn(
            f"the task was fitted to {fitted_to}, and keeps those sizes for {task.robot}. "
            "walk, walk-rough, getup and mimic are fitted to the robot that --robot or "
            "load_task(TASK, robot=...) names.",
            stacklevel=2,
        )


def check_collisions(task: Task) -> None:
    for term in task.terms():
        needed = _COLLISIONS.get(term.role or "")
        if term.enabled and needed and task.physics.collisions not in needed:
            raise InputError(
                f"{term.function.__name__} would always be 0, since physics.collisions is "
                f"{task.physics.collisions!r}. Set it to {needed[0]!r}."
            )


def check_motors(task: Task) -> None:
    for section in ("events", "randomisation"):
        for name, event in enabled(getattr(task, section)).items():
            bounds = {key: v for key, v in event.parameters.items() if not callable(v)}
            if event.role == "sets_latency" and "bounds_s" in bounds:
                check_latency(task, max(bounds["bounds_s"]), f"{section}.{name}.bounds_s")
            for key in bounds if event.role == "scales" else ():
                if (least := np.min(bounds[key])) >= _LIKELY_PERCENTAGE:
                    warnings.warn(
                        f"{section}.{name}.{key} multiplies by {least:g} or more. "
                        "For 80%, write 0.8.",
                        stacklevel=2,
                    )


def check_latency(task: Task, latency_s: float, source: str) -> None:
    longest = LONGEST_DELAY_STEPS * task.physics.control_dt
    if latency_s > longest * (1 + 1e-6):  # It may have been rounded to float32.
        raise InputError(
            f"{source} reaches {latency_s:g} s. The longest latency is {LONGEST_DELAY_STEPS} "
            f"control steps, which is {longest:g} s."
        )


def warn_of_unfinished_ramps(hooks: Mapping[str, Hook], control_steps: int) -> None:
    for name, hook in with_role(hooks, "ramp").items():
        end = hook.parameters["after_steps"] + hook.parameters["over_steps"]
        if end > control_steps:
            warnings.warn(
                f"hooks.{name} ramps up until control step {end:,}, and this run has only "
                f"{control_steps:,}: its steps, divided by its envs.",
                stacklevel=2,
            )


def check_tracking(task: Task) -> None:
    """Terms that read the clips need flat ground, and events that choose and move a frame."""
    if task.motion is None or not is_checked(task) or not any(map(_reads_clips, task.terms())):
        return
    if task.terrain.is_rough:
        raise InputError(
            "clips are recorded on flat ground, so a task that tracks them takes no "
            "terrain.kinds or terrain.heights."
        )
    events = [*task.events.values(), *task.randomisation.values()]
    moments = {event.on for event in events if _reads_clips(event) or _declares_frame(event)}
    if "reset" not in moments:
        raise InputError(
            "the task tracks a motion, and no reset event puts the robot on a clip. Enable the "
            'event "start", or add Event(tracking.start_on_clip, on="reset", ...).'
        )
    if "step" not in moments:
        warnings.warn(
            'the reference stays at one frame, unless an event such as "advance" moves it on.',
            stacklevel=2,
        )


def _reads_clips(term: Term) -> bool:
    return term.enabled and "motion" in term.arguments


def _declares_frame(term: Term) -> bool:
    return term.enabled and "frame" in term.state


def _check_evaluation(rules: Evaluation) -> None:
    for name in ("events", "terminations", "metrics"):
        _check_members(f"evaluation.{name}", getattr(rules, name), _KINDS[name])
    scores = ["mean_return", "fall_rate", *rules.metrics]
    if rules.completion is not None:
        _check_member("evaluation.completion", rules.completion, _KINDS["metrics"])
        scores.append("completion_rate")
    if rules.success_rate:
        scores.append("success_rate")
    for bounds in ("limits", "minimums"):
        if unknown := [name for name in getattr(rules, bounds) if name not in scores]:
            raise unknown_name(f"score in evaluation.{bounds}:", unknown[0], scores)


def _check_members(path: str, members: Any, kinds: tuple[type, ...]) -> None:
    if not isinstance(members, Mapping) or not all(isinstance(name, str) for name in members):
        raise InputError(f"the task's {path} must be a dictionary, with names as its keys.")
    flags: dict[str, str] = {}
    for name, member in members.items():
        _check_member(f"{path}[{name!r}]", member, kinds)
        if (twin := flags.setdefault(name.replace("-", "_"), name)) != name:
            raise InputError(f"{twin!r} and {name!r} in {path} would share a flag. Rename one.")


def _check_member(path: str, member: Any, kinds: tuple[type, ...]) -> None:
    if not isinstance(member, kinds):
        wanted = "dict" if kinds[0] is Mapping else kinds[0].__name__
        raise InputError(
            f"the task's {path} is of type {type(member).__name__}. Make it with {wanted}(...)."
        )
    if isinstance(member, Reward) and kinds[0] is not Reward:
        warnings.warn(f"{path} is not among the rewards, so its weight is unused.", stacklevel=2)
    if isinstance(member, Term):
        member.check_parameters()
