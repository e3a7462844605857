"""The forward and backward passes of a plain `mlp`, so that autograd sees only the loss.

For networks this small, recording and walking their graph costs a good part of an update.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from footfall_rl.nn.optimiser import Adam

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


class PlainMlp(NamedTuple):
    """Distinct, trainable linear layers with an activation between each two."""

    weights: list[Tensor]
    biases: list[Tensor]
    activations: list[_Activation]

    @classmethod
    def of(cls, network: nn.Module) -> "PlainMlp | None":
        layers: list[Any] = list(network) if type(network) is nn.Sequential else []
        linear, between = layers[::2], layers[1::2]
        if not (
            len(layers) % 2 == 1
            and all(type(layer) is nn.Linear and layer.bias is not None for layer in linear)
            and len(set(linear)) == len(linear)
            and all(parameter.requires_grad for parameter in network.parameters())
            and all(type(layer) in _ACTIVATIONS for layer in between)
            and all(layer.alpha == 1 for layer in between if type(layer) is nn.ELU)
        ):
            return None
        activations = [_ACTIVATIONS[type(layer)] for layer in between]
        return cls([each.weight for each in linear], [each.bias for each in linear], activations)


class Backprop:
    """One batch through `network`. To autograd, `output` is a leaf.

    With a `readout` matrix, inputs are (samples, views, width), and the matrix combines the
    outputs of each sample's views.
    """

    @torch.no_grad()
    def __init__(self, network: PlainMlp, inputs: Tensor, readout: Tensor | None = None) -> None:
        self._network, self._readout = network, readout
        self._inputs, self._sums = [inputs.flatten(0, -2)], []
        for weight, bias, activation in zip(*network, strict=False):
            self._sums.append(nn.functional.linear(self._inputs[-1], weight).add_(bias))
            self._inputs.append(activation.forward(self._sums[-1]))
        output = nn.functional.linear(self._inputs[-1], network.weights[-1], network.biases[-1])
        if readout is not None:
            output = output.view(inputs.shape[0], -1) @ readout
        self.output = output.requires_grad_()

    @torch.no_grad()
    def minimise(self, loss: Tensor, optimiser: Adam) -> None:
        """One step on `loss`, whether it reaches the weights through `output` or any other way."""
        parameters, totals = optimiser.trained, optimiser.gradient_parts
        by_output, *direct = torch.autograd.grad(
            loss, (self.output, *parameters), allow_unused=True
        )
        unwritten = dict(zip(map(id, parameters), totals, strict=True))
        if by_output is not None:
            self._backward(by_output, unwritten)
        for total in unwritten.values():
            total.zero_()
        for total, gradient in zip(totals, direct, strict=True):
            if gradient is not None:
                total += gradient
        optimiser.step()

    def _backward(self, gradient: Tensor, unwritten: dict[int, Tensor]) -> None:
        """Write each parameter's gradient to the tensor under its `id`, and remove that entry."""
        weights, biases, activations = self._network
        if self._readout is not None:
            gradient = (gradient @ self._readout.T).view(self._inputs[0].shape[0], -1)
        for index in reversed(range(len(weights))):
            torch.mm(gradient.T, self._inputs[index], out=unwritten.pop(id(weights[index])))
            torch.sum(gradient, 0, out=unwritten.pop(id(biases[index])))
            if index:
                gradient = gradient @ weights[index]
                activations[index - 1].backward(gradient, self._sums[index - 1])
