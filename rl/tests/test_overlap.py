"""Acting with weights that lag, as beside a GPU. The streams themselves need one: see test_cuda."""

from contextlib import closing

import pytest
import torch
from torch.testing import assert_close

import footfall_rl
from footfall_env_core import TorchEnv, make
from footfall_env_core.env.transfers import Download, upload
from footfall_rl.algorithms import load_algorithm
from footfall_rl.resolve import Request, read_settings
from footfall_rl.storage.transitions import RowLayout
from footfall_rl.training.collector import LocalCollector
from footfall_rl.training.overlap import OverlappingCollector, overlap_steps

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    ),
]


def collector_for(device, **values):
    config = read_settings(
        Request(flags={"task": "go2-walk", "backend": "mujoco", "num_envs": 2} | values)
    )
    return config, LocalCollector(
        config, seed=0, threads=1, device=device, first_step=0, state=None
    )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("lag", "every", "versions", "lags"),
    [
        (0, 1, [0, 1, 2, 3, 4, 5, 6], [0] * 7),
        (1, 1, [0, 0, 1, 2, 3, 4, 5], [0, 1, 1, 1, 1, 1, 1]),
        (2, 3, [0, 0, 0, 0, 0, 3, 3], [0, 0, 0, 1, 2, 0, 1]),
    ],
)
def test_weights_take_over_a_fixed_number_of_steps_later(device, lag, every, versions, lags):
    device = torch.device(device)
    config, local = collector_for(
        device, algo="ppo", **{"learner.initial_std": 1e-6, "learner.symmetry": False}
    )
    actor = load_algorithm("ppo").Actor(config.learner, local.handshake.spec).to(device)
    head, steps = actor.requires_grad_(False).network[-1], []
    head.weight.zero_()
    with closing(OverlappingCollector(local, device, lag)) as collector:
        for step in range(7):
            if changed := step % every == 0:
                if device.type == "cuda":
                    torch.cuda._sleep(20_000_000)  # an update that is still running
                head.bias.fill_(step)
            collector.publish(actor, changed)
            steps.append(collector.next_step())
    unpack = RowLayout(local.handshake.spec).unpack
    assert [round(float(unpack(step.rows).action.mean())) for step in steps] == versions
    assert [step.policy_lag for step in steps] == lags


def test_nothing_overlaps_with_physics_on_a_gpu():
    config, local = collector_for(torch.device("cpu"), algo="fast_sac")
    with closing(local):
        assert [overlap_steps(config, torch.device(d), local) for d in ("cpu", "cuda")] == [0, 1]
        local.handshake.diagnostics["physics_device"] = "cuda:0"
        assert overlap_steps(config, torch.device("cuda"), local) == 0


def test_a_lag_that_is_asked_for_holds_on_a_cpu_too(run):
    assert (
        run.train("--steps", 96, "--runner.max-policy-lag", 2, "--runner.log-interval-s", 99) == 0
    )
    assert run.scalars["env/policy_lag"][-1] > 0


@pytest.mark.slow
def test_envs_that_ran_ahead_in_async_mode_do_not_continue_the_replays_episodes(run):
    assert run.train("--steps", 48, "--mode", "async", algo="fast_td3") == 0
    before = run.checkpoint["ranks"][0]["experience"]["replay"]["rows"][-8:]
    assert run.resume("--steps", 64, "--mode", "sync") == 0
    after = run.checkpoint["ranks"][0]["experience"]["replay"]["rows"][40:48]
    layout = RowLayout(footfall_rl.load_policy(run.folder).spec)
    layout.unpack(before).truncated.fill_(1)
    assert torch.equal(after, before)


@pytest.mark.parametrize("device", DEVICES)
def test_a_step_that_goes_up_in_one_copy_is_the_envs_own(device):
    options = {"num_envs": 5, "overrides": {"episode_s": 0.1}, "threads": 1}
    with make("go2-walk", **options) as first, make("go2-walk", **options) as second:
        for env in (first, second):
            env.reset()
            env.stagger_episodes(0)
        for _ in range(6):
            actions = torch.randn(5, 12)
            expected = TorchEnv(first).step(actions)
            found = TorchEnv(second, device)._step_for_device(actions.numpy())
            assert found.log == expected.log
            assert_close(vars(found), vars(expected), rtol=0, atol=0, check_device=False)


@pytest.mark.parametrize("device", DEVICES)
def test_transfers_keep_the_values_of_the_moment_that_they_were_asked_for(device):
    originals = [torch.rand(3, 5)[:, 1:], torch.tensor([True, False, True]), torch.arange(0)]
    expected = [each.clone() for each in originals]
    copies = upload(originals, torch.device(device))
    originals[0].zero_()
    assert_close(copies, expected, check_device=False)
    download = Download([copies[0], copies[0].T])
    copies[0].zero_()
    assert_close(download.result(), [expected[0], expected[0].T])
