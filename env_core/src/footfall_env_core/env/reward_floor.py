"""Notices a reward floor that leaves nothing to learn from."""

import warnings
from collections.abc import Mapping

_NEARLY_ALL = 0.95
# It takes both, so that neither a first stumble nor one robot's bad second is enough.
_FEWEST_STEPS, _FEWEST_ENV_STEPS = 10, 80


class FloorWatch:
    def __init__(self, num_envs: int) -> None:
        self._patience = max(_FEWEST_STEPS, _FEWEST_ENV_STEPS // num_envs)
        self._streak, self._has_warned = 0, False

    def record(self, share: float, log: Mapping[str, float]) -> None:
        """Note the share of envs whose reward this step raised to the floor, and warn once."""
        self._streak = self._streak + 1 if share >= _NEARLY_ALL else 0
        if self._streak >= self._patience and not self._has_warned:
            self._has_warned = True
            rewards = [key for key in log if key.startswith("reward/")]
            heaviest = min(rewards, key=log.__getitem__, default="").removeprefix("reward/")
            warnings.warn(
                "reward_floor clips nearly every step, so all actions earn the same and nothing "
                f"is learned. The heaviest cost is rewards.{heaviest}. Lighten it, or set "
                "reward_floor to none.",
                stacklevel=2,
            )
