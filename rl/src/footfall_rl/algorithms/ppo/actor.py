"""PPO's actor."""

import math

import torch
from torch import Tensor, nn

from footfall_env_core.robots import match_names
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import Choice, check_paired, reflection
from footfall_rl.algorithms.on_policy import GaussianExplorer
from footfall_rl.algorithms.ppo.settings import PpoSettings
from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.networks import Normaliser, mlp


class PpoActor(nn.Module):
    """With symmetry, the mean action averages the network's with that of its mirror image."""

    to_views: Tensor  # from an observation to its views, side by side
    to_mean: Tensor  # from their actions, side by side, to the mean
    moves: Tensor | None  # 1 for each joint that it moves, unless it moves all

    def __init__(self, settings: PpoSettings, spec: EnvSpec) -> None:
        super().__init__()
        width, actions = spec.width("actor"), spec.num_actions
        moved = match_names(settings.joints, spec.joint_names, "joint")
        self.normaliser = Normaliser(width)
        self.network: nn.Module = mlp(
            width, settings.actor_hidden, len(moved), settings.activation, head_std=0.01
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

    def forward(self, obs: Tensor) -> Tensor:
        actions: Tensor = self.network(self.normaliser(self.views(obs)))
        return actions.flatten(1) @ self.to_mean

    def distribution(self, mean: Tensor) -> Gaussian:
        return Gaussian(mean, self.log_std, self.moves)

    def views(self, obs: Tensor) -> Tensor:
        """(samples, views, width): each observation and, with symmetry, its mirror image."""
        if self._mirror is None:
            return obs[:, None]
        if not obs.is_cpu:
            return torch.stack([obs, self._mirror(obs)], 1)
        return torch.unflatten(obs @ self.to_views, 1, (-1, len(self.to_views)))


class PpoExplorer(GaussianExplorer):
    """Explores only with the joints that the actor moves."""

    def act(self, actor: PpoActor, obs: Tensor, memory: Tensor, step: int) -> Choice:
        return Choice(*actor.distribution(actor(obs)).sample())
