import dataclasses
import math

import pytest
import torch
from torch.testing import assert_close

from footfall_env_core import InputError
from footfall_rl.algorithms import load_algorithm, load_preset
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.fast_sac import learner as fast_sac
from footfall_rl.algorithms.fast_td3 import learner as fast_td3
from footfall_rl.algorithms.flash_sac import learner as flash_sac
from footfall_rl.algorithms.on_policy import estimate_advantages
from footfall_rl.distributed import ProcessGroup
from footfall_rl.nn.soap import Soap
from footfall_rl.storage.replay import Batch
from footfall_rl.storage.transitions import Transitions

OFF_POLICY = ["fast_sac", "flash_sac", "fast_td3"]
ENVS = 32


def build(algo, spec, preset="cpu", device="cpu", **changes):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    settings = dataclasses.replace(load_preset(algo, preset).learner, **changes)
    module = load_algorithm(algo)
    learner = module.Learner(settings, Problem(spec, ENVS, torch.device(device), ProcessGroup()))
    return learner, module.Explorer(settings, spec, ENVS).to(device)


def play_bandit(learner, explorer, steps):
    """One-step episodes, whose best action is half the observation."""
    device = learner.problem.device
    ones = torch.ones(ENVS, device=device)
    for step in range(steps):
        # On a circle: with two inputs, FlashSAC's RMSNorm leaves little but their direction.
        obs = torch.nn.functional.normalize(torch.randn(ENVS, 2, device=device))
        with torch.no_grad():
            action, log_prob, _ = explorer.act(learner.actor, obs, obs[:, :0], step)
        explorer.episodes_ended(ones.bool())
        reward = (-(action - obs / 2).square().sum(-1)).exp()
        log_prob = ones if log_prob is None else log_prob
        groups = {"actor": obs, "critic": obs}
        taken = Transitions(groups, action, log_prob, reward, ones, 0 * ones, groups, obs[:, :0])
        learner.ingest(learner.layout.pack(taken))
        learner.learn(step / steps)


@pytest.mark.slow
def test_each_algorithm_finds_the_best_action(algo, spec):
    changes = (
        {} if algo == "ppo" else {"batch_size": 64, "replay_steps": 128, "updates_per_step": 1}
    )
    if "sac" in algo:  # A step pays ten times what a walking one does.
        changes["initial_alpha"] = 0.2
    learner, explorer = build(algo, spec, **changes)
    play_bandit(learner, explorer, 500)
    obs = torch.tensor([[0.8, -0.6], [-1.0, 0.0], [0.6, 0.8]])
    assert_close(learner.actor(obs), obs / 2, atol=0.15, rtol=0)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_gpu_preset_updates_in_its_precision(algo, spec, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs CUDA")
    small = {"batch_size": 4, "replay_steps": 8, "warmup_steps": 3, "updates_per_step": 2}
    learner, explorer = build(
        algo, spec, "gpu", device, **({"rollout_steps": 2} if algo == "ppo" else small)
    )
    play_bandit(learner, explorer, 6)
    metrics = learner.take_metrics()
    assert metrics
    assert all(map(math.isfinite, metrics.values()))
    assert learner.updates == (60 if algo == "ppo" else 8)
    assert learner.has_finite_weights()


@pytest.mark.slow
@pytest.mark.parametrize("algo", OFF_POLICY)
def test_the_compiled_update_learns_as_the_eager_one_does(algo, spec):
    from torch._inductor import config

    metrics = {}
    for setting in ("on", "off"):
        learner, explorer = build(algo, spec, compile=setting, batch_size=16, warmup_steps=5)
        with config.patch(fallback_random=True):  # so that both draw the same random numbers
            play_bandit(learner, explorer, 10)
        metrics[learner.diagnostics()["update"].split()[1]] = learner.take_metrics()
    assert metrics["compiled"] == pytest.approx(metrics["eager"], rel=0.02, abs=1e-3)


@pytest.mark.parametrize(("ratio", "updates"), [(0.25, 2), (1, 8), (2.5, 20)])
def test_the_update_to_data_ratio(spec, ratio, updates):
    learner, explorer = build(
        "fast_td3", spec, actor_interval=2, updates_per_step=ratio, warmup_steps=5, batch_size=4
    )
    play_bandit(learner, explorer, 12)
    assert learner.updates == updates
    assert learner.actor_optimiser.steps == updates // 2


@pytest.mark.parametrize("optimiser", ["adam", "soap"])
def test_weight_decay_acts_under_either_optimiser(spec, optimiser):
    learner, _ = build("fast_td3", spec, optimiser=optimiser, weight_decay=0.5, learning_rate=0.1)
    for part in (learner.actor_optimiser, learner.critic_optimiser):
        assert isinstance(part, Soap) == (optimiser == "soap")
        before = part.weights.clone()
        part.step()  # on a gradient of zero
        assert_close(part.weights, 0.95 * before)


def test_soap_is_refused_in_fp16():
    settings = dataclasses.replace(load_preset("flash_sac", "gpu").learner, optimiser="soap")
    with pytest.raises(InputError, match="precision bf16"):
        settings.check(ENVS)


@pytest.mark.parametrize("schedule", ["linear", "kl"])
def test_ppo_learns_the_same_with_its_critic_on_a_side_thread(spec, schedule):
    found = []
    for threads in (1, 2):
        learner, explorer = build("ppo", spec, rollout_steps=2, schedule=schedule)
        torch.set_num_threads(threads)
        play_bandit(learner, explorer, 6)
        found.append((learner.state_dict(), learner.take_metrics()))
    assert learner.critic_optimiser.steps == learner.updates > 0
    assert_close(*found, rtol=0, atol=0)


@pytest.mark.parametrize(("fell", "timed_out", "target"), [(0, 1, 10.9), (1, 0, 1.0)])
def test_ppo_bootstraps_a_time_out_from_the_final_observation(spec, fell, timed_out, target):
    learner, _ = build("ppo", spec, gamma=0.99, rollout_steps=2, normalise_values=False)
    learner.critic, learner.critic_normaliser = (
        torch.nn.Linear(2, 1, bias=False),
        torch.nn.Identity(),
    )
    torch.nn.init.eye_(learner.critic.weight)  # An observation's value is its first column.
    rollout = learner.layout.unpack(torch.zeros(2, 1, learner.layout.width))
    rollout.obs["critic"][0], rollout.next_obs["critic"][0], rollout.reward[:] = 5, 10, 1
    rollout.terminated[0], rollout.truncated[0] = fell, timed_out
    assert learner._prepare(rollout)[1].target[0].item() == pytest.approx(target)


def test_advantages_by_hand():
    zeros, reward = torch.zeros(3, 1), torch.tensor([[1.0], [2.0], [4.0]])
    rollout = Transitions(*[zeros] * 8)._replace(reward=reward)
    value, next_value = torch.tensor([[1.0], [2.0], [2.0]]), torch.tensor([[2.0], [2.0], [6.0]])
    # The errors are 1, 1 and 5, and each step back carries a quarter.
    advantages = estimate_advantages(rollout, value, next_value, 0.5, 0.5)
    assert advantages.flatten().tolist() == [1.5625, 2.25, 5.0]


def test_the_ppo_actor_is_mirror_symmetric(spec):
    learner, explorer = build("ppo", spec)
    play_bandit(learner, explorer, 48)
    obs = torch.randn(5, 2)
    assert_close(learner.actor(obs.flip(-1)), learner.actor(obs).flip(-1))


@pytest.mark.parametrize(("target_kl", "rate"), [(1e-12, 1e-5), (1e3, 1e-2)])
def test_the_ppo_rate_follows_the_kl_within_its_bounds(spec, target_kl, rate):
    learner, explorer = build("ppo", spec, schedule="kl", target_kl=target_kl, epochs=5)
    play_bandit(learner, explorer, 24)
    assert learner.critic_optimiser.rate.item() == pytest.approx(rate)


class Certain(torch.nn.Module):
    """Target critics that are sure of one atom each."""

    def __init__(self, *atoms):
        super().__init__()
        self.logits = 100.0 * torch.eye(21)[list(atoms), None]

    def forward(self, obs, action):
        return self.logits.expand(-1, len(obs), -1)


@pytest.mark.parametrize(
    ("algo", "following"), [("fast_sac", 8.0), ("flash_sac", 6.0), ("fast_td3", 6.0)]
)
def test_critic_targets(spec, algo, following):
    """FastSAC's critics each follow their own target, 6 or 10. The others both take the lower."""
    learner, _ = build(algo, spec, "gpu", value_range=(0.0, 20.0), atoms=21)
    learner.target_critics = Certain(10, 6)
    zeros = torch.zeros(4, 2)
    batch = Batch(zeros, zeros, zeros, torch.ones(4), torch.full((4,), 0.5), zeros, zeros)
    bonus = 0.0
    if algo != "fast_td3":
        learner.temperature.log_alpha.data.fill_(math.log(0.5))
        torch.manual_seed(1)
        if algo == "fast_sac":
            _, log_prob = learner.actor.sample(zeros)
        else:
            _, log_prob = flash_sac.squashed_gaussian.sample(*learner.actor.distribution(zeros))
        bonus = -0.5 * log_prob.mean().item()
    torch.manual_seed(1)
    _, metrics = learner.critic_loss(batch)
    assert metrics["target_q"].item() == pytest.approx(1 + 0.5 * (following + bonus), abs=1e-4)


def test_fast_sac_starts_at_the_default_pose_and_scales_its_density(spec):
    actor = fast_sac.FastSacActor(load_preset("fast_sac", "gpu").learner, spec)
    assert not actor(torch.randn(3, 2)).any()
    torch.manual_seed(0)
    action, log_prob = actor.sample(torch.zeros(20_000, 2))
    std = 2 * math.exp(-2.5)  # This narrow, tanh is nearly the identity.
    assert action.std().item() == pytest.approx(std, rel=0.02)
    assert -log_prob.mean().item() == pytest.approx(
        math.log(2 * math.pi * math.e * std**2), abs=0.03
    )


def test_flash_sac_holds_its_weights_norms_and_acts_on_running_statistics(spec):
    learner, explorer = build("flash_sac", spec, warmup_steps=3, batch_size=16)
    play_bandit(learner, explorer, 10)
    for layer in (*learner.actor.modules(), *learner.critics.modules()):
        if isinstance(layer, torch.nn.Linear):
            assert_close(layer.weight.norm(dim=1), torch.ones(layer.out_features))
        elif isinstance(layer, torch.nn.BatchNorm1d | torch.nn.RMSNorm):
            assert torch.cat([*layer.parameters()]).norm().item() == pytest.approx(
                len(layer.weight) ** 0.5
            )
    obs = torch.randn(7, 2)
    assert_close(learner.actor(obs[:1]), learner.actor(obs)[:1])


class BesideZeros(ProcessGroup):
    """One of two ranks. All that the other sends is zero."""

    def mean(self, tensor):
        return tensor.div_(2)


def test_flash_sac_averages_running_statistics_where_they_are(spec):
    alone, shared = (build("flash_sac", spec, symmetry=False)[0] for _ in range(2))
    shared.process_group = BesideZeros(size=2)
    addresses = [buffer.data_ptr() for buffer in shared.buffers()]
    obs = torch.randn(8, 2)
    for learner in (alone, shared):
        torch.manual_seed(0)
        learner.update(Batch(obs, obs, obs, obs[:, 0], torch.ones(8), obs, obs), with_actor=True)
    assert [buffer.data_ptr() for buffer in shared.buffers()] == addresses
    running = [name for name, _ in alone.named_buffers() if ".running_" in name]
    assert {name.partition(".")[0] for name in running} == {"actor", "critics", "target_critics"}
    for name in running:
        assert_close(shared.get_buffer(name), alone.get_buffer(name) / 2)


def test_flash_sac_scales_rewards_by_the_spread_or_the_extreme_of_returns():
    for limit in (5.0, 2.0):
        scaler = flash_sac.RewardScaler(2, gamma=0.5, limit=limit)
        scaler.observe(torch.tensor([2.0, 1.0]), torch.tensor([False, False]), ProcessGroup())
        scaler.observe(torch.tensor([7.0, 0.0]), torch.tensor([False, True]), ProcessGroup())
        assert scaler.returns.tolist() == [8.0, 0.0]
        spread = torch.tensor([2.0, 1.0, 8.0, 0.0]).std(correction=0).item()
        assert scaler(torch.ones(1)).item() == pytest.approx(1 / max(spread, 8 / limit))


def test_flash_sac_holds_noise_by_an_inverse_square_law(spec):
    learner, explorer = build("flash_sac", spec, "gpu")
    holds, obs = [], torch.zeros(ENVS, 2)
    for _ in range(2000):
        explorer.steps_left.zero_()
        explorer.act(learner.actor, obs, None, step=10**6)
        holds.append(int(explorer.steps_left) + 1)
    assert max(holds) == 16
    assert holds.count(1) / 2000 == pytest.approx(1 / sum(k**-2 for k in range(1, 17)), abs=0.03)
    explorer.steps_left.fill_(2)
    assert_close(*(explorer.act(learner.actor, obs, None, step=10**6)[0] for _ in range(2)))


def test_fast_td3_redraws_an_envs_noise_level_when_its_episode_ends(spec):
    explorer = fast_td3.FastTd3Explorer(load_preset("fast_td3", "gpu").learner, spec, 3)
    before = explorer.std.clone()
    explorer.episodes_ended(torch.tensor([False, True, False]))
    assert (explorer.std != before).tolist() == [False, True, False]
