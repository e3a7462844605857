"""Starts a new learner from another run's weights."""

import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from footfall_env_core.errors import InputError
from footfall_env_core.settings import flatten
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import BaseLearner
from footfall_rl.config import RunConfig
from footfall_rl.nn.optimiser import Adam
from footfall_rl.runs.policy import ACTOR_PREFIX, TrainedPolicy

# They change what an action does, though not its shape.
_ACTION_SETTINGS = ("actions.scale", "actions.per_motor", "physics.control_dt")


def initialise_from(learner: BaseLearner, config: RunConfig, spec: EnvSpec, source: Path) -> None:
    """Give `learner` the newest weights and normalisers of the run in `source`.

    Optimisers, counters and experience start afresh. An actor that does not fit is refused, and a
    critic that does not fit starts afresh with a warning. Normalisers keep their counts: from zero,
    the first batch would replace the statistics that the weights were trained with.
    """
    trained = TrainedPolicy.of_run(source)
    weights = _weights(learner)
    actor = [name for name in weights if name.startswith(ACTOR_PREFIX)]
    critic = [name for name in weights if name not in actor]
    if problem := _actor_mismatch(trained, config, spec, {name: weights[name] for name in actor}):
        raise InputError(f"cannot start from {source}: {problem}")
    if problem := _critic_mismatch(trained, config, spec, {name: weights[name] for name in critic}):
        warnings.warn(
            f"the critic starts afresh, and only the actor comes from {source}: {problem}",
            stacklevel=2,
        )
        critic = []
    if changes := _changes(flatten(trained.config.env), flatten(config.env), _ACTION_SETTINGS):
        warnings.warn(
            f"actions move the robot differently than in {source}: {_listed('env', changes)}.",
            stacklevel=2,
        )
    learner.load_state_dict(
        {name: trained.learner_state[name] for name in actor + critic}, strict=False
    )


def _weights(learner: BaseLearner) -> dict[str, Tensor]:
    optimisers = tuple(f"{name}." for name, part in learner.named_modules() if type(part) is Adam)
    return {
        name: value
        for name, value in learner.state_dict().items()
        if isinstance(value, Tensor) and not name.startswith(optimisers)
    }


def _actor_mismatch(
    trained: TrainedPolicy, config: RunConfig, spec: EnvSpec, weights: Mapping[str, Tensor]
) -> str | None:
    joints = (dict.fromkeys(each.joint_names, 1) for each in (trained.spec, spec))
    if differences := _column_differences(*joints):
        return f"the robots' joints differ: {differences}."
    if problem := _observation_mismatch(trained.spec, spec, "actor"):
        return problem
    same_parts = {ACTOR_PREFIX + name for name in trained.weights} == set(weights)
    if not same_parts and trained.config.algo != config.algo:
        return (
            f"it was trained with {trained.config.algo}, whose actor is not that of "
            f"{config.algo}. Pass --algo {trained.config.algo}."
        )
    problem = _shape_mismatch(trained, weights)
    return problem if problem or same_parts else "its actor has layers that this one lacks."


def _critic_mismatch(
    trained: TrainedPolicy, config: RunConfig, spec: EnvSpec, weights: Mapping[str, Tensor]
) -> str | None:
    return _observation_mismatch(trained.spec, spec, "critic") or _shape_mismatch(trained, weights)


def _observation_mismatch(theirs: EnvSpec, ours: EnvSpec, group: str) -> str | None:
    differences = _column_differences(theirs.observations.get(group, {}), ours.observations[group])
    return f"the {group} observations differ: {differences}." if differences else None


def _column_differences(theirs: Mapping[str, int], ours: Mapping[str, int]) -> str:
    """How two lists of names, each with its width, differ. Empty if they do not."""
    found = []
    if missing := [name for name in theirs if name not in ours]:
        found.append(f"only that run has {', '.join(missing)}")
    if added := [name for name in ours if name not in theirs]:
        found.append(f"only this run has {', '.join(added)}")
    shared = [name for name in theirs if name in ours]
    found += [
        f"{name} is {theirs[name]} wide there and {ours[name]} here"
        for name in shared
        if theirs[name] != ours[name]
    ]
    pairs = zip(shared, (name for name in ours if name in theirs), strict=True)
    if moved := [pair for pair in pairs if pair[0] != pair[1]]:
        there, here = (", ".join(names) for names in zip(*moved, strict=True))
        found.append(f"the order is {there} there and {here} here")
    return "; ".join(found)


def _shape_mismatch(trained: TrainedPolicy, weights: Mapping[str, Tensor]) -> str | None:
    for name, ours in weights.items():
        theirs = trained.learner_state.get(name)
        if theirs is None:
            return f"the networks differ: that run has no {name}."
        if theirs.shape != ours.shape:
            return (
                f"the networks' sizes differ: {name} is {tuple(theirs.shape)} there and "
                f"{tuple(ours.shape)} here."
            )
    return None


def _changes(
    theirs: Mapping[str, Any], ours: Mapping[str, Any], names: Iterable[str]
) -> dict[str, tuple[Any, Any]]:
    shared = (name for name in names if name in theirs and name in ours)
    return {name: (theirs[name], ours[name]) for name in shared if theirs[name] != ours[name]}


def _listed(section: str, changes: Mapping[str, tuple[Any, Any]]) -> str:
    return "; ".join(
        f"{section}.{name} is {there} there and {here} here"
        for name, (there, here) in changes.items()
    )
