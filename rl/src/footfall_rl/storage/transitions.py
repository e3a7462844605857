"""Transitions, packed one to a row so that storing or sampling them is a single copy."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec


class Transitions(NamedTuple):
    obs: Mapping[str, Tensor]  # by group: "actor", "critic" and the settings' `extra_groups`
    action: Tensor
    log_prob: Tensor  # of the action, under the policy that chose it
    reward: Tensor
    terminated: Tensor  # 0 or 1, as is `truncated`
    truncated: Tensor
    next_obs: Mapping[str, Tensor]  # what the action led to, even where the env then reset
    memory: Tensor  # what the actor was given with `obs`. Without memory, it has no columns.

    @property
    def ended(self) -> Tensor:
        """True where the next step does not follow from this one."""
        return self.terminated + self.truncated > 0

    def map(self, function: Callable[[Tensor], Tensor]) -> "Transitions":
        """A copy with `function` applied to every tensor."""
        return Transitions._make(
            function(part)
            if isinstance(part, Tensor)
            else {group: function(values) for group, values in part.items()}
            for part in self
        )


class RowLayout:
    """The columns of a transition. Checkpoints hold rows, so the order is a stored format."""

    def __init__(
        self, spec: EnvSpec, extra_groups: Sequence[str] = (), memory_size: int = 0
    ) -> None:
        if isinstance(extra_groups, str):
            raise InputError(f"extra_groups must be a tuple, as in ({extra_groups!r},).")
        self.groups = tuple(dict.fromkeys(("actor", "critic", *extra_groups)))
        if missing := [group for group in self.groups if group not in spec.observations]:
            raise InputError(
                f"the algorithm needs the observation group {missing[0]!r}, and the task has "
                f"only {', '.join(spec.observations)}."
            )
        self.memory_size = memory_size
        observations = [spec.width(group) for group in self.groups]
        self._widths = [*observations, spec.num_actions, 4, *observations, memory_size]
        self.width, self.obs_width = sum(self._widths), sum(observations)
        self._actions = spec.num_actions

    def pack(self, step: Transitions) -> Tensor:
        """One vector step as rows. Groups that the layout lacks are left out."""
        scalars = (step.log_prob, step.reward, step.terminated, step.truncated)
        columns = (
            *(step.obs[group] for group in self.groups),
            step.action,
            *(scalar[:, None] for scalar in scalars),
            *(step.next_obs[group] for group in self.groups),
            step.memory,
        )
        return torch.cat([part.float() for part in columns], dim=1)

    def unpack(self, rows: Tensor) -> Transitions:
        """Views into `rows`, which may have any leading dimensions."""
        columns = iter(torch.split(rows, self._widths, -1))
        obs = {group: next(columns) for group in self.groups}
        action, scalars = next(columns), next(columns)
        log_prob, reward, terminated, truncated = (scalars[..., i] for i in range(4))
        next_obs = {group: next(columns) for group in self.groups}
        return Transitions(
            obs, action, log_prob, reward, terminated, truncated, next_obs, next(columns)
        )

    def split(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The observations, all that is no observation, and the next observations."""
        widths = [self.obs_width, self._actions + 4, self.obs_width, self.memory_size]
        obs, others, next_obs, memory = torch.split(rows, widths, 1)
        return obs, torch.cat([others, memory], 1) if self.memory_size else others, next_obs

    def join(self, obs: Tensor, others: Tensor, next_obs: Tensor) -> Tensor:
        """The inverse of `split`."""
        others, memory = others.tensor_split([self._actions + 4], 1)
        return torch.cat([obs, others, next_obs, memory], 1)

    def by_group(self, obs: Tensor) -> dict[str, Tensor]:
        parts = torch.split(obs, self._widths[: len(self.groups)], 1)
        return dict(zip(self.groups, parts, strict=True))

    def action_and_outcome(self, others: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The action, the reward, `terminated` and `truncated`."""
        _, reward, terminated, truncated = others[:, self._actions : self._actions + 4].unbind(1)
        return others[:, : self._actions], reward, terminated, truncated
