"""Starts a new learner from another run's weights."""

import shlex
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path

from torch import Tensor, is_tensor

from footfall_env_core.errors import InputError
from footfall_env_core.settings import flatten
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import BaseLearner
from footfall_rl.nn.optimiser import Adam
from footfall_rl.runs.policy import ACTOR_PREFIX, TrainedPolicy
from footfall_rl.spec import RunSpec

Weights = Mapping[str, Tensor]


def initialise_from(learner: BaseLearner, config: RunSpec, spec: EnvSpec, source: Path) -> None:
    """Give `learner` the newest weights and normalisers of the run in `source`.

    Optimisers, counters and experience start afresh. An actor that does not fit is refused, and a
    critic that does not fit starts afresh with a warning. Normalisers keep their counts: from zero,
    the first batch would replace the statistics that the weights were trained with.
    """
    trained = TrainedPolicy.of_run(source)
    weights = _weights(learner)
    actor = {name: value for name, value in weights.items() if name.startswith(ACTOR_PREFIX)}
    critic = {name: value for name, value in weights.items() if name not in actor}
    if problem := _actor_mismatch(trained, learner, config.algo, spec, actor):
        raise InputError(f"cannot start from {source}: {problem}")
    if critic and (problem := _critic_mismatch(trained, learner, config.algo, spec, critic)):
        outcome = f"the critic starts afresh, and only the actor comes from {source}"
        warnings.warn(f"{outcome}: {problem}", stacklevel=2)
        weights = actor
    for name in _changes(trained.config.learner, config.learner, learner.initial_values):
        if weights.pop(learner.initial_values[name], None) is not None:
            warnings.warn(
                f"learner.{name} differs from that of {source}, so it takes the place of the "
                f"trained {learner.initial_values[name]}.",
                stacklevel=2,
            )
    learner.load_state_dict({name: trained.learner_state[name] for name in weights}, strict=False)


def _weights(learner: BaseLearner) -> dict[str, Tensor]:
    modules = learner.named_modules()
    optimisers = tuple(f"{name}." for name, part in modules if isinstance(part, Adam))
    return {
        name: value
        for name, value in learner.state_dict().items()
        if isinstance(value, Tensor) and not name.startswith(optimisers)
    }


def _actor_mismatch(
    trained: TrainedPolicy, learner: BaseLearner, algo: str, spec: EnvSpec, weights: Weights
) -> str | None:
    joints = (dict.fromkeys(each.joint_names, 1) for each in (trained.spec, spec))
    if differences := _column_differences(*joints):
        return f"the robots' joints differ: {differences}."
    if problem := _observation_mismatch(trained.spec, spec, "actor"):
        return problem
    theirs = {ACTOR_PREFIX + name for name, value in trained.weights.items() if is_tensor(value)}
    # Another algorithm will do if it has the same actor, as PPO with a further loss has.
    if theirs != set(weights) and Path(trained.config.algo).name != Path(algo).name:
        return (
            f"it was trained with {trained.config.algo}, whose actor is not that of {algo}. "
            f"Pass --algo {trained.config.algo}."
        )
    if problem := _network_mismatch(trained, learner, learner.actor_settings, weights):
        return problem
    unused = sorted(theirs - set(weights))
    return f"the networks differ: only that run has {unused[0]}." if unused else None


def _critic_mismatch(
    trained: TrainedPolicy, learner: BaseLearner, algo: str, spec: EnvSpec, weights: Weights
) -> str | None:
    """Why the critic, meaning all that is trained beside the actor, does not fit."""
    theirs = Path(trained.config.algo).name
    if theirs != Path(algo).name and not weights.keys() <= trained.learner_state.keys():
        return f"it was trained with {theirs}."
    for group in learner.layout.groups:
        if problem := _observation_mismatch(trained.spec, spec, group):
            return problem
    return _network_mismatch(trained, learner, learner.critic_settings, weights)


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


def _network_mismatch(
    trained: TrainedPolicy, learner: BaseLearner, settings: Iterable[str], weights: Weights
) -> str | None:
    found, flags = [], []
    for name, (there, here) in _changes(trained.config.learner, learner.settings, settings).items():
        found.append(f"learner.{name} is {there} there and {here} here")
        flags.append(f"--learner.{name.replace('_', '-')} {shlex.quote(there)}")
    if found:
        return f"the networks differ: {'; '.join(found)}. To match, pass {' '.join(flags)}"
    for name, ours in weights.items():
        theirs = trained.learner_state.get(name)
        if theirs is None:
            return f"the networks differ: only this run has {name}."
        if theirs.shape != ours.shape:
            return (
                f"the networks' sizes differ: {name} is {tuple(theirs.shape)} there and "
                f"{tuple(ours.shape)} here."
            )
    return None


def _changes(theirs: object, ours: object, names: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The named settings that differ, with both values as a flag would give them."""
    there, here = flatten(theirs), flatten(ours)
    return {
        name: (_as_flag(there[name]), _as_flag(here[name]))
        for name in names
        if name in there and name in here and there[name] != here[name]
    }


def _as_flag(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()
