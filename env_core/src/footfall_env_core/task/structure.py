"""Checks that a task is put together from the right kinds of part."""

import warnings
from collections.abc import Mapping
from typing import Any

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.task import (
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
)

# What each dictionary holds. The first kind is the usual one.
_KINDS: dict[str, tuple[type, ...]] = {
    "gains": (Gains,),
    "events": (Event,),
    "randomisation": (Event,),
    "observations": (Observation,),
    "groups": (ObservationGroup,),
    "rewards": (Reward,),
    "terminations": (Termination, Metric),
    "metrics": (Metric, Termination, Reward),
    "hooks": (Hook,),
    "training": (Mapping,),
}


def check_structure(task: Task) -> None:
    """Refuse a part of the wrong type. `settings.override` checks the values."""
    if isinstance(task.training, Recipe):
        raise InputError('put the Recipe in a section, as in task.training["all"] = Recipe(...).')
    for name in _KINDS:
        _check_members(name, getattr(task, name), _KINDS[name])
    if task.evaluation is not None:
        _check_evaluation(task.evaluation)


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
