"""Value distributions over a fixed, evenly spaced support, as in C51 (Bellemare et al., 2017)."""

import torch
from torch import Tensor, nn


class Support(nn.Module):
    atoms: Tensor

    def __init__(self, bounds: tuple[float, float], count: int) -> None:
        super().__init__()
        self._low, self._spacing = bounds[0], (bounds[1] - bounds[0]) / (count - 1)
        self.register_buffer("atoms", torch.linspace(*bounds, count), persistent=False)

    def expectation(self, probabilities: Tensor) -> Tensor:
        return (probabilities * self.atoms).sum(-1)

    def values(self, logits: Tensor) -> Tensor:
        return self.expectation(logits.float().softmax(-1))

    def lower_of(self, probabilities: Tensor) -> Tensor:
        """Each sample's distribution with the lower expectation, from (2, batch, atoms)."""
        first, second = self.expectation(probabilities)
        return torch.where((first <= second)[:, None], probabilities[0], probabilities[1])

    def project(self, probabilities: Tensor, reward: Tensor, discount: Tensor) -> Tensor:
        """The distribution of `reward + discount * z`, for z from (..., batch, atoms).

        Each shifted atom is clamped to the support, then split between its two neighbours.
        """
        last = len(self.atoms) - 1
        shifted = torch.addcmul(reward[:, None] - self._low, discount[:, None], self.atoms)
        position = (shifted / self._spacing).clamp_(0, last)
        # A NaN must reach the loss as a NaN, and never become an index.
        below = position.long().clamp_(0, last - 1)
        to_above = probabilities * (position - below)
        projected = torch.zeros_like(probabilities)
        projected.scatter_add_(-1, below.expand_as(projected), probabilities - to_above)
        return projected.scatter_add_(-1, (below + 1).expand_as(projected), to_above)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    """Each critic's mean loss, from logits of shape (critics, batch, atoms)."""
    return -(target * logits.float().log_softmax(-1)).sum(-1).mean(-1)
