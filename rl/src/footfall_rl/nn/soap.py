"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients.

A robot's observations are strongly correlated, and so are its actions. Adam scales each weight by
itself, so it crawls along the weak directions. In the eigenbasis they are separate weights.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from footfall_rl.nn.optimiser import EPSILON, Adam
from footfall_rl.training.distributed import ProcessGroup

# A policy's objective changes with every rollout, so momentum is short.
_BETAS = (0.6, 0.99)
_COVARIANCE_DECAY = 0.99
_REFRESH_STEPS = 20
# Steps shrink along directions whose gradient is under this share of the matrix's RMS. At full
# size they would wander where the data says nothing, and a rare observation would then meet them.
_DAMPING = 0.05


class _Eigenbasis(nn.Module):
    """That of a running average of G Gᵀ on the left, and of Gᵀ G on the right."""

    left: Tensor
    right: Tensor
    left_covariance: Tensor
    right_covariance: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        for side, size in zip(("left", "right"), weight.shape, strict=True):
            self.register_buffer(side, torch.eye(size, device=weight.device))
            self.register_buffer(f"{side}_covariance", weight.new_zeros(size, size))

    def observe(self, gradient: Tensor) -> None:
        self.left_covariance.addmm_(gradient, gradient.T, beta=_COVARIANCE_DECAY)
        self.right_covariance.addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)

    def gradient_rms(self, steps: int) -> Tensor:
        weight = (1 - _COVARIANCE_DECAY**steps) / (1 - _COVARIANCE_DECAY)
        return (self.left_covariance.trace() / (weight * len(self.left) * len(self.right))).sqrt()

    def refresh(self, momentum: Tensor, process_group: ProcessGroup) -> None:
        """Eigenvectors come sorted, so Adam's second moments stay with those of like size."""
        unrotated = self.left @ momentum @ self.right.T
        for basis, covariance in (
            (self.left, self.left_covariance),
            (self.right, self.right_covariance),
        ):
            # A non-finite gradient reaches the weights anyway, where the trainer reports it.
            vectors = torch.linalg.eigh(covariance.nan_to_num().double()).eigenvectors
            # Ranks must step alike, and another processor may choose other eigenvectors.
            basis.copy_(process_group.broadcast(vectors.cpu()))
        torch.mm(self.left.T @ unrotated, self.right, out=momentum)


class Soap(Adam):
    """Parameters that are not matrices get plain Adam."""

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        process_group: ProcessGroup,
        rate: float,
        *,
        weight_decay: float = 0.0,
        max_grad_norm: float | None = None,
    ) -> None:
        super().__init__(
            parameters,
            process_group,
            rate,
            betas=_BETAS,
            weight_decay=weight_decay,
            max_grad_norm=max_grad_norm,
        )
        self._bases = {
            i: _Eigenbasis(each) for i, each in enumerate(self.trained) if each.ndim == 2
        }
        self.bases = nn.ModuleList(self._bases.values())  # for `state_dict`
        self._change = torch.zeros_like(self.weights)
        self._change_parts = self._parts(self._change)

    def _descend(self, gradient: Tensor, divisor: Tensor | None, overflowed: Tensor | None) -> None:
        if divisor is not None:
            gradient /= divisor
        gradients, steps = self._parts(gradient), int(self.steps)
        for index, basis in self._bases.items():
            basis.observe(gradients[index])
            if steps % _REFRESH_STEPS == 1:
                basis.refresh(self._parts(self.first_moment)[index], self._process_group)
            torch.mm(basis.left.T @ gradients[index], basis.right, out=gradients[index])
            # Adam ignores a gradient's scale except against its ε, which then does the damping.
            gradients[index] *= EPSILON / (_DAMPING * basis.gradient_rms(steps) + 1e-20)
        self._adam(self._change.zero_(), gradient, None, overflowed)
        for index, basis in self._bases.items():
            change = self._change_parts[index]
            torch.mm(basis.left @ change, basis.right.T, out=change)
        if self._weight_decay:  # `_adam` decays only the change, which starts from zero.
            self.weights *= 1 - self.rate * self._weight_decay
        self.weights += self._change
