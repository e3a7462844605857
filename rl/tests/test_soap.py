import copy

import pytest
import torch
from torch import nn

from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn.optimiser import Adam
from footfall_rl.nn.soap import Soap


def regression():
    """Inputs that are strongly correlated, as a robot's observations are."""
    torch.manual_seed(0)
    axes = torch.linalg.qr(torch.randn(12, 12)).Q
    inputs = torch.randn(512, 12) * torch.logspace(0, -1.5, 12) @ axes
    targets = inputs @ torch.randn(12, 4)
    layer = nn.Linear(12, 4)
    nn.init.zeros_(layer.weight)
    return layer, inputs, targets


def fit(optimiser, layer, inputs, targets, steps):
    for _ in range(steps):
        optimiser.minimise(loss := (layer(inputs) - targets).square().mean())
        optimiser.rate *= 0.98
    return loss.item()


@pytest.mark.parametrize("in_background", [False, True])
def test_it_fits_correlated_inputs_far_sooner_than_adam(in_background):
    def loss(kind):
        layer, *data = regression()
        optimiser = kind(layer.parameters(), ProcessGroup(), 0.2)
        optimiser.in_background = in_background
        return fit(optimiser, layer, *data, 100)

    assert loss(Soap) < 0.1 * loss(Adam)


def test_eigenvectors_from_the_background_arrive_at_a_fixed_step():
    layer, *data = regression()
    optimiser = Soap(layer.parameters(), ProcessGroup(), 0.05)
    optimiser.in_background, (basis,) = True, optimiser.bases
    fit(optimiser, layer, *data, 12)
    first, covariance = basis.right.clone(), basis.right_covariance.clone()
    fit(optimiser, layer, *data, 5)
    assert torch.equal(basis.right, first)
    fit(optimiser, layer, *data, 1)
    assert torch.equal(basis.right, torch.linalg.eigh(covariance.double()).eigenvectors.float())


def test_weights_do_not_wander_where_the_inputs_say_nothing():
    """The first two inputs are all but equal, so nothing decides their weights' difference."""
    layer, inputs, targets = regression()
    inputs[:, 1] = inputs[:, 0] + 1e-5 * torch.randn(512)
    fit(Soap(layer.parameters(), ProcessGroup(), 0.05), layer, inputs, targets, 100)
    assert (layer.weight[:, 0] - layer.weight[:, 1]).abs().max() < 0.02
    assert layer.weight[:, 0].abs().max() > 0.2


def test_its_state_restores_it_exactly():
    layer, *data = regression()
    first = Soap(layer.parameters(), ProcessGroup(), 0.05, max_grad_norm=1.0)
    fit(first, layer, *data, 30)
    twin = copy.deepcopy(layer)
    second = Soap(twin.parameters(), ProcessGroup(), 1.0, max_grad_norm=1.0)
    second.load_state_dict(first.state_dict())
    fit(first, layer, *data, 30)
    fit(second, twin, *data, 30)
    assert torch.equal(layer.weight, twin.weight)


@pytest.mark.parametrize("scale", [0.0, float("nan")])
def test_a_zero_gradient_changes_nothing_and_a_nan_shows_in_the_weights(scale):
    layer, inputs, _ = regression()
    Soap(layer.parameters(), ProcessGroup(), 0.05).minimise(scale * layer(inputs).sum())
    torch.testing.assert_close(layer.weight.data, torch.full((4, 12), scale), equal_nan=True)
