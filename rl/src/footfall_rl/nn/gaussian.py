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

    def sample(self) -> tuple[Tensor, Tensor]:
        """An action, and its log-probability."""
        noise = torch.randn_like(self.mean)
        return self.mean.addcmul(self.log_std.exp(), noise), _log_density(noise, self.log_std)

    def log_prob(self, action: Tensor) -> Tensor:
        return _log_density((action - self.mean) * (-self.log_std).exp(), self.log_std)

    def entropy(self) -> Tensor:
        return (self.log_std + (0.5 + _HALF_LOG_2PI)).sum(-1)

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self || other)."""
        spread = (2 * self.log_std).exp() + (self.mean - other.mean).square()
        variance = (2 * other.log_std).exp()
        return (other.log_std - self.log_std + spread / (2 * variance) - 0.5).sum(-1)


def _log_density(noise: Tensor, log_std: Tensor) -> Tensor:
    """That of the action which lies `noise` deviations from the mean."""
    return -0.5 * (noise * noise).sum(-1) - (log_std + _HALF_LOG_2PI).sum(-1)
