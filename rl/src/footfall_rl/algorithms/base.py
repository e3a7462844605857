"""What a runner needs of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec
from footfall_rl.nn.networks import Reflection
from footfall_rl.nn.optimiser import Adam
from footfall_rl.storage.transitions import RowLayout
from footfall_rl.training.distributed import ProcessGroup


@dataclass(frozen=True)
class Problem:
    spec: EnvSpec
    num_envs: int
    device: torch.device
    process_group: ProcessGroup


class BaseExplorer(nn.Module, ABC):
    """Chooses the actions that are trained on. Its buffers are its state."""

    def __init__(self, settings: Any, spec: EnvSpec, num_envs: int) -> None:
        super().__init__()

    @abstractmethod
    def act(self, actor: Any, obs: Tensor, step: int) -> tuple[Tensor, Tensor | None]:
        """Actions for vector step `step` and, if the learner needs them, log-probabilities."""

    def episodes_ended(self, ended: Tensor) -> None:
        """Hear which envs have just been reset."""


class BaseLearner(nn.Module, ABC):
    """Its `state_dict` is the same on every rank. What differs is in `experience`."""

    actor: nn.Module  # maps the actor's raw observations to mean actions
    updates: int

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem, self.process_group = problem, problem.process_group
        self.layout = RowLayout(problem.spec)
        self.updates = 0
        self._metrics: dict[str, list[Tensor]] = {}

    @abstractmethod
    def ingest(self, rows: Tensor) -> None:
        """Copy in one vector step of packed transitions."""

    @abstractmethod
    def learn(self, progress: float) -> None:
        """Make the updates that are due. `progress`, from 0 to 1, drives schedules."""

    @abstractmethod
    def truncate_episodes(self) -> None:
        """The next step will not follow from the last."""

    @abstractmethod
    def experience(self) -> dict[str, Any]: ...

    @abstractmethod
    def load_experience(self, experience: Mapping[str, Any]) -> None: ...

    def diagnostics(self) -> dict[str, str]:
        return {}

    def has_finite_weights(self) -> bool:
        weights = [part.weights.sum() for part in self.children() if isinstance(part, Adam)]
        return bool(torch.stack(weights).isfinite().all())

    def report(self, **metrics: Tensor) -> None:
        for name, value in metrics.items():
            self._metrics.setdefault(name, []).append(value.detach().float().clone())

    def take_metrics(self) -> dict[str, float]:
        """The mean of each metric reported since the last call."""
        metrics, self._metrics = self._metrics, {}
        means = [torch.stack(values).mean() for values in metrics.values()]
        return dict(zip(metrics, torch.stack(means).tolist() if means else [], strict=True))

    def get_extra_state(self) -> dict[str, int]:
        return {"updates": self.updates}

    def set_extra_state(self, state: Mapping[str, int]) -> None:
        self.updates = state["updates"]


class Algorithm(Protocol):
    Actor: Callable[[Any, EnvSpec], nn.Module]
    Explorer: Callable[[Any, EnvSpec, int], BaseExplorer]
    Learner: Callable[[Any, Problem], BaseLearner]


def reflection(spec: EnvSpec, group: str) -> Reflection:
    if not spec.mirrors:
        raise InputError(
            "mirror symmetry needs `mirror` in the robot's description and a mirror rule on "
            "every observation. Add them, or pass --learner.symmetry false."
        )
    return Reflection(spec.mirrors[group])
