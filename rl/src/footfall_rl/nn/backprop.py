"""The forward and backward passes of a plain `mlp`, without autograd.

For networks this small, recording and walking a graph costs as much as the arithmetic.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

_aten = torch.ops.aten


class _Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    # Takes the gradient, and overwrites it. Its second argument is the input, as `forward` left it.
    backward: Callable[[Tensor, Tensor], Tensor]


_ACTIVATIONS = {
    nn.ReLU: _Activation(
        torch.relu_, lambda g, y: _aten.threshold_backward.grad_input(g, y, 0, grad_input=g)
    ),
    nn.ELU: _Activation(
        nn.functional.elu_,
        lambda g, y: _aten.elu_backward.grad_input(g, 1, 1, 1, True, y, grad_input=g),
    ),
    nn.SiLU: _Activation(
        nn.functional.silu, lambda g, x: _aten.silu_backward.grad_input(g, x, grad_input=g)
    ),
}


class Pass:
    """One batch through `network`. Use it under `torch.no_grad()`."""

    def __init__(self, network: nn.Sequential, inputs: Tensor) -> None:
        layers: list[Any] = list(network)
        self._layers = [(layer.weight, layer.bias) for layer in layers[::2]]
        self._activations = [_ACTIVATIONS[type(layer)] for layer in layers[1::2]]
        self._inputs, self._sums = [inputs], []
        for (weight, bias), activation in zip(self._layers, self._activations, strict=False):
            self._sums.append(nn.functional.linear(self._inputs[-1], weight, bias))
            self._inputs.append(activation.forward(self._sums[-1]))
        self.output = nn.functional.linear(self._inputs[-1], *self._layers[-1])

    def gradients(self, slope: Tensor) -> list[Tensor]:
        """Those of the network's parameters, in their order, given that of `output`."""
        found: list[Tensor] = []
        for index in reversed(range(len(self._layers))):
            found[:0] = slope.T @ self._inputs[index], slope.sum(0)
            if index:
                slope = slope @ self._layers[index][0]
                self._activations[index - 1].backward(slope, self._sums[index - 1])
        return found
