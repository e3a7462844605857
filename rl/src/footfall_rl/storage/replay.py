"""A replay buffer that keeps each env's steps in order, and samples n-step returns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from footfall_rl.storage.allocation import allocate_rows
from footfall_rl.storage.transitions import RowLayout


class Batch(NamedTuple):
    actor_obs: Tensor
    critic_obs: Tensor
    action: Tensor
    reward: Tensor  # the discounted sum over the steps taken
    discount: Tensor  # what the value of the next observation is worth: 0 after a termination
    next_actor_obs: Tensor
    next_critic_obs: Tensor


class Replay:
    def __init__(self, layout: RowLayout, steps: int, num_envs: int, device: torch.device) -> None:
        self._layout, self._capacity, self._num_envs = layout, steps, num_envs
        shape = (steps * num_envs, layout.width)
        self._rows = allocate_rows(shape, device, "replay", "learner.replay_steps")
        self.nbytes = self._rows.nbytes
        self._columns = layout.unpack(self._rows)
        self.steps_added = 0

    @property
    def steps_held(self) -> int:
        return min(self.steps_added, self._capacity)

    @property
    def fill(self) -> float:
        return self.steps_held / self._capacity

    def add(self, rows: Tensor) -> None:
        self._rows[self._span(self.steps_added)] = rows
        self.steps_added += 1

    def truncate_episodes(self) -> None:
        """The next step does not follow from the last, so no sum may run across them."""
        if self.steps_added:
            self._columns.truncated[self._span(self.steps_added - 1)] = 1

    def sample(self, size: int, n_step: int, gamma: float) -> Batch:
        oldest = (self.steps_added - self.steps_held) % self._capacity * self._num_envs
        starts = (self.steps_held - n_step + 1) * self._num_envs
        offsets = torch.randint(starts, (size,), device=self._rows.device)
        index = (oldest + offsets) % len(self._rows)
        first = last = self._layout.unpack(self._rows.index_select(0, index))
        reward, discount = first.reward, torch.full_like(first.reward, gamma)
        if n_step > 1:
            columns = self._columns
            for _ in range(n_step - 1):
                continues = columns.terminated[index] + columns.truncated[index] == 0
                index = (index + continues * self._num_envs) % len(self._rows)
                reward = reward + continues * discount * columns.reward[index]
                discount = torch.where(continues, discount * gamma, discount)
            last = self._layout.unpack(self._rows.index_select(0, index))
        return Batch(
            first.obs["actor"],
            first.obs["critic"],
            first.action,
            reward,
            discount * (1 - last.terminated),
            last.next_obs["actor"],
            last.next_obs["critic"],
        )

    def state_dict(self) -> dict[str, Any]:
        # Saving a view would write the whole buffer, filled or not.
        rows = (
            self._rows if self.fill == 1 else self._rows[: self.steps_held * self._num_envs].clone()
        )
        return {"rows": rows, "steps_added": self.steps_added}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self._rows[: len(state["rows"])] = state["rows"]
        self.steps_added = state["steps_added"]

    def _span(self, step: int) -> slice:
        start = step % self._capacity * self._num_envs
        return slice(start, start + self._num_envs)
