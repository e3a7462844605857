"""Capture and replay: on a GPU, and on the CPU with a stand-in for CUDA's graphs."""

from contextlib import ExitStack
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from footfall_env_core.errors import InputError, RunError
from footfall_rl.algorithms.ppo import learner as ppo
from footfall_rl.doctor import learners
from footfall_rl.doctor.exercise import Exercise, HostRandomness
from footfall_rl.doctor.outcomes import attempt
from footfall_rl.nn import graphs
from footfall_rl.nn.graphs import UpdateGraphs, on_host

CPU, CUDA = torch.device("cpu"), torch.device("cuda:0")


class RecordedGraph(TorchDispatchMode):
    """As with CUDA's, capturing changes nothing, and a replay has the arguments of the capture."""

    def __enter__(self):
        self.operations, self.before, self.rng = [], {}, torch.get_rng_state()
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        torch.set_rng_state(self.rng)
        for storage, saved in self.before.values():
            storage.copy_(saved)

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func is torch.ops.aten._local_scalar_dense.default:
            raise RuntimeError("called a synchronizing CUDA operation")
        for storage in (each.untyped_storage() for each in tensors((args, kwargs))):
            if storage.data_ptr() not in self.before:
                self.before[storage.data_ptr()] = storage, storage.clone()
        result = func(*args, **(kwargs or {}))
        self.operations.append((func, args, kwargs or {}, tensors(result)))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, outputs in self.operations:
            for output, value in zip(outputs, tensors(func(*args, **kwargs)), strict=True):
                if output.data_ptr() != value.data_ptr():
                    output.copy_(value)


def tensors(tree):
    return [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]


def as_on_a_gpu():
    """Has the learners take the branches that are meant for a device."""
    return mock.patch.object(torch.Tensor, "is_cpu", False, create=True)


@pytest.fixture(params=["stand-in", "cuda"])
def device(request, monkeypatch):
    torch.set_num_threads(1)
    if request.param == "cuda":
        if not torch.cuda.is_available():
            pytest.skip("needs CUDA")
        yield CUDA
        return
    cuda = mock.Mock(
        CUDAGraph=RecordedGraph, graph=lambda graph, *_: graph, stream=lambda _: ExitStack()
    )
    monkeypatch.setattr(graphs, "torch", SimpleNamespace(cuda=cuda))
    build = UpdateGraphs.__init__
    monkeypatch.setattr(UpdateGraphs, "__init__", lambda self, _, *rest: build(self, CUDA, *rest))
    with as_on_a_gpu():
        yield CPU


def test_where_graphs_cannot_be_used_the_reason_is_given():
    assert UpdateGraphs(CUDA, "auto", 2).mode.startswith("eager (ranks exchange gradients")
    with pytest.raises(InputError, match="cuda_graph is on, but graphs need CUDA"):
        UpdateGraphs(CPU, "on", 1)


def test_a_graph_repeats_the_kernels_and_the_host_jobs_with_new_random_numbers(device):
    runner, total, calls, jobs = UpdateGraphs(device, "on", 1), torch.zeros(2).to(device), [], []

    def update():
        calls.append(1)
        total[0].add_(1)
        total[1] = torch.rand((), device=device)
        on_host(lambda: jobs.append(total.tolist()))

    for _ in range(6):
        runner.run(update)
    assert (runner.mode, len(calls)) == ("captured", 3)
    assert [count for count, _ in jobs] == [1, 2, 3, 4, 5, 6]
    assert len({drawn for _, drawn in jobs}) == 6


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_the_first_replay_on_a_busy_cuda_device_draws_new_numbers(monkeypatch):
    begin = torch.cuda.CUDAGraph.capture_begin

    def begin_late(*arguments, **options):
        torch.cuda._sleep(100_000_000)
        begin(*arguments, **options)

    def draws(setting):
        torch.manual_seed(0)
        runner, drawn, values = UpdateGraphs(CUDA, setting, 1), torch.zeros(()).to(CUDA), []
        for _ in range(4):
            runner.run(lambda: (torch.cuda._sleep(200_000_000), drawn.uniform_()))
            values.append(drawn.item())
        return values

    monkeypatch.setattr(torch.cuda.CUDAGraph, "capture_begin", begin_late)
    assert draws("on") == draws("off")


@pytest.mark.parametrize("setting", ["auto", "on"])
def test_a_failed_capture_falls_back_with_its_reason_unless_required(device, setting):
    runner, total = UpdateGraphs(device, setting, 1), torch.zeros((), device=device)

    def updates():
        for _ in range(5):
            runner.run(lambda: (total.add_(1), torch.rand_like(total), total.item()))

    expected = pytest.raises if setting == "on" else pytest.warns
    with expected(RunError if setting == "on" else RuntimeWarning, match="failed: .*synchroniz"):
        updates()
    assert total.item() == (2 if setting == "on" else 5)


def compare_with_eager(algo, device, monkeypatch, **changes):
    monkeypatch.setattr(
        learners, "Exercise", lambda a, p, _, **k: Exercise(a, p, device, **k, **changes)
    )
    return attempt("", lambda: learners.captured_against_eager(algo, CUDA))


def test_each_learner_learns_the_same_when_captured(algo, device, monkeypatch):
    outcome = compare_with_eager(algo, device, monkeypatch)
    assert outcome.status == "passed", outcome.detail


@pytest.mark.parametrize("algo", ["ppo", "distill"])
def test_so_does_an_actor_with_memory(algo, device, monkeypatch):
    sizes = {"actor_hidden": (16,), "memory_size": 8, "rollout_steps": 4}
    outcome = compare_with_eager(algo, device, monkeypatch, **sizes)
    assert outcome.status == "passed", outcome.detail


def test_a_frozen_learning_rate_fails_that_check(device, monkeypatch):
    def limit_rate(self, kl):
        self.actor_optimiser.rate.fill_(2e-3 * (1 - self.updates / 36))

    monkeypatch.setattr(ppo.PpoLearner, "_limit_rate", limit_rate)
    assert "The limit is" in compare_with_eager("ppo", device, monkeypatch).detail


@pytest.mark.parametrize(("setting", "mode"), [("auto", "Variant reads)"), ("on", "captured")])
def test_a_variant_of_ppo_is_captured_only_if_asked(device, setting, mode, monkeypatch):
    monkeypatch.setattr(
        "footfall_rl.doctor.exercise.load_algorithm",
        lambda _: SimpleNamespace(Learner=type("Variant", (ppo.PpoLearner,), {})),
    )
    exercise = Exercise("ppo", "cpu", device, cuda_graph=setting)
    exercise.run(18)
    assert exercise.learner.diagnostics()["update_graph"].endswith(mode)


def test_the_branches_for_a_device_compute_what_the_cpus_do(algo):
    def learn():
        exercise = Exercise(algo, "cpu", CPU, optimiser="adam", learning_rate=3e-4)
        with HostRandomness():
            return exercise.run(6), exercise.learned()

    expected = learn()
    with as_on_a_gpu():
        assert_close(learn(), expected, rtol=1e-3, atol=1e-5)
