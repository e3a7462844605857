"""The tanh-Gaussian policy head and the entropy temperature of soft actor-critic."""

import math

import torch
from torch import Tensor, nn

_LOG_2 = math.log(2)
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


def split_head(head: Tensor, log_std_bounds: tuple[float, float]) -> tuple[Tensor, Tensor]:
    """The mean and the bounded log standard deviation."""
    mean, unbounded = head.float().chunk(2, dim=-1)
    low, high = log_std_bounds
    return mean, low + (high - low) / 2 * (unbounded.tanh() + 1)


def sample(mean: Tensor, log_std: Tensor) -> tuple[Tensor, Tensor]:
    """An action in (-1, 1), and its log-probability."""
    noise = torch.randn_like(mean)
    unsquashed = mean + log_std.exp() * noise
    gaussian = -0.5 * noise.square() - log_std - _HALF_LOG_2PI
    # log(1 - tanh²), in a form that keeps the gradient which brings a saturated action back.
    log_slope = 2 * (_LOG_2 - unsquashed - nn.functional.softplus(-2 * unsquashed))
    return unsquashed.tanh(), (gaussian - log_slope).sum(-1)


class Temperature(nn.Module):
    def __init__(self, initial: float, target_entropy: float) -> None:
        super().__init__()
        self.log_alpha = nn.Parameter(torch.tensor(math.log(initial)))
        self._target_entropy = target_entropy

    @property
    def alpha(self) -> Tensor:
        return self.log_alpha.detach().exp()

    def loss(self, entropy: Tensor) -> Tensor:
        return self.log_alpha.exp() * (entropy - self._target_entropy)
