"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients.

A robot's observations are strongly correlated, and so are its actions. Adam scales each weight by
itself, so it crawls along the weak directions. In the eigenbasis they are separate weights.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial

import torch
from torch import Tensor, nn

from footfall_env_core.env.transfers import Download, upload
from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn.graphs import on_host
from footfall_rl.nn.optimiser import EPSILON, Adam
from footfall_rl.nn.side_thread import sharing

# A policy's objective changes with every rollout, so momentum is short.
_BETAS = (0.6, 0.99)
_COVARIANCE_DECAY = 0.99
_REFRESH_STEPS = 20
# Steps shrink along directions whose gradient is under this share of the matrix's RMS. At full
# size they would wander where the data says nothing, and a rare observation would then meet them.
_DAMPING = 0.05
# Eigenvectors from the background come late, which costs learning unless they also come oftener.
_BACKGROUND_REFRESH_STEPS, _BACKGROUND_DELAY_STEPS = 12, 6
_BACKGROUND_THREADS = 4


class _Eigenbasis(nn.Module):
    """The eigenvectors of running averages of G Gᵀ on the left, and of Gᵀ G on the right."""

    left: Tensor
    right: Tensor
    left_covariance: Tensor
    right_covariance: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        for side, size in zip(("left", "right"), weight.shape, strict=True):
            self.register_buffer(side, torch.eye(size, device=weight.device))
            self.register_buffer(f"{side}_covariance", weight.new_zeros(size, size))

    @property
    def covariances(self) -> tuple[Tensor, Tensor]:
        return self.left_covariance, self.right_covariance

    def observe(self, gradient: Tensor) -> None:
        self.left_covariance.addmm_(gradient, gradient.T, beta=_COVARIANCE_DECAY)
        self.right_covariance.addmm_(gradient.T, gradient, beta=_COVARIANCE_DECAY)

    def gradient_rms(self, weight: float | Tensor) -> Tensor:
        """The gradient's running RMS. `weight` is the sum of the running average's weights."""
        return (self.left_covariance.trace() / (weight * len(self.left) * len(self.right))).sqrt()

    def replace(self, vectors: Sequence[Tensor], momentum: Tensor) -> None:
        """Switch to new eigenvectors. They come sorted, so Adam's second moments still fit."""
        unrotated = self.left @ momentum @ self.right.T
        torch._foreach_copy_([self.left, self.right], upload(vectors, momentum.device))
        torch.mm(self.left.T @ unrotated, self.right, out=momentum)


class Soap(Adam):
    """Adam in each weight matrix's eigenbasis. Other parameters get plain Adam.

    On a GPU, `eigh` makes the host wait, and cannot be captured. So there the host's threads
    find them in the background, and they arrive a fixed number of steps late.
    """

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
        self.in_background = not self.weights.is_cpu
        self._has_stepped, self._steps_counted = False, 0  # since this launch
        self._pending: dict[int, Future[list[Tensor]]] = {}

    def _descend(
        self, weights: Tensor, gradient: Tensor, divisor: Tensor | None, overflowed: Tensor | None
    ) -> None:
        if divisor is not None:
            gradient /= divisor
        gradients = self.gradient_parts if gradient is self._gradient else self._parts(gradient)
        steps = self.steps if self.in_background else int(self.steps)
        refreshes = not self._has_stepped if self.in_background else steps % _REFRESH_STEPS == 1
        weight = (1 - _COVARIANCE_DECAY**steps) / (1 - _COVARIANCE_DECAY)

        def rotate(index: int, basis: _Eigenbasis) -> None:
            basis.observe(gradients[index])
            if refreshes:
                self._replace_basis(index, _eigenvectors(Download(basis.covariances)))
            torch.mm(basis.left.T @ gradients[index], basis.right, out=gradients[index])
            # Adam ignores a gradient's scale except against its ε, which then does the damping.
            gradients[index] *= EPSILON / (_DAMPING * basis.gradient_rms(weight) + 1e-20)

        with sharing() as offer:
            for index, basis in self._bases.items():
                offer(partial(rotate, index, basis))
        super()._descend(self._change.zero_(), gradient, None, overflowed)
        for index, basis in self._bases.items():
            change = self._change_parts[index]
            torch.mm(basis.left @ change, basis.right.T, out=change)
        if self._weight_decay:  # Adam has decayed only the change, which starts from zero.
            weights *= 1 - self.rate * self._weight_decay
        weights += self._change
        self._has_stepped = True
        if self.in_background:
            on_host(self._count_step)

    def _count_step(self) -> None:
        self._steps_counted += 1
        phase = self._steps_counted % _BACKGROUND_REFRESH_STEPS
        if phase == _BACKGROUND_DELAY_STEPS:
            for index, vectors in self._pending.items():
                self._replace_basis(index, vectors.result())
        elif phase == 0:
            self._pending = {
                index: _background().submit(_eigenvectors, Download(basis.covariances))
                for index, basis in self._bases.items()
            }

    def _replace_basis(self, index: int, vectors: list[Tensor]) -> None:
        # Ranks must step alike, and another processor may choose other eigenvectors.
        vectors = self._process_group.broadcast(vectors)
        self._bases[index].replace(vectors, self._parts(self.first_moment)[index])


OPTIMISERS = {"adam": Adam, "soap": Soap}  # by the names that settings give them


def _eigenvectors(covariances: Download) -> list[Tensor]:
    # A non-finite gradient reaches the weights anyway, where the trainer reports it.
    return [
        torch.linalg.eigh(covariance.nan_to_num().double()).eigenvectors.float()
        for covariance in covariances.result()
    ]


@cache
def _background() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_BACKGROUND_THREADS, initializer=torch.set_num_threads, initargs=(1,))
