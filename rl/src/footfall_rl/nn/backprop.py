"""The forward and backward passes of a plain `mlp`, so that autograd sees only the loss.

For networks this small, recording and walking their graph costs a good part of an update.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from footfall_rl.nn.optimiser import Adam
from footfall_rl.nn.products import linear, sum_of_outer_products
from footfall_rl.nn.side_thread import sharing

_aten = torch.ops.aten


class _Activation(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    # Takes the gradient, and overwrites it. Its second argument is the input, as `forward` left it.
    backward: Callable[[Tensor, Tensor], Tensor]


def _elu_(x: Tensor) -> Tensor:
    if not x.is_cpu:
        return nn.functional.elu_(x)
    # Torch's own calls expm1, which on a CPU can take longer than the layer's matrix products.
    below = x.clamp(max=0).float().mul_(math.log2(math.e)).exp2_().sub_(1)
    return torch.maximum(x, below.to(x.dtype), out=x)


_ACTIVATIONS = {
    nn.ReLU: _Activation(
        torch.relu_, lambda g, y: _aten.threshold_backward.grad_input(g, y, 0, grad_input=g)
    ),
    nn.ELU: _Activation(
        _elu_,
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

    def __call__(self, inputs: Tensor) -> Tensor:
        """The outputs, with no gradient, for inputs with any leading dimensions."""
        return torch.unflatten(Backprop(self, inputs).output.detach(), 0, inputs.shape[:-1])


class Backprop:
    """One batch through `network`. To autograd, `output` is a leaf.

    With a `readout` matrix, inputs are (samples, views, width), and the matrix combines the
    outputs of each sample's views. The layers compute in the inputs' precision, and `output` and
    the gradients have that of the weights.
    """

    @torch.no_grad()
    def __init__(self, network: PlainMlp, inputs: Tensor, readout: Tensor | None = None) -> None:
        self._network, self._readout = network, readout
        self._inputs, self._sums = [inputs.flatten(0, -2)], []
        self._weights = weights = [each.to(inputs.dtype) for each in network.weights]
        biases = [each.to(inputs.dtype) for each in network.biases]
        for weight, bias, activation in zip(weights, biases, network.activations, strict=False):
            is_relu = activation is _ACTIVATIONS[nn.ReLU]
            self._sums.append(sums := linear(self._inputs[-1], weight, bias, relu=is_relu))
            self._inputs.append(sums if is_relu else activation.forward(sums))
        output = linear(self._inputs[-1], weights[-1], biases[-1])
        output = output.to(network.weights[-1].dtype)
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

    @torch.no_grad()
    def regress(self, target: Tensor, optimiser: Adam) -> Tensor:
        """One step on the mean squared error, which it returns. `optimiser` has nothing else."""
        error = self.output - target
        totals = dict(zip(map(id, optimiser.trained), optimiser.gradient_parts, strict=True))
        self._backward(error * (2 / error.numel()), totals)
        optimiser.step()
        return error.square_().mean()

    def _backward(self, gradient: Tensor, unwritten: dict[int, Tensor]) -> None:
        """Write each parameter's gradient to the tensor under its `id`, and remove that entry."""
        weights, biases, activations = self._network
        if self._readout is not None:
            gradient = (gradient @ self._readout.T).view(self._inputs[0].shape[0], -1)
        gradient = gradient.to(self._inputs[0].dtype)
        with sharing() as offer:
            for index in reversed(range(len(weights))):
                totals = unwritten.pop(id(weights[index])), unwritten.pop(id(biases[index]))
                offer(partial(_write_layers_gradients, gradient, self._inputs[index], *totals))
                if index:
                    gradient = linear(gradient, self._weights[index].T.contiguous())
                    activations[index - 1].backward(gradient, self._sums[index - 1])


def _write_layers_gradients(
    by_output: Tensor, inputs: Tensor, by_weight: Tensor, by_bias: Tensor
) -> None:
    by_weight.copy_(sum_of_outer_products(by_output, inputs))
    by_bias.copy_(by_output.sum(0))
