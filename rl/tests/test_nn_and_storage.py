import copy
import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from footfall_env_core.errors import RunError
from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn import squashed_gaussian
from footfall_rl.nn.acceleration import Accelerator
from footfall_rl.nn.categorical import Support
from footfall_rl.nn.networks import Normaliser
from footfall_rl.nn.optimiser import Adam

CPU = torch.device("cpu")
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0.0, 1.0, [0.2, 0.3, 0.5]),  # atoms land exactly on atoms
        (0.25, 0.5, [0.05, 0.5, 0.45]),  # at -0.25, 0.25 and 0.75
        (0.4, 0.0, [0.0, 0.6, 0.4]),  # a termination
        (5.0, 1.0, [0.0, 0.0, 1.0]),
        (-5.0, 1.0, [1.0, 0.0, 0.0]),
    ],
)
def test_projection_by_hand(reward, discount, expected):
    inputs = map(torch.tensor, ([[0.2, 0.3, 0.5]], [reward], [discount]))
    assert_close(Support((-1, 1), 3).project(*inputs), torch.tensor([expected]))


@seeded
@given(st.floats(-8, 8), st.floats(0, 1), st.integers(2, 12))
def test_projection_matches_the_triangular_kernel(reward, discount, count):
    probabilities = torch.rand(2, 1, count, generator=torch.manual_seed(0)).softmax(-1)
    atoms = np.linspace(-3, 5, count)
    moved = np.clip(reward + discount * atoms, -3, 5)
    shares = np.maximum(0, 1 - np.abs(moved[:, None] - atoms) / (atoms[1] - atoms[0]))
    projected = Support((-3, 5), count).project(
        probabilities, torch.tensor([reward]), torch.tensor([discount])
    )
    np.testing.assert_allclose(projected, probabilities.numpy() @ shares, atol=1e-5)


def test_lower_of_picks_by_expectation_for_each_sample():
    first, second = [[0.0, 1.0], [0.9, 0.1]], [[0.5, 0.5], [0.2, 0.8]]
    chosen = Support((0, 1), 2).lower_of(torch.tensor([first, second]))
    assert_close(chosen, torch.tensor([second[0], first[1]]))


def test_the_normaliser_matches_whole_sample_statistics():
    values, normaliser = (
        100 + 10 * torch.randn(500, 3, generator=torch.manual_seed(0)),
        Normaliser(3),
    )
    for part in values.split([300, 1, 199]):
        normaliser.update(part, ProcessGroup())
    assert_close(normaliser.mean, values.mean(0))
    assert_close(normaliser.variance, values.var(0, correction=0), rtol=1e-3, atol=0)


def test_the_flat_optimiser_matches_torchs_adamw():
    torch.manual_seed(0)
    ours, inputs = torch.nn.Linear(3, 2), torch.randn(8, 3)
    theirs = copy.deepcopy(ours)
    flat = Adam(
        ours.parameters(),
        ProcessGroup(),
        0.1,
        betas=(0.9, 0.95),
        weight_decay=0.1,
        max_grad_norm=1.0,
    )
    usual = torch.optim.AdamW(theirs.parameters(), 0.1, betas=(0.9, 0.95), weight_decay=0.1)
    for _ in range(5):
        flat.minimise(ours(inputs).square().sum())
        usual.zero_grad()
        theirs(inputs).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        usual.step()
    assert_close(ours.state_dict(), theirs.state_dict())


def test_an_overflow_in_half_precision_skips_the_step():
    weight = torch.nn.Parameter(torch.ones(2))
    optimiser = Adam([weight], ProcessGroup(), 0.1, fp16=True)
    optimiser.minimise((weight.half() * 100).float().sum())
    assert (weight.tolist(), optimiser.loss_scale, optimiser.steps) == ([1, 1], 2**15, 0)
    optimiser.minimise(weight.half().float().sum())
    assert weight.tolist() == pytest.approx([0.9, 0.9])


def test_squashed_log_probabilities_match_torch_distributions():
    torch.manual_seed(0)
    mean, log_std = 0.3 * torch.randn(50, 3), torch.full((50, 3), -1.0)
    action, log_prob = squashed_gaussian.sample(mean, log_std)
    normal = torch.distributions.Normal(mean, math.exp(-1))
    squashed = torch.distributions.TransformedDistribution(
        normal, torch.distributions.TanhTransform()
    )
    assert_close(log_prob, squashed.log_prob(action).sum(-1), atol=1e-3, rtol=0)


def test_a_saturated_action_keeps_the_gradient_of_its_log_probability():
    mean = torch.tensor([[-60.0, -9.0, 9.0, 60.0]], requires_grad=True)
    _, log_prob = squashed_gaussian.sample(mean, torch.full((1, 4), -10.0))
    log_prob.backward()
    assert mean.grad[0].tolist() == pytest.approx([-2, -2, 2, 2])


@pytest.mark.parametrize("setting", ["auto", "on"])
def test_a_failed_compile_falls_back_with_its_reason_unless_required(setting, monkeypatch):
    def broken(function, **options):
        raise RuntimeError("no C++ compiler\nand more")

    monkeypatch.setattr(torch, "compile", broken)
    weight = torch.nn.Parameter(torch.ones(1))
    optimiser = Adam([weight], ProcessGroup(), 0.1)
    accelerator = Accelerator(torch.device("cuda"), "fp32", setting)
    accelerator._device = CPU  # There is no GPU to run on.

    def step():
        accelerator.minimise(lambda: (weight.sum(), {}), optimiser)

    if setting == "on":
        with pytest.raises(RunError, match=r"no C\+\+ compiler"):
            step()
    else:
        with pytest.warns(RuntimeWarning, match="eager"):
            step()
        assert accelerator.mode == "fp32, eager (compiling failed: RuntimeError: no C++ compiler)"
    assert weight.item() == pytest.approx(1.0 if setting == "on" else 0.9)
