"""What only a real GPU can show. `footfall doctor --gpu` checks each learner there."""

import pytest
import torch

from footfall_env_core.vec_env import Mirror
from footfall_rl.machine.placement import place_learner
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.nn.networks import Reflection

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = torch.device("cuda:0")


def test_mirroring_is_exact_in_tf32():
    mirror, values = Mirror(tuple(range(63, -1, -1)), (-1.0,) * 64), torch.randn(4096, 64)
    with torch_state_kept():
        reflection = Reflection(mirror).to(place_learner("cuda").device)
        assert torch.equal(reflection(values.to(CUDA)).cpu(), -values.flip(1))
        assert not torch.equal((values.to(CUDA) @ reflection.matrix).cpu(), -values.flip(1))


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_run_moves_to_the_cpu_and_back(run, algo, mode):
    assert run.train("--device", "cuda", "--mode", mode, "--steps", 480, algo=algo) == 0
    assert run.summary["diagnostics"]["update_graph"] == "captured"
    assert run.resume("--device", "cpu", "--mode", "sync", "--steps", 560) == 0
    assert run.resume("--device", "cuda", "--steps", 960) == 0
    assert run.summary["diagnostics"]["update_graph"] == "captured"


def test_weights_that_go_non_finite_are_blamed_and_never_saved(run, algo, capsys):
    flags = ("--learner.learning-rate", 1e30, "--learner.optimiser", "adam")
    assert run.train("--device", "cuda", "--steps", 8000, *flags, algo=algo) == 1
    assert "went non-finite at update" in capsys.readouterr().err
    assert run.checkpoint["updates"] == 0
