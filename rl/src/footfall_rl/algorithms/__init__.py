"""Finds algorithms by name. Each built-in one is a folder here, with its settings and learner.

Every algorithm bootstraps from the final observation when an episode times out, and not when it
fails.
"""

import copy
import inspect
import pkgutil
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_env_core.system.threads import shorten_openmp_spin
from footfall_rl.algorithms.definition import (
    Algorithm,
    LearnerSettings,
    OnPolicySettings,
    Preset,
    check_settings_class,
)

if TYPE_CHECKING:
    from torch import nn

    from footfall_env_core.vec_env import EnvSpec
    from footfall_rl.algorithms.base import BaseExplorer, BaseLearner, Problem

__all__ = ["Algorithm", "LearnerSettings", "OnPolicySettings", "Preset"]

ALGORITHMS = "footfall.algorithms"


class AlgorithmClasses(NamedTuple):
    Actor: "Callable[[Any, EnvSpec], nn.Module]"
    Explorer: "Callable[[Any, EnvSpec, int], BaseExplorer]"
    Learner: "Callable[[Any, Problem], BaseLearner]"


def algorithm_names() -> list[str]:
    """The registered algorithms. PPO, which a task gets unless it names another, comes first."""
    return sorted(registry.names(ALGORITHMS), key=lambda name: name != "ppo")


def find_algorithm(name: str) -> Algorithm:
    """A registered algorithm, `path/to/file.py:name` or `package.module:name`."""
    if ":" not in name and not algorithm_names():
        raise InputError("no algorithm is registered, so the install is stale. Run `uv sync`.")
    shorten_openmp_spin()  # A user's module may import torch, after which this has no effect.
    algorithm = registry.load_named(ALGORITHMS, "algorithm", name)
    if not isinstance(algorithm, Algorithm):
        raise InputError(
            f"{name} must be an Algorithm, as in "
            "`Algorithm(learner=MyLearner, cpu=Preset(num_envs, steps, MySettings()))`."
        )
    for preset in (algorithm.cpu, algorithm.gpu or algorithm.cpu):
        if not isinstance(preset, Preset) or isinstance(preset.learner, type):
            raise InputError(f"{name}'s presets must be Preset(num_envs, steps, MySettings()).")
        check_settings_class(type(preset.learner), LearnerSettings)
    if not isinstance(algorithm.learner, str):
        _check_learner(name, algorithm.learner)
    return algorithm


def load_preset(name: str, preset: str) -> Preset:
    """A fresh copy of an algorithm's defaults. A workstation starts from the CPU's."""
    algorithm = find_algorithm(name)
    return copy.deepcopy((preset == "gpu" and algorithm.gpu) or algorithm.cpu)


def load_algorithm(name: str) -> AlgorithmClasses:
    """Import an algorithm's classes, and with them torch."""
    learner: Any = find_algorithm(name).learner
    if isinstance(learner, str):
        try:
            learner = pkgutil.resolve_name(learner)
        except (ImportError, AttributeError, ValueError) as error:
            raise InputError(f"cannot import {name}'s learner, {learner}: {error}.") from None
        _check_learner(name, learner)
    return AlgorithmClasses(learner.Actor, learner.Explorer, learner)


def _check_learner(name: str, learner: Any) -> None:
    from torch import nn

    from footfall_rl.algorithms.base import BaseExplorer, BaseLearner

    _check_class(f"{name}'s learner", learner, BaseLearner, "settings", "problem")
    actor, explorer = (getattr(learner, part, None) for part in ("Actor", "Explorer"))
    owner = learner.__name__
    _check_class(f"{owner}.Actor", actor, nn.Module, "settings", "spec")
    _check_class(f"{owner}.Explorer", explorer, BaseExplorer, "settings", "spec", "num_envs")
    _check_signature(explorer, "act", "actor", "obs", "memory", "step")


def _check_class(role: str, kind: Any, base: type, *arguments: str) -> None:
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise InputError(f"{role} must be a subclass of {base.__name__}, and is {kind!r}.")
    if missing := sorted(getattr(kind, "__abstractmethods__", ())):
        raise InputError(f"{kind.__name__} must define {', '.join(missing)}.")
    _check_signature(kind, "__init__", *arguments)


def _check_signature(kind: Any, method: str, *arguments: str) -> None:
    try:
        inspect.signature(getattr(kind, method)).bind("self", *arguments)
    except TypeError:
        expected = ", ".join(arguments)
        raise InputError(f"{kind.__name__}.{method} must take (self, {expected}).") from None
