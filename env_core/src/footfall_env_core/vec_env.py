"""The contract between an environment and a learner."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from footfall_env_core.perf import Perf

Array = TypeVar("Array")


class Mirror(NamedTuple):
    """A left-right reflection: `mirrored = x[..., source] * sign`."""

    source: tuple[int, ...]
    sign: tuple[float, ...]


@dataclass(frozen=True)
class EnvSpec:
    observations: dict[str, dict[str, int]]  # by group, each term's width, in column order
    joint_names: tuple[str, ...]
    action_limit: tuple[float, ...]  # actions are clipped to plus or minus this
    control_dt: float
    max_episode_steps: int
    # For each observation group and for "action". Empty unless robot and terms are symmetric.
    mirrors: dict[str, Mirror]
    # Each joint's radians for a unit of action. Empty in a checkpoint that did not record them.
    action_scale: tuple[float, ...] = ()

    @property
    def num_actions(self) -> int:
        return len(self.joint_names)

    def width(self, group: str) -> int:
        return sum(self.observations[group].values())


@dataclass(frozen=True)
class StepResult(Generic[Array]):
    """One step of every env. Later steps leave these arrays alone."""

    obs: dict[str, Array]  # where an episode ended, the first of the next
    reward: Array
    terminated: Array
    truncated: Array  # ran out of time, without terminating
    final_obs: dict[str, Array]  # what the action led to: `obs`, except where an episode ended
    log: dict[str, float]


class VecEnv(Protocol[Array]):
    num_envs: int
    num_actions: int
    spec: EnvSpec
    perf: Perf

    def reset(self) -> dict[str, Array]: ...

    def step(self, actions: Array) -> StepResult[Array]: ...

    def observations(self) -> dict[str, Array]:
        """The latest observations again, as after `load_state_dict`."""

    def state_dict(self) -> dict[str, Any]: ...

    def load_state_dict(self, state: Mapping[str, Any]) -> None: ...

    def close(self) -> None: ...
