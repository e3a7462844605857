import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from footfall_bench.core.stepping import time_random_steps
from footfall_env_core import (
    ArrayEnv,
    EngineOptions,
    InputError,
    Perf,
    TorchEnv,
    VecEnv,
    load_task,
    make,
)
from footfall_env_core.gymnasium_env import GymnasiumEnv
from footfall_env_core.perf import scope
from footfall_env_core.scene import Scene
from footfall_env_core.vec_env import EnvSpec, StepResult

ACTIONS = np.full((2, 12), 0.5, np.float32)
TWO_STEPS = {"episode_s": 0.04}
LAST_ACTION = slice(30, 42)


def test_make_by_position_and_by_name():
    options = {"overrides": {"rewards.gait.weight": 2.0}, "threads": 1, "engine": EngineOptions()}
    with (
        make("go2-walk", "mujoco", 2, 3, **options) as env,
        make(task=load_task(name="go2-walk"), backend="mujoco", num_envs=2, seed=3) as same,
    ):
        assert isinstance(env, ArrayEnv)
        assert env.task.rewards["gait"].weight == 2.0
        assert env.backend.capabilities() == same.backend.capabilities()
        assert_array_equal(env.reset()["actor"], same.reset()["actor"])


def test_bad_input():
    with pytest.raises(InputError, match="no-such-task") as caught:
        make("no-such-task")
    assert isinstance(caught.value, ValueError)
    assert caught.value.exit_status == 2


def test_an_array_env_describes_itself(make_env):
    env = make_env()
    assert (env.num_envs, env.num_actions, env.task.robot, env.motion) == (2, 12, "go2", None)
    assert isinstance(env.spec, EnvSpec)
    assert isinstance(env.scene, Scene)
    assert (env.spec.control_dt, env.spec.max_episode_steps) == (0.02, 500)
    assert len(env.spec.action_limit) == len(env.spec.joint_names) == 12
    assert set(env.spec.mirrors) == {"actor", "critic", "action"}
    assert_allclose(env.action_scale, [0.35] * 12)
    assert_array_equal(env.parameters().friction, env.records["friction"])
    assert (env.program.layer, env.program.threads, env.program.parallel_s) == ("python", 1, 0)
    expected = {"threading_layer": "python", "term_threads": "1"}
    expected |= {"physics_device": "cpu", "physics_mode": "native"}
    assert expected.items() <= env.diagnostics().items()


def test_an_array_env_steps_and_resets_itself(make_env):
    env = make_env(overrides=TWO_STEPS)
    assert_array_equal(env.reset()["critic"], env.observations()["critic"])
    first = env.step(actions=ACTIONS)
    assert isinstance(first, StepResult)
    rewards = [value for name, value in env.term_values().items() if name.startswith("reward/")]
    assert_allclose(first.reward, np.maximum(sum(rewards), 0), atol=1e-6)
    assert {"reward/gait", "termination/fell", "metric/velocity_error"} <= first.log.keys()
    last = env.run_stages(actions=ACTIONS)
    assert (last.truncated.tolist(), last.terminated.tolist()) == ([True] * 2, [False] * 2)
    assert_array_equal(last.final_obs["actor"][:, LAST_ACTION], ACTIONS)
    assert not last.obs["actor"][:, LAST_ACTION].any()
    assert (last.log["episode/count"], last.log["episode/length"]) == (2, 2)
    assert last.log["episode/return"] == pytest.approx((first.reward + last.reward).mean())
    stages = ("apply_action", "physics", "transition", "reset", "observe")
    assert {f"env_step.{stage}" for stage in stages} <= env.perf.totals_ms().keys()


def test_an_array_env_is_saved_and_restored(make_env):
    env, other = make_env(), make_env(seed=1)
    env.reset()
    other.load_state_dict(state=env.state_dict())
    assert_allclose(other.step(ACTIONS).obs["actor"], env.step(ACTIONS).obs["actor"], atol=1e-5)


def test_records_are_live_and_stages_can_be_run(make_env):
    env = make_env()
    env.reset()
    env.records["command"][:] = (0.5, 0.0, 0.25)
    env.program.run("observe", np.arange(2))
    assert env.observations()["actor"][:, 42:45].tolist() == [[0.5, 0.0, 0.25]] * 2
    assert "command" in env.records.names


def test_divergence_is_reported(make_env):
    env = make_env()
    env.reset()
    env.backend.push(np.array([1]), np.full((1, 6), np.nan, np.float32))
    with pytest.warns(RuntimeWarning, match="non-finite"):
        result = env.step(ACTIONS)
    assert env.diverged.tolist() == result.terminated.tolist() == [False, True]
    assert env.nonfinite_resets == result.log["nonfinite_resets"] == 1


def test_a_scene(scene):
    assert "<mujoco" in scene.xml
    assert (scene.physics.dt, scene.terrain.friction, len(scene.robot.feet)) == (0.01, 1.0, 4)
    assert (scene.model.nu, len(scene.body_names), len(scene.joint_names)) == (12, 13, 12)
    assert [len(geoms) for geoms in scene.foot_geoms] == [1] * 4
    assert_allclose(scene.foot_radii, [0.022] * 4, atol=2e-3)
    assert_allclose(scene.standing_qpos, scene.standing.qpos, atol=1e-6)
    assert_allclose(scene.standing_qpos[7:], scene.default_pose, atol=1e-6)
    assert scene.present(bodies=["tail", "FL_calf"]) == ["FL_calf"]
    assert scene.per_joint({".*calf.*": 2.0}, 1.0).tolist() == [1, 1, 2] * 4
    assert scene.per_joint(values={}, default=3.0).tolist() == [3] * 12
    parts = {name: getattr(scene, name) for name in ("xml", "robot", "physics", "terrain")}
    for copy in (Scene(*parts.values()), Scene(**parts), pickle.loads(pickle.dumps(scene))):
        assert copy.joint_names == scene.joint_names


def test_a_torch_env(make_env):
    array_env = make_env()
    env = TorchEnv(array_env, "cpu")
    assert env.device == TorchEnv(env=array_env, device="cpu").device == torch.device("cpu")
    assert (env.array_env, env.spec, env.perf) == (array_env, array_env.spec, array_env.perf)
    assert (env.num_envs, env.num_actions) == (2, 12)
    first, saved = env.reset(), env.state_dict()
    result = env.step(actions=torch.from_numpy(ACTIONS))
    assert (result.reward.dtype, result.terminated.dtype) == (torch.float32, torch.bool)
    assert_array_equal(result.obs["actor"][:, LAST_ACTION].numpy(), ACTIONS)
    env.load_state_dict(state=saved)
    assert torch.equal(env.observations()["actor"], first["actor"])
    env.close()


def test_a_gymnasium_env(make_env):
    array_env = make_env(overrides=TWO_STEPS)
    assert GymnasiumEnv(array_env).single_observation_space.shape == (47,)
    assert GymnasiumEnv(array_env, "critic").observation_space.shape == (2, 62)
    env = GymnasiumEnv(env=array_env, group="actor")
    assert (env.array_env, env.num_envs) == (array_env, 2)
    assert (env.single_action_space.shape, env.action_space.shape) == ((12,), (2, 12))
    assert env.metadata["autoreset_mode"].name == "SAME_STEP"
    assert_array_equal(env.reset(seed=1, options=None)[0], env.reset(seed=1)[0])
    env.step(ACTIONS)
    obs, reward, terminated, truncated, info = env.step(actions=ACTIONS)
    assert (obs.shape, reward.shape) == ((2, 47), (2,))
    assert (terminated.any(), truncated.all(), info["_final_obs"].all()) == (False, True, True)
    assert_array_equal(info["final_obs"][0][LAST_ACTION], ACTIONS[0])
    env.close_extras()
    env.close()
    assert env.closed


@pytest.mark.extras
def test_an_rsl_rl_env(make_env):
    from footfall_rl.rsl_rl_env import RslRlEnv

    array_env = make_env(overrides=TWO_STEPS)
    assert RslRlEnv(array_env, "cpu").device == torch.device("cpu")
    env = RslRlEnv(env=array_env, device="cpu")
    assert (env.array_env, env.num_envs, env.num_actions) == (array_env, 2, 12)
    assert (env.max_episode_length, env.cfg["episode_s"]) == (2, 0.04)
    assert env.get_observations()["critic"].shape == (2, 62)
    env.episode_length_buf = torch.tensor([1, 0])
    obs, reward, ended, extras = env.step(actions=torch.from_numpy(ACTIONS))
    assert (obs["actor"].shape, reward.shape) == ((2, 47), (2,))
    assert ended.tolist() == extras["time_outs"].tolist() == [True, False]
    assert extras["final_obs"]["actor"][0, 30] == 0.5
    assert "reward/gait" in extras["log"]
    assert env.episode_length_buf.tolist() == [0, 1]
    env.close()


def test_timing_an_env_of_ones_own():
    class Counter(VecEnv[np.ndarray]):
        num_envs, num_actions = 2, 3

        def reset(self):
            self.actions = []

        def step(self, actions):
            self.actions.append(actions)

    env, same = Counter(), Counter()
    assert len(time_random_steps(env, 3, 1, 5)) == 3
    assert min(time_random_steps(env=same, steps=3, warm_up=1, seed=5)) > 0
    assert np.shape(env.actions) == (4, 2, 3)
    assert_array_equal(env.actions, same.actions)
    assert {"observations", "state_dict", "load_state_dict", "close"} <= set(dir(env))


def test_perf():
    perf = Perf(True)
    for _ in range(2):
        with perf.scope(name="outer"), scope(name="inner"):
            pass
    assert list(perf.totals_ms()) == ["outer", "outer.inner"]
    assert perf.means_ms()["outer"] == pytest.approx(perf.totals_ms()["outer"] / 2)
    perf.clear()
    assert (perf.enabled, perf.totals_ms()) == (True, {})
    off = Perf(enabled=False)
    with off.scope("outer"), scope("inner"):
        pass
    assert off.totals_ms() == {}
