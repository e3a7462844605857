"""What only a real GPU can show. `footfall doctor --gpu` checks each learner there."""

import runpy
from pathlib import Path

import pytest
import torch

from footfall_env_core.errors import InputError, RunError
from footfall_env_core.vec_env import Mirror
from footfall_rl.algorithms.base import Problem
from footfall_rl.nn.graphs import UpdateGraphs, on_host
from footfall_rl.nn.networks import Reflection
from footfall_rl.training.distributed import ProcessGroup
from footfall_rl.training.placement import place_learner
from footfall_rl.training.torch_state import torch_state_kept

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
CUDA = torch.device("cuda:0")


def test_where_graphs_cannot_be_used_the_reason_is_given():
    assert UpdateGraphs(CUDA, "auto", ranks=2).mode.startswith("eager (ranks exchange gradients")
    with pytest.raises(InputError, match="cuda_graph is on, but graphs need CUDA"):
        UpdateGraphs(torch.device("cpu"), "on", ranks=1)


@needs_cuda
def test_a_graph_repeats_the_kernels_and_the_host_jobs_with_new_random_numbers():
    graphs, total, calls, jobs = UpdateGraphs(CUDA, "on", 1), torch.zeros(2, device=CUDA), [], []

    def update():
        calls.append(1)
        total[0] += 1
        total[1] = torch.rand((), device=CUDA)
        on_host(lambda: jobs.append(total.tolist()))

    for _ in range(6):
        graphs.run(update)
    assert (graphs.mode, len(calls)) == ("captured", 3)
    assert [count for count, _ in jobs] == [1, 2, 3, 4, 5, 6]
    assert len({drawn for _, drawn in jobs}) == 6


@needs_cuda
@pytest.mark.parametrize("setting", ["auto", "on"])
def test_a_failed_capture_falls_back_with_its_reason_unless_required(setting):
    graphs, total = UpdateGraphs(CUDA, setting, 1), torch.zeros((), device=CUDA)

    def updates():
        for _ in range(5):
            graphs.run(lambda: (total.add_(1), torch.rand_like(total), total.item()))

    expected = pytest.raises if setting == "on" else pytest.warns
    with expected(RunError if setting == "on" else RuntimeWarning, match="failed: .*synchroniz"):
        updates()
    assert total.item() == (2 if setting == "on" else 5)


@needs_cuda
def test_a_variant_of_ppo_is_not_captured_unasked(spec):
    example = runpy.run_path(Path(__file__).parents[2] / "examples/smooth_ppo.py")
    learner = example["Learner"](example["Settings"](), Problem(spec, 8, CUDA, ProcessGroup()))
    assert "would freeze the Python values that Learner" in learner.diagnostics()["update_graph"]


@needs_cuda
def test_mirroring_is_exact_in_tf32():
    mirror, values = Mirror(tuple(range(63, -1, -1)), (-1.0,) * 64), torch.randn(4096, 64)
    with torch_state_kept():
        reflection = Reflection(mirror).to(place_learner("cuda").device)
        assert torch.equal(reflection(values.to(CUDA)).cpu(), -values.flip(1))
        assert not torch.equal((values.to(CUDA) @ reflection.matrix).cpu(), -values.flip(1))


@needs_cuda
@pytest.mark.parametrize("mode", ["sync", "async"])
def test_a_run_moves_to_the_cpu_and_back(run, algo, mode):
    assert run.train("--device", "cuda", "--mode", mode, "--steps", 480, algo=algo) == 0
    assert run.summary["diagnostics"]["update_graph"] == "captured"
    assert run.resume("--device", "cpu", "--mode", "sync", "--steps", 560) == 0
    assert run.resume("--device", "cuda", "--steps", 960) == 0
    assert run.summary["diagnostics"]["update_graph"] == "captured"


@needs_cuda
def test_weights_that_go_non_finite_are_blamed_and_never_saved(run, algo, capsys):
    flags = ("--learner.learning-rate", 1e30, "--learner.optimiser", "adam")
    assert run.train("--device", "cuda", "--steps", 8000, *flags, algo=algo) == 1
    assert "went non-finite at update" in capsys.readouterr().err
    assert run.checkpoint["updates"] == 0
