"""FlashSAC's network: batch-normalised residual blocks, with weights held at fixed norms."""

import math

import torch
from torch import Tensor, nn


def _linear(inputs: int, outputs: int, bias: bool = False) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=bias)
    nn.init.orthogonal_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def _batch_norm(width: int) -> nn.BatchNorm1d:
    return nn.BatchNorm1d(width, eps=1e-5, momentum=0.01)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *(_linear(width, 4 * width), _batch_norm(4 * width), nn.ReLU(inplace=True)),
            *(_linear(4 * width, width), _batch_norm(width), nn.ReLU(inplace=True)),
        )

    def forward(self, values: Tensor) -> Tensor:
        return torch.add(values, self.layers(values))


class ResidualNetwork(nn.Module):
    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.trunk = nn.Sequential(
            _batch_norm(inputs), _linear(inputs, width), *(_Block(width) for _ in range(blocks))
        )
        self.norm = nn.RMSNorm(width, eps=1e-6)
        self.head = _linear(width, outputs, bias=True)
        rescale_weights(self)

    def forward(self, values: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.norm(self.trunk(values).float()))
        return outputs


@torch.no_grad()
def rescale_weights(network: nn.Module) -> None:
    """Each unit's weights to norm 1, and each norm layer's to the root of its width."""
    for layer in network.modules():
        if isinstance(layer, nn.Linear):
            layer.weight /= torch.linalg.vector_norm(layer.weight, dim=1, keepdim=True) + 1e-8
        elif isinstance(layer, nn.BatchNorm1d | nn.RMSNorm):
            parameters = list(layer.parameters())
            norm = torch.linalg.vector_norm(torch.cat([*parameters]))
            factor = math.sqrt(len(layer.weight)) / norm
            for parameter in parameters:
                parameter.mul_(factor)
