"""The actor and the critic as plain layers, laid out as the kernel reads them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from footfall_env_core.state import Values
from footfall_rl.algorithms.apg.kernel.networks import ROWS, Layer
from footfall_rl.algorithms.ppo.actor import PpoActor
from footfall_rl.nn.networks import Normaliser

# Each layer's weight and bias. A network is the sum of some such chains, from one observation.
Chain = list[tuple[Tensor, Tensor]]


class PackedChains:
    """The tables of a kernel's `Network`, for chains of these shapes."""

    def __init__(self, chains: Sequence[Chain]) -> None:
        width, results = chains[0][0][0].shape[1], len(chains[0][-1][1])
        self.hidden_end = width + sum(len(bias) for chain in chains for _, bias in chain[:-1])
        self.units = self.hidden_end + results
        rows, order, weights, units = [], np.zeros((0, ROWS), np.intp), 0, width
        for chain in chains:
            inputs = (0, width)
            for index, (weight, bias) in enumerate(chain):
                is_hidden = index < len(chain) - 1
                outputs = (units, units + len(bias)) if is_hidden else (self.hidden_end, self.units)
                units += len(bias) if is_hidden else 0
                places = weights + np.arange(weight.numel()).reshape(weight.shape)
                forwards, backwards = _panels(places), _panels(places.T)
                starts = (len(order), len(order) + len(forwards), weights + places.size)
                rows.append((inputs, outputs, *starts, is_hidden))
                order = np.concatenate([order, forwards, backwards])
                inputs, weights = outputs, weights + places.size + len(bias)
        self.layers, self.weights = np.array(rows, Layer.dtype()), np.zeros(weights, np.float32)
        self.panels, self._order = np.zeros(order.size, np.float32), order.ravel()

    def load(self, chains: Sequence[Chain]) -> None:
        parts = [part.flatten() for chain in chains for layer in chain for part in layer]
        torch.cat(parts, out=torch.from_numpy(self.weights))
        self.weights.take(self._order, out=self.panels, mode="clip")


def _panels(matrix: Values) -> Values:
    """Cut a matrix into blocks of `ROWS`. The kernel drops the rows that fill up the last one."""
    filled = np.pad(matrix, ((0, -len(matrix) % ROWS), (0, 0)))
    return filled.reshape(-1, ROWS, matrix.shape[1]).swapaxes(1, 2).reshape(-1, ROWS)


def actor_chains(actor: PpoActor) -> list[Chain]:
    """A chain for each view, with the mirrors and the normaliser folded into its ends."""
    (first, first_bias), *rest = _normalised(actor.network, actor.normaliser)
    to_views = torch.split(actor.to_views, len(actor.to_views), dim=1)
    chains = []
    for to_view, to_mean in zip(to_views, actor.to_mean.chunk(len(to_views)), strict=True):
        *chain, (last, last_bias) = (first @ to_view.T, first_bias), *rest
        chains.append([*chain, (to_mean.T @ last, last_bias @ to_mean)])
    return chains


def critic_chain(critic: nn.Module, inputs: Normaliser, values: Normaliser) -> Chain:
    """The critic's layers, from plain observations to values in the rewards' own units."""
    *chain, (last, last_bias) = _normalised(critic, inputs)
    return [*chain, (last * values.scale, values.invert(last_bias))]


def _normalised(network: nn.Module, normaliser: Normaliser) -> Chain:
    linear = [layer for layer in network.children() if isinstance(layer, nn.Linear)]
    (first, bias), *rest = [(layer.weight.detach(), layer.bias.detach()) for layer in linear]
    scaled = first / normaliser.scale
    return [(scaled, bias - scaled @ normaliser.mean), *rest]
