"""What on-policy algorithms share: the rollout, Gaussian exploration and advantages."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from footfall_env_core.errors import InputError
from footfall_rl.algorithms.base import BaseExplorer, BaseLearner, Choice, Problem
from footfall_rl.algorithms.definition import OnPolicySettings, check_settings_class
from footfall_rl.nn.gaussian import Gaussian
from footfall_rl.nn.memory import mean_action
from footfall_rl.storage.transitions import Transitions


class GaussianExplorer(BaseExplorer):
    """Draws actions about the actor's mean, with the deviations in its `log_std`."""

    def act(self, actor: Any, obs: Tensor, memory: Tensor, step: int) -> Choice:
        if not hasattr(actor, "log_std"):
            raise InputError(
                f"{type(actor).__name__} needs a `log_std` to explore with, or its learner an "
                "`Explorer` of its own."
            )
        mean, memory = mean_action(actor, obs, memory)
        return Choice(*Gaussian(mean, actor.log_std).sample(), memory)


class OnPolicyLearner(BaseLearner):
    """Gathers `rollout_steps` vector steps, passes them to `update`, and discards them."""

    Explorer = GaussianExplorer

    def __init__(self, settings: OnPolicySettings, problem: Problem) -> None:
        check_settings_class(type(settings), OnPolicySettings)
        super().__init__(settings, problem)
        shape = (settings.rollout_steps, problem.num_envs, self.layout.width)
        self._rollout = torch.empty(shape, device=problem.device)
        self._filled = 0

    @abstractmethod
    def update(self, rollout: Transitions, progress: float) -> None:
        """Learn from tensors shaped (steps, envs, ...), and add to `updates`."""

    @property
    def learns_from_next_step(self) -> bool:
        return self._filled + 1 == len(self._rollout)

    def ingest(self, rows: Tensor) -> None:
        self._rollout[self._filled] = rows
        self._filled += 1

    def learn(self, progress: float) -> None:
        if self._filled == len(self._rollout):
            self._filled = 0
            self.update(self.layout.unpack(self._rollout), progress)

    def truncate_episodes(self) -> None:
        if self._filled:
            self.layout.unpack(self._rollout[self._filled - 1]).truncated.fill_(1)

    def experience(self) -> dict[str, Any]:
        return {"rollout": self._rollout[: self._filled].clone()}

    def load_experience(self, experience: Mapping[str, Any]) -> None:
        # A rank whose collector failed has fewer steps, and all must update together.
        saved = experience["rollout"]
        self._filled = self.process_group.lowest(len(saved))
        self._rollout[: self._filled] = saved[len(saved) - self._filled :]


class Outcomes(NamedTuple):
    """The part of a rollout that advantages follow from."""

    reward: Tensor
    terminated: Tensor
    truncated: Tensor


def estimate_advantages(
    rollout: Transitions | Outcomes,
    value: Tensor,
    next_value: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """Generalised advantages. A time-out bootstraps from its final observation; a fall does not."""
    alive = 1 - rollout.terminated
    advantage = rollout.reward + gamma * alive * next_value - value
    carried = gamma * gae_lambda * alive * (1 - rollout.truncated)
    for step in reversed(range(len(advantage) - 1)):
        advantage[step] += carried[step] * advantage[step + 1]
    return advantage
