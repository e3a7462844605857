"""PPO's actor."""

import math

import torch
from torch import Tensor, nn

from footfall_env_core.vec_env import EnvSpec
from footfall_rl.algorithms.base import reflection
from footfall_rl.algorithms.ppo.settings import PpoSettings
from footfall_rl.nn.networks import Normaliser, mlp


class PpoActor(nn.Module):
    """With symmetry, the mean action averages the network's with that of its mirror image."""

    to_views: Tensor  # from an observation to its views, side by side
    to_mean: Tensor  # from their actions, side by side, to the mean

    def __init__(self, settings: PpoSettings, spec: EnvSpec) -> None:
        super().__init__()
        width, actions = spec.width("actor"), spec.num_actions
        self.normaliser = Normaliser(width)
        self.network: nn.Module = mlp(
            width, settings.actor_hidden, actions, settings.activation, head_std=0.01
        )
        self.log_std = nn.Parameter(torch.full((actions,), math.log(settings.initial_std)))
        to_views, to_mean = [torch.eye(width)], [torch.eye(actions)]
        if settings.symmetry:
            to_views.append(reflection(spec, "actor").matrix)
            to_mean.append(reflection(spec, "action").matrix)
        self.register_buffer("to_views", torch.cat(to_views, dim=1), persistent=False)
        self.register_buffer("to_mean", torch.cat(to_mean) / len(to_mean), persistent=False)

    def forward(self, obs: Tensor) -> Tensor:
        actions: Tensor = self.network(self.normaliser(self.views(obs)))
        return actions.flatten(1) @ self.to_mean

    def views(self, obs: Tensor) -> Tensor:
        """(samples, views, width): each observation and, with symmetry, its mirror image."""
        return torch.unflatten(obs @ self.to_views, 1, (-1, len(self.to_views)))
