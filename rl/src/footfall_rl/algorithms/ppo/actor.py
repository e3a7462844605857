"""PPO's actor."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError
from footfall_env_core.robots import match_names
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import Choice, check_paired, reflection
from footfall_rl.algorithms.on_policy import GaussianExplorer
from footfall_rl.algorithms.ppo.settings import PpoActorSettings
from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.memory import mean_action, unroll
from footfall_rl.nn.networks import Normaliser, mlp
from footfall_rl.storage.transitions import Transitions


class PpoActor(nn.Module):
    """A Gaussian policy that may be mirror-symmetric, and may have memory.

    With symmetry, the mean action averages the network's with that of its mirror image. That idea
    is from mjbatch's Go1 example.

    With memory, the network sees a GRU's state beside the observation. The mirror image has a
    state of its own, so a mirrored history gives exactly the mirrored action.
    """

    memory_size = 0  # the GRU's states for all views, side by side
    to_views: Tensor  # from an observation to its views, side by side
    to_mean: Tensor  # from their actions, side by side, to the mean
    moves: Tensor | None  # 1 for each joint that it moves, unless it moves all

    def __init__(self, settings: PpoActorSettings, spec: EnvSpec) -> None:
        super().__init__()
        width, actions = spec.width("actor"), spec.num_actions
        moved = match_names(settings.joints, spec.joint_names, "joint")
        self.normaliser = Normaliser(width)
        inputs = width + settings.memory_size
        self.network: nn.Module = mlp(
            inputs, settings.actor_hidden, len(moved), settings.activation, head_std=0.01
        )
        self.log_std = nn.Parameter(torch.full((actions,), math.log(settings.initial_std)))
        to_views, to_mean = [torch.eye(width)], [torch.eye(actions)[moved]]
        self._mirror = reflection(spec, "actor") if settings.symmetry else None
        if self._mirror is not None:
            to_views.append(self._mirror.matrix)
            to_mean.append(reflection(spec, "action").matrix[moved])
            check_paired(spec, moved)
        moves = to_mean[0].sum(0) if len(moved) < actions else None
        self.register_buffer("moves", moves, persistent=False)
        self.register_buffer("to_views", torch.cat(to_views, dim=1), persistent=False)
        self.register_buffer("to_mean", torch.cat(to_mean) / len(to_mean), persistent=False)
        if settings.memory_size:
            self.gru = nn.GRUCell(width, settings.memory_size)
            self.memory_size = len(to_views) * settings.memory_size

    def forward(self, obs: Tensor, memory: Tensor | None = None) -> Any:
        """Mean actions or, with memory, those and the next memory."""
        views = self.normaliser(self.views(obs))
        if not self.memory_size:
            return self._mean(views)
        if memory is None:
            raise InputError(
                "with learner.memory_size, the actor maps (obs, memory) to (actions, memory), and "
                "it was called without memory."
            )
        states, memory = self._remember(views, memory)
        return self._mean(torch.cat([views, states], -1)), memory

    def replay(self, steps: Transitions) -> Tensor:
        """Mean actions for transitions shaped (steps, envs, ...), with those two flattened."""
        obs = steps.obs["actor"]
        means: Tensor
        if not self.memory_size:
            means = self(obs.flatten(0, 1))
        elif type(self).forward is not PpoActor.forward:
            means = unroll(self, obs, steps.memory, steps.ended)[0].flatten(0, 1)
        else:  # Only the GRU has to go step by step.
            views = self.normaliser(self.views(obs.flatten(0, 1)))
            in_order = views.unflatten(0, obs.shape[:2])
            states, _ = unroll(self._remember, in_order, steps.memory, steps.ended)
            means = self._mean(torch.cat([views, states.flatten(0, 1)], -1))
        return means

    def distribution(self, mean: Tensor) -> Gaussian:
        return Gaussian(mean, self.log_std, self.moves)

    def views(self, obs: Tensor) -> Tensor:
        """(samples, views, width): each observation and, with symmetry, its mirror image."""
        if self._mirror is None:
            return obs[:, None]
        if not obs.is_cpu:
            return torch.stack([obs, self._mirror(obs)], 1)
        return torch.unflatten(obs @ self.to_views, 1, (-1, len(self.to_views)))

    def _remember(self, views: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The GRU's next state for each view, and the same as one row for each sample."""
        size = self.gru.hidden_size
        states = self.gru(views.flatten(0, 1), memory.reshape(-1, size))
        return states.view(-1, views.shape[1], size), states.view(-1, self.memory_size)

    def _mean(self, inputs: Tensor) -> Tensor:
        actions: Tensor = self.network(inputs)
        return actions.flatten(1) @ self.to_mean


class PpoExplorer(GaussianExplorer):
    """Explores only with the joints that the actor moves."""

    def act(self, actor: PpoActor, obs: Tensor, memory: Tensor, step: int) -> Choice:
        mean, memory = mean_action(actor, obs, memory)
        return Choice(*actor.distribution(mean).sample(), memory)
