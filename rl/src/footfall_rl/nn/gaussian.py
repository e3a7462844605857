"""The Gaussian policy of on-policy algorithms."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Gaussian(NamedTuple):
    """Independent normal actions. Every result is summed over the actions."""

    mean: Tensor
    log_std: Tensor
    free: Tensor | None = None  # 1 for each action that varies. The others stay at their mean.

    def sample(self) -> tuple[Tensor, Tensor]:
        """An action, and its log-probability."""
        noise = torch.randn_like(self.mean)
        if self.free is not None:
            noise *= self.free
        return self.mean.addcmul(self.log_std.exp(), noise), self._log_density(noise)

    def log_prob(self, action: Tensor) -> Tensor:
        return self._log_density((action - self.mean) * (-self.log_std).exp())

    def entropy(self) -> Tensor:
        return self._sum(self.log_std + (0.5 + _HALF_LOG_2PI))

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self || other)."""
        spread = (2 * self.log_std).exp() + (self.mean - other.mean).square()
        variance = (2 * other.log_std).exp()
        return self._sum(other.log_std - self.log_std + spread / (2 * variance) - 0.5)

    def _log_density(self, noise: Tensor) -> Tensor:
        """The log-density of the action that lies `noise` deviations from the mean."""
        return -0.5 * self._sum(noise * noise) - self._sum(self.log_std + _HALF_LOG_2PI)

    def _sum(self, values: Tensor) -> Tensor:
        return values.sum(-1) if self.free is None else values @ self.free
