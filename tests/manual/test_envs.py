"""Stepping an env, by itself or through a wrapper."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from footfall_bench.core.metrics import rates, spread
from footfall_bench.core.stepping import time_random_steps
from footfall_env_core import DifferentiableEnv, InputError, TorchEnv, load_task, make
from footfall_env_core.gymnasium_env import GymnasiumEnv
from footfall_env_core.robots import load_robot

ACTIONS = np.full((2, 12), 0.5, np.float32)
TWO_STEPS = {"episode_s": 0.04}
LAST_ACTION = slice(30, 42)


@pytest.fixture(scope="module")
def env():
    with make("go2-walk", backend="mujoco", num_envs=2, threads=1, overrides=TWO_STEPS) as env:
        yield env


def test_the_spec(env, assert_listed_members):
    seen = [("ang_vel", 3), ("gravity", 3), ("joint_offsets", 12), ("joint_vel", 12)]
    seen += [("last_action", 12), ("command", 3), ("clock", 2)]
    spec = env.spec
    assert list(spec.observations["actor"].items()) == seen
    assert (spec.width("actor"), spec.width("critic"), spec.num_actions) == (47, 62, 12)
    assert (spec.control_dt, spec.max_episode_steps) == (0.02, 2)
    swapped = [spec.joint_names[joint] for joint in spec.mirrors["action"].source]
    assert (spec.joint_names[0], swapped[0]) == ("FL_hip_joint", "FR_hip_joint")
    assert_listed_members("`ArrayEnv`", env)
    assert_listed_members("`EnvSpec`", spec)
    assert_listed_members("`Mirror`", spec.mirrors["actor"])
    assert_listed_members("`Perf`", env.perf)


def test_envs_reset_themselves(env):
    assert_array_equal(env.reset()["critic"], env.observations()["critic"])
    first, last = env.step(ACTIONS), env.step(ACTIONS)
    assert (first.truncated.any(), last.truncated.all(), last.terminated.any()) == (0, 1, 0)
    assert_array_equal(last.final_obs["actor"][:, LAST_ACTION], ACTIONS)
    assert not last.obs["actor"][:, LAST_ACTION].any()
    assert {"reward/gait", "metric/velocity_error"} <= first.log.keys()
    assert last.log["episode/return"] == pytest.approx((first.reward + last.reward).mean())
    stages = ("apply_action", "physics", "transition", "reset", "observe")
    assert {f"env_step.{stage}" for stage in stages} <= env.perf.totals_ms().keys()


def test_a_command_written_to_the_records_is_observed(env, by_term):
    env.reset()
    env.records["command"][:] = (0.5, 0.0, 0.25)
    assert by_term(env, env.step(ACTIONS).obs)["command"].tolist() == [[0.5, 0.0, 0.25]] * 2


def test_the_seed_decides_the_start_and_a_state_can_be_restored(make_env):
    env, same, other = make_env(seed=3), make_env(load_task("go2-walk"), seed=3), make_env(seed=4)
    start = env.reset()["actor"]
    assert_array_equal(same.reset()["actor"], start)
    assert not np.array_equal(other.reset()["actor"], start)
    other.load_state_dict(env.state_dict())
    assert_array_equal(other.step(ACTIONS).obs["actor"], env.step(ACTIONS).obs["actor"])


def test_an_env_that_diverges_is_reset_alone(make_env):
    env = make_env()
    env.reset()
    env.records["push_w"][1] = np.nan
    with pytest.warns(RuntimeWarning, match="non-finite"):
        result = env.step(ACTIONS)
    assert (result.terminated.tolist(), result.log["nonfinite_resets"]) == ([False, True], 1)
    assert_array_equal(result.final_obs["actor"][1], result.obs["actor"][1])


def test_bad_input_is_refused_by_name(make_env):
    with pytest.raises(InputError, match="no-such-task"):
        make_env("no-such-task")
    with pytest.raises(InputError, match="gaot"):
        make_env(overrides={"rewards.gaot.weight": 1.0})


def test_a_task_is_fitted_to_a_robot():
    assert load_task("walk", robot="go1").robot == "go1"
    assert load_robot("go2").has_speeds is True


def test_a_torch_env(env, assert_listed_members):
    tensors = TorchEnv(env, "cpu")
    first, saved = tensors.reset(), tensors.state_dict()
    result = tensors.step(torch.from_numpy(ACTIONS))
    assert (result.reward.dtype, result.terminated.dtype) == (torch.float32, torch.bool)
    assert_array_equal(result.obs["actor"][:, LAST_ACTION].numpy(), ACTIONS)
    tensors.load_state_dict(saved)
    assert torch.equal(tensors.observations()["actor"], first["actor"])
    assert_listed_members("`TorchEnv`", tensors)


@pytest.mark.slow
def test_a_differentiable_env(make_env, assert_listed_members):
    env = DifferentiableEnv(
        make_env(backend="lockstep", overrides={"reward_floor": None}), window=3
    )
    env.reset()
    actions = torch.zeros(3, 2, env.num_actions, requires_grad=True)
    results = [env.step(action) for action in actions]
    results[1].reward[0].backward()
    reached = actions.grad.abs().sum(-1) > 0
    assert reached[0].tolist() == [True, False]  # only that env's actions
    assert not reached[2].any()  # and no later one
    assert torch.equal(env.detach()["actor"], results[2].obs["actor"])
    assert_listed_members("`DifferentiableEnv`", env)


def test_a_gymnasium_env(make_env):
    env = GymnasiumEnv(make_env(overrides=TWO_STEPS))
    assert (env.observation_space.shape, env.action_space.shape) == ((2, 47), (2, 12))
    assert env.metadata["autoreset_mode"].name == "SAME_STEP"
    assert_array_equal(env.reset(seed=1)[0], env.reset(seed=1)[0])
    env.step(ACTIONS)
    obs, _, terminated, truncated, info = env.step(ACTIONS)
    assert (terminated.any(), truncated.all(), obs[:, LAST_ACTION].any()) == (False, True, False)
    assert_array_equal(info["final_obs"][0][LAST_ACTION], ACTIONS[0])


@pytest.mark.extras
def test_an_rsl_rl_env(make_env):
    from footfall_rl.rsl_rl_env import RslRlEnv

    env = RslRlEnv(make_env(overrides=TWO_STEPS))
    assert (env.num_envs, env.num_actions, env.max_episode_length) == (2, 12, 2)
    assert env.get_observations()["critic"].shape == (2, 62)
    env.episode_length_buf = torch.tensor([1, 0])
    obs, reward, ended, extras = env.step(torch.from_numpy(ACTIONS))
    assert (obs["actor"].shape, reward.shape) == ((2, 47), (2,))
    assert ended.tolist() == extras["time_outs"].tolist() == [True, False]


def test_timing_an_env(env):
    seconds = time_random_steps(env, steps=3, warm_up=1)
    assert len(seconds) == 3
    assert min(seconds) > 0
    found = spread(rates([6, 6, 6], [6.0, 3.0, 2.0]))
    assert_allclose([found.low, found.median, found.high], [1.5, 2, 2.5])
