import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, TorchEnv, make
from footfall_env_core.term import Event


def still(env):
    return np.zeros((env.num_envs, env.num_actions), np.float32)


def assert_same(first, second, envs=slice(None)):
    for a, b in zip(first, second, strict=True):
        assert_array_equal(a.obs["actor"][envs], b.obs["actor"][envs])
        assert_array_equal(a.final_obs["critic"][envs], b.final_obs["critic"][envs])
        assert_array_equal(a.reward[envs], b.reward[envs])


def place(env, index, height, quat):
    qpos, qvel = env.records["qpos"][[index]], env.records["qvel"][[index]]
    qpos[0, 2:7] = (height, *quat)
    env.backend.reset(np.array([index]), qpos, qvel)


@pytest.mark.parametrize("task", ["go1-walk", "go2-walk"])
def test_every_task_stands_on_its_feet(make_env, task):
    env = make_env(task, overrides={"randomisation.push.enabled": False})
    for _ in range(100):
        result = env.step(still(env))
        assert not result.terminated.any()
    assert {group: obs.shape for group, obs in result.obs.items()} == {
        "actor": (4, 47),
        "critic": (4, 62),
    }
    weight = 9.81 * env.records["mass_scale"] @ env.scene.model.body_mass[1:]
    assert_allclose(env.records["contact_force_w"][..., 2].sum(axis=1), weight, rtol=0.03)


def test_the_actor_sees_only_what_a_robot_can_measure_and_with_noise(make_env, column):
    env = make_env(num_envs=256)
    sensed = {"ang_vel", "gravity", "joint_offsets", "joint_vel", "last_action", "command", "clock"}
    assert set(env.spec.observations["actor"]) == sensed
    obs = env.observations()
    noise = column(env, obs, "ang_vel", "actor") - column(env, obs, "ang_vel")
    assert 0.19 < np.abs(noise).max() <= 0.2001
    assert noise.std() == pytest.approx(0.2 / 3**0.5, rel=0.1)
    assert_array_equal(column(env, obs, "ang_vel"), env.records["ang_vel_b"])


def test_a_time_out_gives_the_true_final_observation(make_env, quiet_task, roll, column):
    short = make_env(quiet_task, overrides={"episode_s": 0.1})
    ended, running = roll(short, 5)[-1], roll(make_env(quiet_task), 5)[-1]
    assert ended.truncated.all()
    assert not ended.terminated.any()
    assert_array_equal(ended.final_obs["critic"], running.obs["critic"])
    assert not column(short, ended.obs, "last_action").any()
    assert ended.log["episode/length"] == 5


def test_a_fallen_robot_restarts_in_the_air_with_no_contact(make_env, quiet_task, column):
    env = make_env(quiet_task, overrides={"events.start.drop_height": 0.3})
    place(env, 0, 0.05, (0, 1, 0, 0))
    result = env.step(still(env))
    assert result.terminated.tolist() == [True, False, False, False]
    assert column(env, result.final_obs, "gravity")[0, 2] > 0.9
    assert_allclose(column(env, result.obs, "gravity")[0], (0, 0, -1), atol=1e-6)
    assert column(env, result.obs, "base_height")[0] > 0.5
    assert not env.records["contact_force_w"][0].any()


def test_a_reset_or_a_second_read_leaves_other_envs_alone(make_env, roll):
    disturbed, calm = make_env(), make_env()
    place(disturbed, 0, 0.05, (0, 1, 0, 0))
    disturbed.observations()
    assert_same(roll(disturbed, 20), roll(calm, 20), envs=slice(1, None))


def test_state_restores_exactly_into_another_env(make_env, roll):
    overrides = {
        "episode_s": 0.3,
        "randomisation.push.interval_s": (0.02, 0.1),
        "randomisation.mass.on": "reset",
    }
    env, other = make_env(overrides=overrides), make_env(seed=9, overrides=overrides)
    last = roll(env, 22)[-1]
    other.load_state_dict(env.state_dict())
    assert_array_equal(other.observations()["actor"], last.obs["actor"])
    assert_same(roll(env, 30, seed=1), roll(other, 30, seed=1))
    with pytest.raises(InputError, match="another task or env count"):
        make_env(num_envs=3).load_state_dict(env.state_dict())


def test_results_depend_on_the_seed_and_not_on_threads(make_env, roll):
    one, two, other = (
        roll(make_env(num_envs=160, seed=s, threads=t), 10) for s, t in [(1, 1), (1, 2), (2, 2)]
    )
    assert_same(one, two)
    assert not np.array_equal(one[-1].reward, other[-1].reward)


def flip_command(env):
    env.command[0], env.command[1], env.command[2] = (1.0 if env.step == 0 else -1.0), 0.0, 0.0


def test_a_step_is_scored_against_the_command_it_saw(make_env, quiet_task, column):
    quiet_task.events["flip"] = Event(flip_command, on="step")
    env = make_env(quiet_task)
    result = env.step(still(env))
    assert (column(env, result.obs, "command")[:, 0] == -1).all()
    expected = np.linalg.norm(env.records["lin_vel_b"][:, :2] - (1, 0), axis=1)
    assert_allclose(env.term_values()["metric/velocity_error"], expected, rtol=1e-5)


def test_logged_rewards_add_up_to_the_reward(make_env, roll):
    env = make_env(overrides={"reward_floor": None})
    result = roll(env, 5)[-1]
    terms = {name: value for name, value in result.log.items() if name.startswith("reward/")}
    assert list(terms) == [f"reward/{name}" for name in env.task.rewards]
    assert sum(terms.values()) == pytest.approx(result.reward.mean(), abs=1e-6)
    tilt = np.square(env.records["gravity_b"][:, :2]).sum(axis=1).mean()
    assert terms["reward/tilt"] == pytest.approx(-5 * 0.02 * tilt, rel=1e-4)


def test_randomisation_never_accumulates(make_env):
    overrides = {f"randomisation.{name}.on": "reset" for name in ("centre_of_mass", "friction")}
    env = make_env(num_envs=1, overrides=overrides)
    offsets = [(env.reset(), env.parameters().com_offset[0, 0])[1] for _ in range(1000)]
    assert 0.029 < np.abs(offsets).max() <= 0.03


def weaken(env):
    if env.step == 3:
        env.kp_scale[2] = 0.0


@pytest.mark.parametrize("name", ["friction", "mass", "centre_of_mass", "gains", "push", "weaken"])
def test_each_randomisation_reaches_the_physics(make_env, quiet_task, name):
    plain = make_env(quiet_task)
    quiet_task.randomisation["weaken"] = Event(weaken, on="step")
    quiet_task.randomisation["weaken"].enabled = False
    overrides = {f"randomisation.{name}.enabled": True, "randomisation.push.interval_s": (0.1, 0.1)}
    varied = make_env(quiet_task, overrides=overrides)
    varied.backend.load_state_dict(plain.backend.state_dict())
    for env in (plain, varied):
        for _ in range(20):
            env.step(still(env) + 0.5)
    assert np.abs(plain.records["qpos"] - varied.records["qpos"]).max() > 1e-3


@pytest.mark.parametrize("poison", ["force", "velocity"])
def test_a_nonfinite_env_is_reset_alone_and_counted(make_env, roll, poison, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    env, healthy = make_env(num_envs=64), make_env(num_envs=64)
    if poison == "velocity":
        env.backend.push(np.array([2]), np.full((1, 6), np.nan, np.float32))
    else:
        read = env.backend.read

        def read_once_with_nan(out):
            read(out)
            out.contact_force_w[2, 3, 0] = np.nan
            del env.backend.read

        env.backend.read = read_once_with_nan
    with pytest.warns(RuntimeWarning, match="the physics went non-finite"):
        results = roll(env, 100)
    assert np.flatnonzero(results[0].terminated).tolist() == [2]
    assert (results[0].reward[2], results[0].log["nonfinite_resets"], env.nonfinite_resets) == (
        0,
        1,
        1,
    )
    for result in results:
        arrays = (
            result.reward,
            *result.obs.values(),
            *result.final_obs.values(),
            list(result.log.values()),
        )
        assert all(np.isfinite(array).all() for array in arrays)
    assert_same(results, roll(healthy, 100), envs=np.arange(64) != 2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros((4, 11)), r"shape \(4, 12\), got float64 \(4, 11\)"),
        (np.zeros(12), r"shape \(4, 12\)"),
        (
            np.where(np.arange(48).reshape(4, 12) == 14, np.nan, 0),
            "nan for env 1, joint 'FL_calf_joint'",
        ),
    ],
)
def test_bad_actions_are_refused_and_change_nothing(make_env, roll, actions, message):
    env = make_env()
    with pytest.raises(InputError, match=message):
        env.step(actions)
    assert_same(roll(env, 3), roll(make_env(), 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"task": "go2-wlak"}, "Did you mean 'go2-walk'"),
        ({"backend": "mojoco"}, "Did you mean 'mujoco'"),
        ({"num_envs": 0}, "num_envs must be at least 1"),
        ({"overrides": {"physics.dt": -0.01}}, "physics.dt cannot be -0.01"),
        ({"overrides": {"physics.dt": 0.007}}, "must divide"),
        ({"overrides": {"rewards.gate.weight": 1}}, "Did you mean 'rewards.gait.weight'"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        make(**{"task": "go2-walk", "num_envs": 2} | arguments)


def test_a_mirrored_robot_gives_mirrored_observations(make_env, quiet_task):
    env = make_env(quiet_task, num_envs=2)
    records, mirrors = env.records, env.spec.mirrors

    def mirrored(values, name):
        return values[list(mirrors[name].source)] * mirrors[name].sign

    qpos, qvel = records["qpos"].copy(), records["qvel"].copy()
    qpos[1] = [*qpos[0, :7] * (1, -1, 1, 1, -1, 1, -1), *mirrored(qpos[0, 7:], "action")]
    qvel[1] = [*qvel[0, :6] * (1, -1, 1, -1, 1, -1), *mirrored(qvel[0, 6:], "action")]
    env.backend.reset(np.arange(2), qpos, qvel)
    records["command"][:] = [(0.5, 0.2, 0.3), (0.5, -0.2, -0.3)]
    records["gait_phase"][:] = (0.1, 0.6)
    action = np.random.default_rng(0).uniform(-0.5, 0.5, 12)
    for _ in range(6):
        result = env.step(np.stack([action, mirrored(action, "action")]))
    assert records["foot_force"].any()
    for group, obs in result.obs.items():
        assert_allclose(obs[1], mirrored(obs[0], group), atol=0.02)
    assert result.reward[0] == pytest.approx(result.reward[1], abs=1e-4)


def test_torch_env_shares_memory_and_scope_names(make_env, monkeypatch):
    arrays, plain = (make_env(overrides={"episode_s": 0.02}) for _ in range(2))
    produced, run_stages = [], arrays.run_stages
    monkeypatch.setattr(
        arrays, "run_stages", lambda a: produced.append(run_stages(a)) or produced[0]
    )
    env = TorchEnv(arrays)
    result, expected = env.step(torch.zeros(4, 12, requires_grad=True)), plain.step(still(plain))
    assert result.obs["actor"].data_ptr() == produced[0].obs["actor"].ctypes.data
    assert_array_equal(result.final_obs["critic"].numpy(), expected.final_obs["critic"])
    stages = ["apply_action", "physics", "physics.solve", "transition", "transition.read"]
    stages += ["transition.evaluate", "reset", "reset.backend_apply", "observe"]
    paths = ["env_step", *(f"env_step.{stage}" for stage in stages)]
    assert list(env.perf.means_ms()) == list(plain.perf.means_ms()) == paths


def test_staggered_episodes_time_out_apart_and_then_last_their_full_length(make_env):
    env, restored = (make_env(num_envs=64, overrides={"episode_s": 0.2}) for _ in range(2))
    env.stagger_episodes(seed=0)
    restored.load_state_dict(env.state_dict())
    ends = np.array([env.step(still(env)).truncated for _ in range(20)])
    assert_array_equal(ends[:10].sum(axis=0), 1)
    assert_array_equal(ends[10:], ends[:10])
    assert ends.sum(axis=1).max() < 16
    assert_array_equal([restored.step(still(env)).truncated for _ in range(20)], ends)
