"""Layers that the algorithms share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from footfall_env_core.vec_env import Mirror
from footfall_rl.distributed import ProcessGroup

_ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "silu": nn.SiLU}


def mlp(
    inputs: int,
    hidden: Sequence[int],
    outputs: int,
    activation: str,
    *,
    layer_norm: bool = False,
    head_std: float | None = None,
) -> nn.Sequential:
    """A perceptron. `head_std` draws the last layer's weights at that scale, with zero biases."""
    widths = [inputs, *hidden]
    layers = nn.Sequential()
    for before, after in pairwise(widths):
        layers.append(nn.Linear(before, after))
        if layer_norm:
            layers.append(nn.LayerNorm(after))
        layers.append(_ACTIVATIONS[activation](inplace=activation == "relu"))
    head = nn.Linear(widths[-1], outputs)
    if head_std is not None:
        nn.init.normal_(head.weight, std=head_std)
        nn.init.zeros_(head.bias)
    return layers.append(head)


class Normaliser(nn.Module):
    """Standardises by the mean and variance of everything it has been shown."""

    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    @property
    def scale(self) -> Tensor:
        return self.variance.sqrt() + 0.01

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean).div_(self.scale)

    def invert(self, standardised: Tensor) -> Tensor:
        return standardised * self.scale + self.mean

    @torch.no_grad()
    def update(self, values: Tensor, process_group: ProcessGroup) -> None:
        """Add a batch, with any leading dimensions, from every rank."""
        values = values.flatten(0, -2)
        # Moments about the running mean: they add up across ranks, and lose no precision.
        centred = values - self.mean
        moments = [centred.mean(0), centred.square_().mean(0)]
        shift, spread = process_group.mean(torch.stack(moments))
        self.count += len(values) * process_group.size
        share = len(values) * process_group.size / self.count
        self.mean += share * shift
        self.variance.lerp_(spread, share).sub_((share * shift).square()).clamp_(min=0)


class Reflection(nn.Module):
    """Mirrors the last dimension, left for right."""

    matrix: Tensor
    source: Tensor
    sign: Tensor

    def __init__(self, mirror: Mirror) -> None:
        super().__init__()
        source, sign = torch.tensor(mirror.source), torch.tensor(mirror.sign, dtype=torch.float32)
        self.register_buffer("matrix", torch.eye(len(source))[:, source] * sign, persistent=False)
        self.register_buffer("source", source, persistent=False)
        self.register_buffer("sign", sign, persistent=False)

    def forward(self, values: Tensor) -> Tensor:
        # On a CPU the product is faster. In a GPU's TF32 it would round the values.
        if values.is_cpu:
            return values @ self.matrix
        return values.index_select(-1, self.source) * self.sign

    def doubled(self, values: Tensor) -> Tensor:
        return torch.cat([values, self(values)])
