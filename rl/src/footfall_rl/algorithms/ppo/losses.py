"""PPO's losses, as in Schulman et al. (2017). Autograd differentiates them."""

import math

import torch
from torch import Tensor
from torch.nn.functional import mse_loss


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """-E[min(r A, clip(r, 1 - ε, 1 + ε) A)], where r is the new probability over the old."""
    unclipped = ratio * advantage
    # This is the smaller only where the ratio is clipped, so it needs no gradient.
    clipped = ratio.detach().clamp(1 - clip, 1 + clip) * advantage
    return -torch.where(clipped < unclipped, clipped, unclipped).mean()


def capped_ratio(log_ratio: Tensor, ceiling: float) -> Tensor:
    """min(r, c). In the surrogate, this is the dual clip of Ye et al. (2020)."""
    return log_ratio.clamp(max=math.log(ceiling)).exp()


def value_loss(value: Tensor, target: Tensor) -> Tensor:
    """E[(V - target)²]."""
    return mse_loss(value, target)


def clipped_value_loss(value: Tensor, target: Tensor, old_value: Tensor, clip: float) -> Tensor:
    """E[max((V - target)², (clip(V, V_old - ε, V_old + ε) - target)²)]."""
    clipped = value.clamp(old_value - clip, old_value + clip)
    return torch.max((value - target).square(), (clipped - target).square()).mean()


def entropy_loss(entropy: Tensor, bonus: float) -> Tensor:
    """-c E[H]."""
    return -bonus * entropy.mean()
