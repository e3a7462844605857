import pytest
import torch
from torch.testing import assert_close

from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn.backprop import Backprop, PlainMlp
from footfall_rl.nn.networks import mlp
from footfall_rl.nn.optimiser import Adam
from footfall_rl.nn.products import linear, sum_of_outer_products

# Rows, inputs and outputs: small ones that torch multiplies, and large ones that oneDNN does.
SHAPES = [(0, 47, 128), (8, 47, 128), (1000, 47, 128), (1000, 130, 64), (2048, 128, 12)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("rows", "inputs", "outputs"), SHAPES)
def test_products_agree_with_double_precision(rows, inputs, outputs, dtype):
    torch.manual_seed(0)
    sizes = (rows, inputs), (outputs, inputs), (outputs,), (rows, outputs)
    x, weight, bias, gradient = (torch.randn(size).to(dtype) for size in sizes)

    def check(found, exact):
        # Up to 2,048 terms are summed in float32, and the result is rounded twice.
        share = 2048**0.5 * torch.finfo().eps + 2 * torch.finfo(dtype).eps
        error = share * max([1.0, *exact.abs().flatten().tolist()])
        assert_close(found.double(), exact, rtol=0, atol=error)

    sums = x.double() @ weight.double().T
    check(linear(x, weight), sums)
    check(linear(x, weight, bias), sums + bias)
    check(linear(x, weight, bias, relu=True), (sums + bias).relu())
    check(sum_of_outer_products(gradient, x), gradient.double().T @ x.double())


def test_a_nan_that_the_fused_relu_drops_still_reaches_the_weights():
    network, x = mlp(128, [128], 1, "relu"), torch.ones(1024, 128)
    optimiser = Adam(network.parameters(), ProcessGroup(), 0.01)
    x[3, 5] = torch.nan
    Backprop(PlainMlp.of(network), x).regress(torch.zeros(1024, 1), optimiser)
    assert optimiser.weights.isnan().any()
