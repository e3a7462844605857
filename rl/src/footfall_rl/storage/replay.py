"""A replay buffer that keeps each env's steps in order, and samples n-step returns.

Within an episode, a step's next observation is the following step's own, so it is stored once.
Those that end an episode go to a smaller ring. If episodes are so short that this ring wraps
first, the steps that have lost theirs count as overwritten.

Its counters are tensors, so that neither adding nor sampling waits for a GPU.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from footfall_rl.storage.transitions import RowLayout

_STEPS_PER_END = 8  # Episodes this long on average leave every step usable.
_FEWEST_ENDS = 128  # for each env
_NEVER = -(2**62)


class Batch(NamedTuple):
    actor_obs: Tensor
    critic_obs: Tensor
    action: Tensor
    reward: Tensor  # the discounted sum over the steps taken
    discount: Tensor  # what the value of the next observation is worth: 0 after a termination
    next_actor_obs: Tensor
    next_critic_obs: Tensor


def replay_bytes(layout: RowLayout, steps: int, num_envs: int, n_step: int = 1) -> int:
    observations = (steps + 1 + _ends_per_env(steps, n_step)) * layout.obs_width
    others = steps * (layout.width - 2 * layout.obs_width + 2)  # with an index of eight bytes
    return 4 * num_envs * (observations + others)


class Replay:
    def __init__(
        self, layout: RowLayout, steps: int, num_envs: int, device: torch.device, n_step: int = 1
    ) -> None:
        self._layout, self._capacity, self._num_envs = layout, steps, num_envs
        # A ring of steps + 1 observations for each env, and then the ring of ends.
        self._first_end = (steps + 1) * num_envs
        self._end_room = _ends_per_env(steps, n_step) * num_envs
        self._obs = torch.empty(self._first_end + self._end_room, layout.obs_width, device=device)
        width = layout.width - 2 * layout.obs_width
        self._others = torch.empty(steps * num_envs, width, device=device)
        self._next = torch.empty(steps * num_envs, dtype=torch.int64, device=device)  # in `_obs`
        self._envs = torch.arange(num_envs, device=device)
        self._added, self._ends = self._envs.new_zeros(()), self._envs.new_zeros(())
        self._ends_before = self._envs.new_full((steps,), _NEVER)  # each step
        self.steps_added = 0

    @property
    def steps_held(self) -> int:
        return int(self._count_held())

    @property
    def saved_bytes(self) -> int:
        """The replay's size in a checkpoint, if it were saved now."""
        return 4 * self.steps_held * self._num_envs * self._layout.width

    @property
    def fill(self) -> float:
        return self.steps_held / self._capacity

    def add(self, rows: Tensor) -> None:
        step, rows = self.steps_added, rows.to(self._obs.device)
        obs, others, next_obs = self._layout.split(rows)
        _, _, terminated, truncated = self._layout.action_and_outcome(others)
        ended = terminated + truncated > 0
        ends = ended.cumsum(0).add_(self._ends)
        following = self._envs + (step + 1) % (self._capacity + 1) * self._num_envs
        where = torch.where(ended, ends % self._end_room + self._first_end, following)
        self._obs[self._span(step, self._capacity + 1)] = obs
        self._obs.index_copy_(0, where, next_obs)
        span = self._span(step, self._capacity)
        self._others[span], self._next[span] = others, where
        self._ends_before[step % self._capacity] = self._ends
        self._ends.copy_(ends[-1])
        self._set_steps_added(step + 1)

    def truncate_episodes(self) -> None:
        """The next step does not follow from the last, so no sum may run across them."""
        if self.steps_added:
            last = self.steps_added - 1
            rows = self._rows(last)
            self._layout.unpack(rows).truncated.fill_(1)
            self._ends.copy_(self._ends_before[last % self._capacity])
            self.steps_added = last
            self.add(rows)

    def sample(self, size: int, n_step: int, gamma: float) -> Batch:
        held, envs = self._count_held(), self._num_envs
        starts = (held - (n_step - 1)) * envs
        if starts.is_cpu:
            offsets = torch.randint(int(starts), (size,))
        else:
            offsets = torch.randint(2**62, (size,), device=starts.device) % starts
        serial = (self._added - held) * envs + offsets
        obs = self._layout.by_group(self._obs.index_select(0, serial % self._first_end))
        index = serial % len(self._others)
        action, reward, terminated, truncated = self._outcome(index)
        discount = torch.full_like(reward, gamma)
        for _ in range(n_step - 1):
            continues = terminated + truncated == 0
            index = (index + continues * envs) % len(self._others)
            _, later_reward, terminated, truncated = self._outcome(index)
            reward = reward + continues * discount * later_reward
            discount = torch.where(continues, discount * gamma, discount)
        next_obs = self._layout.by_group(self._obs.index_select(0, self._next[index]))
        outcome = (action, reward, discount * (1 - terminated))
        return Batch(obs["actor"], obs["critic"], *outcome, next_obs["actor"], next_obs["critic"])

    def state_dict(self) -> dict[str, Any]:
        """Whole rows, on the CPU. Step n stands at n modulo the number of steps held."""
        held = self.steps_held
        rows = torch.empty(held * self._num_envs, self._layout.width)
        for step in range(self.steps_added - held, self.steps_added):
            rows[self._span(step, held)] = self._rows(step)
        return {"rows": rows, "steps_added": self.steps_added}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Load the saved steps, or the newest of them if there is no room for all."""
        rows, added = state["rows"], state["steps_added"]
        held = len(rows) // self._num_envs
        self._set_steps_added(added - min(held, self._capacity))
        for step in range(self.steps_added, added):
            self.add(rows[self._span(step, held)])

    def _count_held(self) -> Tensor:
        return (self._ends_before >= self._ends - self._end_room).sum()

    def _outcome(self, index: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        return self._layout.action_and_outcome(self._others.index_select(0, index))

    def _rows(self, step: int) -> Tensor:
        obs = self._obs[self._span(step, self._capacity + 1)]
        span = self._span(step, self._capacity)
        return self._layout.join(obs, self._others[span], self._obs[self._next[span]])

    def _set_steps_added(self, count: int) -> None:
        self.steps_added = count
        self._added.fill_(count)

    def _span(self, step: int, ring_steps: int) -> slice:
        start = step % ring_steps * self._num_envs
        return slice(start, start + self._num_envs)


def _ends_per_env(steps: int, n_step: int) -> int:
    return min(steps, max(steps // _STEPS_PER_END, _FEWEST_ENDS, n_step))
