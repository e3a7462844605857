"""Transitions, packed one to a row so that storing or sampling them is a single copy."""

from typing import NamedTuple

import torch
from torch import Tensor

from footfall_env_core.vec_env import EnvSpec


class Transitions(NamedTuple):
    actor_obs: Tensor
    critic_obs: Tensor
    action: Tensor
    log_prob: Tensor  # of the action, under the policy that chose it
    reward: Tensor
    terminated: Tensor  # 0 or 1, as is `truncated`
    truncated: Tensor
    # What the action led to, even where the env then reset.
    next_actor_obs: Tensor
    next_critic_obs: Tensor

    def pack(self) -> Tensor:
        return torch.cat([part.reshape(len(part), -1).float() for part in self], dim=1)


class RowLayout:
    def __init__(self, spec: EnvSpec) -> None:
        actor, critic = spec.width("actor"), spec.width("critic")
        self._widths = [actor, critic, spec.num_actions, 4, actor, critic]
        self.width = sum(self._widths)

    def unpack(self, rows: Tensor) -> Transitions:
        """Views into `rows`, which may have any leading dimensions."""
        actor, critic, action, scalars, next_actor, next_critic = torch.split(
            rows, self._widths, -1
        )
        log_prob, reward, terminated, truncated = (scalars[..., i] for i in range(4))
        return Transitions(
            actor, critic, action, log_prob, reward, terminated, truncated, next_actor, next_critic
        )
