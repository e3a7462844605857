"""A run's trained policy, opened for acting, evaluating, playing or exporting."""

import copy
import os
import textwrap
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from footfall_env_core import settings
from footfall_env_core.errors import InputError
from footfall_env_core.task import Task
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms import load_algorithm
from footfall_rl.nn.memory import Actor, mean_action, memory_size
from footfall_rl.runs.checkpoints import load_checkpoint
from footfall_rl.runs.folder import Checkpoint, RunFolder
from footfall_rl.runs.included import find_run
from footfall_rl.spec import RunSpec

ACTOR_PREFIX = "actor."


def load_policy(
    run: str | os.PathLike[str], *, checkpoint: Checkpoint = None, trust: bool = False
) -> "Policy":
    """The policy in a run's folder, whichever algorithm trained it, or an included one.

    `checkpoint` is a step or "best", and by default the newest.
    `trust` lets the code in someone else's run execute, from now on.
    """
    path = find_run(Path(run))
    if trust:
        RunFolder(path).trust()
    trained = TrainedPolicy.of_run(path, checkpoint)
    return Policy(trained.actor(trained.spec), trained.spec)


class Policy:
    """Maps observations to mean actions, in NumPy. It keeps each env's memory, if there is any."""

    def __init__(self, actor: Actor, spec: EnvSpec) -> None:
        self.spec, self.memory_size = spec, memory_size(actor)
        self._actor = actor
        self._memory: torch.Tensor | None = None  # sized by the first call after a full reset

    @torch.no_grad()
    def __call__(self, obs: Mapping[str, ArrayLike] | ArrayLike) -> NDArray[np.float32]:
        """Act on what `env.reset()` returns, its "actor" array, or one row of that."""
        values = self._actor_observations(obs)
        rows = torch.from_numpy(np.atleast_2d(values))
        if self._memory is None or not self.memory_size:
            self._memory = torch.zeros(len(rows), self.memory_size)
        if len(self._memory) != len(rows):
            raise InputError(
                f"the policy remembers {len(self._memory)} envs, and was given observations for "
                f"{len(rows)}. Call policy.reset() before changing the number."
            )
        actions, self._memory = mean_action(self._actor, rows, self._memory)
        return actions.numpy() if values.ndim == 2 else actions[0].numpy()

    def reset(self, ids: ArrayLike | None = None) -> None:
        """Clear the memory of these envs, given as indices or as a mask, or else of all."""
        if ids is None or self._memory is None:
            self._memory = None
        elif (chosen := np.asarray(ids)).size:
            cleared = np.zeros((len(self._memory), 1), bool)
            try:
                cleared[chosen] = True
            except IndexError as error:
                raise InputError(f"cannot reset these of {len(cleared)} envs: {error}.") from None
            self._memory = self._memory.masked_fill(torch.from_numpy(cleared), 0)

    def _actor_observations(self, obs: Mapping[str, ArrayLike] | ArrayLike) -> NDArray[np.float32]:
        if isinstance(obs, Mapping):
            if "actor" not in obs:
                raise InputError(f"the policy reads the group 'actor', and was given {list(obs)}.")
            obs = obs["actor"]
        try:
            values = np.array(obs, np.float32, order="C")
        except (TypeError, ValueError):
            raise InputError(
                f"the policy takes a dict of observations or an array, not this "
                f"{type(obs).__name__}. After a step, pass result.obs."
            ) from None
        width = self.spec.width("actor")
        if values.ndim not in (1, 2) or values.shape[-1] != width:
            terms = ", ".join(f"{name} {n}" for name, n in self.spec.observations["actor"].items())
            raise InputError(
                f"the policy takes observations of shape (envs, {width}), and was given "
                f"{values.shape}. Its columns are: {terms}."
            )
        return values


@dataclass(frozen=True)
class TrainedPolicy:
    config: RunSpec
    checkpoint: Path
    env_steps: int
    learner_state: dict[str, Any]
    stored_spec: dict[str, Any] | None
    reached: dict[str, Any] = field(default_factory=dict)  # as `reached_settings` gives them

    @classmethod
    def of_checkpoint(
        cls, folder: RunFolder, config: RunSpec, checkpoint: Checkpoint = None
    ) -> "TrainedPolicy":
        path, state = load_checkpoint(folder.checkpoints, folder.run_id, folder.step_of(checkpoint))
        _warn_if_failed(folder, path, state["env_steps"])
        reached = reached_settings(state)
        return cls(config, path, state["env_steps"], state["learner"], state["spec"], reached)

    @classmethod
    def of_run(cls, path: Path, checkpoint: Checkpoint = None) -> "TrainedPolicy":
        folder = RunFolder(path)
        return cls.of_checkpoint(folder, folder.load_config(), checkpoint)

    @cached_property
    def task(self) -> Task:
        """The run's task, with its events and observations as far as its curricula had come."""
        task = copy.deepcopy(self.config.env)
        sections = ("events.", "observations.")
        settings.override(task, {k: v for k, v in self.reached.items() if k.startswith(sections)})
        return task

    @cached_property
    def spec(self) -> EnvSpec:
        """The spec of the env that trained the policy, as stored or else as its task gives it."""
        if self.stored_spec is not None:
            return msgspec.convert(self.stored_spec, EnvSpec)
        with self.config.make_env(self.config.env) as env:
            return env.spec

    @property
    def weights(self) -> dict[str, Any]:
        """The actor's weights."""
        return {
            name.removeprefix(ACTOR_PREFIX): value
            for name, value in self.learner_state.items()
            if name.startswith(ACTOR_PREFIX)
        }

    def actor(self, spec: EnvSpec) -> nn.Module:
        """Build the trained actor, which maps raw observations to mean actions."""
        with torch.random.fork_rng(devices=[]):  # Loading leaves the caller's random stream alone.
            actor = load_algorithm(self.config.algo).Actor(self.config.learner, spec)
        try:
            actor.load_state_dict(self.weights)
        except RuntimeError as error:
            cause = textwrap.shorten(str(error).partition("\n")[2], 400)
            raise InputError(
                f"{self.checkpoint} does not fit the actor that {self.config.algo} now builds. "
                f"{cause}"
            ) from None
        return actor.eval().requires_grad_(False)


def reached_settings(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """What the task's hooks had set by this checkpoint, by dotted path, on the first rank."""
    if "ranks" not in checkpoint:  # It holds only a policy.
        return dict(checkpoint.get("reached", {}))
    collector = checkpoint["ranks"][0]["collector"]
    return dict(collector["env"].get("settings", {})) if collector else {}


def _warn_if_failed(folder: RunFolder, checkpoint: Path, env_steps: int) -> None:
    summary = folder.read_summary()
    if summary.get("status") == "failed":
        cause = str(summary.get("error", "no cause was recorded")).partition(". ")[0].rstrip(".")
        untrained = "" if env_steps else ", before any training"
        warnings.warn(
            f"the run {folder.path} failed: {cause}. This policy is from {checkpoint.name}, "
            f"saved at step {env_steps:,}{untrained}.",
            stacklevel=2,
        )
