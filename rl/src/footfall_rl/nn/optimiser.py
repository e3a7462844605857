"""AdamW over one flat tensor.

Flat, a step is one reduction across ranks, one clip and one fused update. It also avoids
`torch.optim.Optimizer`, whose first use spends seconds importing the compiler.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from footfall_rl.distributed import ProcessGroup

EPSILON = 1e-8
_FP16_SCALE_GROWTH = 2 ** (1 / 2000)


def flatten_parameters(parameters: Iterable[nn.Parameter]) -> Tensor:
    """Move the parameters into one tensor, of which they become views."""
    parameters = list(parameters)
    flat = nn.utils.parameters_to_vector(parameters).detach()
    nn.utils.vector_to_parameters(flat, parameters)
    return flat


class Adam(nn.Module):
    """AdamW with optional clipping. Build it once the parameters are on their device."""

    rate: Tensor
    steps: Tensor
    first_moment: Tensor
    second_moment: Tensor
    loss_scale: Tensor

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        process_group: ProcessGroup,
        rate: float,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        weight_decay: float = 0.0,
        max_grad_norm: float | None = None,
        fp16: bool = False,
    ) -> None:
        super().__init__()
        self.trained = tuple(each for each in parameters if each.requires_grad)
        self._process_group, self._betas, self._weight_decay = process_group, betas, weight_decay
        self._max_grad_norm, self._fp16 = max_grad_norm, fp16
        self.weights = flatten_parameters(self.trained)
        # What `step` follows, and each parameter's part of it.
        self._gradient = torch.zeros_like(self.weights)
        self.gradient_parts = self._parts(self._gradient)
        self.register_buffer("rate", self.weights.new_tensor(rate))
        self.register_buffer("steps", self.weights.new_zeros(()))
        self.register_buffer("first_moment", torch.zeros_like(self.weights))
        self.register_buffer("second_moment", torch.zeros_like(self.weights))
        self.register_buffer("loss_scale", self.weights.new_tensor(2.0**16))

    def gradients(self, loss: Tensor) -> Sequence[Tensor]:
        """The gradients of the trained parameters, with zeros for any that `loss` ignores."""
        scaled = loss * self.loss_scale if self._fp16 else loss
        return torch.autograd.grad(scaled, self.trained, materialize_grads=True)

    @torch.no_grad()
    def apply_gradients(self, gradients: Sequence[Tensor]) -> None:
        torch.cat([part.flatten() for part in gradients], out=self._gradient)
        self.step()

    def step(self) -> None:
        """Follow the gradients that have been written to `gradient_parts`."""
        gradient = self._process_group.mean(self._gradient)
        overflowed = None
        if self._fp16:
            # Half precision overflows now and then. That step is skipped, and the scale halved.
            gradient /= self.loss_scale
            overflowed = (~gradient.isfinite().all()).float()
            self.loss_scale *= torch.where(overflowed > 0, 0.5, _FP16_SCALE_GROWTH)
        divisor = None
        if self._max_grad_norm is not None:
            divisor = torch.linalg.vector_norm(gradient).div_(self._max_grad_norm).clamp_(min=1.0)
        self.steps.add_(1)
        self._descend(self.weights, gradient, divisor, overflowed)
        if overflowed is not None:
            self.steps -= overflowed

    def minimise(self, loss: Tensor) -> None:
        """Take one step, with gradients averaged over the ranks."""
        self.apply_gradients(self.gradients(loss))

    def _parts(self, flat: Tensor) -> list[Tensor]:
        """Views of `flat`, shaped like the parameters."""
        parts = torch.split(flat, [each.numel() for each in self.trained])
        return list(map(Tensor.view_as, parts, self.trained))

    def _descend(
        self, weights: Tensor, gradient: Tensor, divisor: Tensor | None, overflowed: Tensor | None
    ) -> None:
        # The kernel behind `torch.optim.AdamW(fused=True)`. Its wrapper takes longer than it does.
        torch._fused_adamw_(
            [weights],
            [gradient],
            [self.first_moment],
            [self.second_moment],
            [],
            [self.steps],
            lr=self.rate,
            beta1=self._betas[0],
            beta2=self._betas[1],
            weight_decay=self._weight_decay,
            eps=EPSILON,
            amsgrad=False,
            maximize=False,
            grad_scale=divisor,
            found_inf=overflowed,
        )
