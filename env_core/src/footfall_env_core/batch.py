"""What a hook sees: all envs at once, after a step was scored and before any env resets."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.motion.reference import Reference


class Batch(Protocol):
    """A hook's `batch` argument."""

    envs: Any  # the fields of a term's `env`, with one row for each env
    state: Any  # what the hook declared with `@hook_state`
    motion: Reference | None
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    steps: int  # control steps since training began, this one included

    @property
    def values(self) -> Mapping[str, NDArray[np.float32]]:
        """Each env's weighted rewards, terminations and metrics, by names such as "reward/gait"."""

    @property
    def rng(self) -> np.random.Generator:
        """Random numbers that follow the seed, and repeat after a resume."""

    def get(self, path: str) -> Any:
        """A reward's weight or a term's parameter as it is now, such as "rewards.gait.weight"."""

    def initial(self, path: str) -> Any:
        """The same, as the task has it before any hook sets it."""

    def set(self, path: str, value: Any) -> None:
        """Change one for all envs from now on. Checkpoints keep the change."""
