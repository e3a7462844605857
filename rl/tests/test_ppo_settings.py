"""The settings that PPO's CPU recipes add to the published algorithm."""

import re

import numpy as np
import pytest
import torch

from footfall_console.cli import main
from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec, Mirror
from footfall_rl import load_policy
from footfall_rl.algorithms.base import Problem
from footfall_rl.algorithms.ppo import PpoSettings
from footfall_rl.algorithms.ppo.learner import PpoLearner
from footfall_rl.distributed import ProcessGroup
from footfall_rl.runs.folder import RunFolder

SPEC = EnvSpec(
    observations={"actor": {"x": 2}, "critic": {"x": 2}},
    joint_names=("left", "tail", "right"),
    action_limit=(2.0, 2.0, 2.0),
    control_dt=0.02,
    max_episode_steps=10,
    mirrors={"actor": Mirror((1, 0), (1.0, 1.0)), "action": Mirror((2, 1, 0), (1.0, -1.0, 1.0))},
)
ENVS = 64


def new_learner(**changes):
    torch.manual_seed(0)
    settings = PpoSettings(actor_hidden=(8,), critic_hidden=(16,), **changes)
    return PpoLearner(settings, Problem(SPEC, ENVS, torch.device("cpu"), ProcessGroup()))


@torch.no_grad()
def test_joints_that_are_left_out_neither_move_nor_count():
    learner = new_learner(joints="left|right")
    actor, obs = learner.actor, torch.randn(ENVS, 2)
    learner.actor_optimiser.weights.normal_(0, 0.4)
    explorer = learner.Explorer(learner.settings, SPEC, ENVS)
    action, log_prob, _ = explorer.act(actor, obs, obs[:, :0], 0)
    assert not action[:, 1].any()
    assert action[:, ::2].all()
    torch.testing.assert_close(actor(obs.flip(1)), actor(obs).flip(1))
    moving = torch.distributions.Normal(actor(obs)[:, ::2], actor.log_std[::2].exp())
    policy = actor.distribution(actor(obs))
    for computed in (log_prob, policy.log_prob(action)):
        torch.testing.assert_close(computed, moving.log_prob(action[:, ::2]).sum(-1))
    torch.testing.assert_close(policy.entropy(), moving.entropy()[0].sum())


@pytest.mark.parametrize(
    ("joints", "message"), [("left", "left without its mirror image"), ("leg", "unknown joint")]
)
def test_joints_that_cannot_be_are_named(joints, message):
    with pytest.raises(InputError, match=message):
        new_learner(joints=joints)


def test_a_normalised_critic_learns_large_returns():
    learner = new_learner(normalise_values=True, gamma=0.5, schedule="linear", rollout_steps=8)
    rollout = learner.layout.unpack(torch.zeros(8, ENVS, learner.layout.width))
    sign = torch.arange(ENVS) % 2 * 2.0 - 1
    for obs in (rollout.obs, rollout.next_obs):
        obs["critic"][..., 0] = sign
    rollout.reward[:] = 1000 + 100 * sign
    for _ in range(20):
        learner.update(rollout, 0.0)
    standardised = learner.critic(learner.critic_normaliser(rollout.obs["critic"][0, :2]))
    values = learner.value_normaliser.invert(standardised)
    assert values.flatten().tolist() == pytest.approx([1800, 2200], rel=0.02)


def test_a_run_keeps_the_joints_that_it_moves(algo, run):
    assert run.train("--steps", 96, "--learner.joints", ".*_(thigh|calf)_joint", algo=algo) == 0
    policy = load_policy(run.folder)
    moved = policy(np.ones(policy.spec.width("actor"))) != 0
    assert moved.tolist() == [False, True, True] * 4


def test_a_run_from_before_a_setting_does_not_take_the_presets(run, new_run):
    assert run.train("--steps", 96, "--learner.optimiser", "adam") == 0
    config = run.folder / "config.toml"
    config.write_text(re.sub(r"\noptimiser = .*", "", config.read_text()))
    assert run.resume("--steps", 144) == 0
    repeat, fresh = new_run(), new_run()
    assert fresh.train("--steps", 48) == 0
    assert RunFolder(fresh.folder).load_config().learner.optimiser == "soap"
    assert main(["train", "--config", str(config), "--run-dir", str(repeat.folder)]) == 0
    assert RunFolder(repeat.folder).load_config().learner.optimiser == "adam"


def test_training_staggers_the_first_episodes(run):
    assert run.train("--steps", 96) == 0
    assert len(set(run.checkpoint["ranks"][0]["collector"]["env"]["fields"]["step"].tolist())) > 2


@pytest.mark.parametrize(("max_kl", "is_held"), [(1e-5, True), (10.0, False), (None, False)])
def test_the_rate_stays_under_its_line_only_while_the_kl_is_too_high(max_kl, is_held):
    learner = new_learner(schedule="linear", learning_rate=0.01, max_kl=max_kl, rollout_steps=4)
    for _ in range(10):
        rollout = learner.layout.unpack(torch.rand(4, ENVS, learner.layout.width))
        with torch.no_grad():
            policy = learner.actor.distribution(learner.actor(rollout.obs["actor"].flatten(0, 1)))
            action, log_prob = policy.sample()
        rollout.action[:], rollout.log_prob[:] = action.view(4, ENVS, 3), log_prob.view(4, ENVS)
        learner.update(rollout, 0.0)
    rate = learner.actor_optimiser.rate.item()
    assert rate < 0.003 if is_held else rate >= 0.0099
