"""Tasks with the motor features. The conformance suite checks each feature's physics."""

from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import load_task, make
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError, UnsupportedError
from footfall_env_core.term import Event, Observation, Reward, motor_state
from footfall_env_core.terms import motors

ENVS = 6
BOUNDS = {
    "joint_friction": (0.0, 0.5),
    "joint_damping": (0.0, 0.2),
    "armature": (0.5, 2.0),
    "torque_limit": (0.2, 1.1),
}
EVERYTHING = (*BOUNDS, "latency", "speed")
ENGINES = ["lockstep", "mujoco"] + [
    pytest.param(name, marks=pytest.mark.engines) for name in ("mjwarp", "newton", "genesis")
]
INEXACT = [pytest.param(name, marks=pytest.mark.engines) for name in ("motrix", "physx")]


def sink(env):
    """With the feet exactly on the ground, rounding would decide whether they touch it."""
    env.qpos[2] -= 0.002


def task_with(*features):
    """A bare Go2, with few terms to compile. Its other motor events are there, and disabled."""
    task = load_task("go2-walk")
    task.physics.dt, task.physics.torque_speed_limit = 0.005, "speed" in features
    task.actions.max_delay_steps, task.events = 0, {"sink": Event(sink, on="reset")}
    task.rewards, task.terminations, task.metrics = {}, {}, {}
    task.observations = {"motors": Observation(motors.motor_dynamics)}
    task.randomisation = {
        **{name: Event(getattr(motors, name), on="reset", bounds=b) for name, b in BOUNDS.items()},
        "latency": Event(motors.latency, on="reset", bounds_s=(0.0, 0.06)),
    }
    for name, event in task.randomisation.items():
        event.enabled = name in features
    return task


@pytest.fixture
def start():
    with ExitStack() as stack:

        def build(task, backend="lockstep", seed=0, **options):
            env = stack.enter_context(make(task, backend, ENVS, seed, threads=1, **options))
            env.reset()
            return env

        yield build


def flail(env, steps, seed=0):
    """The `qpos` after each step of actions that are wild enough to reach every limit."""
    poses = []
    for action in np.random.default_rng(seed).normal(0, 3, (steps, ENVS, env.num_actions)):
        env.step(action)
        poses.append(env.records["qpos"].copy())
    return np.array(poses)


@pytest.mark.parametrize("features", [*zip(EVERYTHING), EVERYTHING], ids="+".join)
def test_lockstep_and_mujoco_agree_far_closer_than_the_features_matter(start, features):
    ours, theirs = (flail(start(task_with(*features), name), 10) for name in ("lockstep", "mujoco"))
    assert_allclose(ours, theirs, atol=1e-4)
    effect = np.abs(theirs - flail(start(task_with()), 10)).max(axis=(0, 2))
    assert effect.min() > 0.01


@pytest.mark.parametrize("backend", ENGINES)
def test_a_resumed_env_goes_on_bit_for_bit_through_staggered_resets(start, backend):
    task = task_with(*EVERYTHING)
    task.episode_s = 0.24
    env, resumed = start(task, backend), start(task, backend, seed=1)
    if env.backend.execution().device != "cpu":
        pytest.skip("a GPU sums in no fixed order")
    env.stagger_episodes(0)
    flail(env, 7)
    resumed.load_state_dict(env.state_dict())
    assert_array_equal(flail(resumed, 15), flail(env, 15))


@pytest.mark.parametrize("backend", [*ENGINES, *INEXACT])
def test_an_env_that_diverges_in_a_late_step_is_reset_alone(start, backend):
    task = task_with(*(["latency"] if backend == "motrix" else EVERYTHING))
    sound, spoilt = start(task, backend), start(task, backend)
    spoilt.records["sent_targets"][2] = np.nan
    with pytest.warns(RuntimeWarning, match="went non-finite"):
        expected, poses = flail(sound, 5), flail(spoilt, 5)
    assert spoilt.nonfinite_resets == 1
    assert_allclose(np.delete(poses, 2, axis=1), np.delete(expected, 2, axis=1), atol=1e-3)


def test_a_reset_redraws_only_its_own_envs_motors_and_the_engine_gets_them(start):
    task = task_with(*EVERYTHING)
    task.episode_s = 0.24
    envs = [start(task), start(task, "mujoco", engine=EngineOptions(worker=True))]
    for env in envs:
        env.stagger_episodes(0)
    before = envs[0].records["torque_scale"].copy()
    assert_allclose(*(flail(env, 5) for env in envs), atol=1e-4)
    restarted = envs[0].records["step"] < 5
    assert 0 < restarted.sum() < ENVS
    assert_array_equal((envs[0].records["torque_scale"] != before).all(axis=1), restarted)
    assert_array_equal((envs[0].records["torque_scale"] == before).all(axis=1), ~restarted)
    limit = envs[0].records["torque_scale"] * envs[0].scene.model.actuator_forcerange[:, 1]
    share = np.abs(envs[0].records["joint_torque"]) / limit
    assert_allclose(share[envs[0].records["step"] > 0].max(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("steps", [0, 1, 2, 3])
def test_a_latency_of_whole_control_steps_is_the_same_actions_sent_later(start, steps):
    late = start(
        task_with("latency"), overrides={"randomisation.latency.bounds_s": (0.02 * steps,) * 2}
    )
    on_time = start(task_with())
    actions = np.random.default_rng(0).normal(size=(8, ENVS, 12))
    for now, delayed in zip(actions, [*np.zeros_like(actions[:steps]), *actions], strict=False):
        late.step(now)
        on_time.step(delayed)
    assert_allclose(late.records["qpos"], on_time.records["qpos"], atol=1e-5)


def test_draws_stay_in_bounds_and_are_observed(start):
    env = start(task_with(*EVERYTHING))
    fields = ("joint_friction", "joint_damping", "armature_scale", "torque_scale", "latency_s")
    for field, (low, high) in zip(fields, [*BOUNDS.values(), (0, 0.06)], strict=True):
        values = env.records[field]
        assert low <= values.min() < values.max() <= high
        assert len(np.unique(values)) == values.size
    means = [env.records[field].mean(axis=1) for field in ("torque_scale", "joint_friction")]
    expected = np.c_[env.records["latency_s"] / 0.02, *means]
    assert_allclose(env.observations()["critic"], expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("armature_scale", -1, r"env\.armature_scale must be finite and not negative, got -1"),
        ("joint_friction", np.nan, r"env\.joint_friction must be finite"),
        ("latency_s", np.nan, r"env\.latency_s must be finite"),
        ("latency_s", 0.07, r"env\.latency_s reaches 0\.07 s.* 0\.06 s"),
    ],
)
def test_an_impossible_value_from_a_users_code_is_named(start, field, value, message):
    env = start(task_with())
    env.records[field][2] = value
    with pytest.raises(InputError, match=message):
        flail(env, 1)


@pytest.mark.parametrize("worker", [False, True])
def test_an_adapter_without_motors_refuses_only_what_is_used(plugin, start, worker):
    engine = EngineOptions(worker=worker)
    env = start(task_with(), "motorless", engine=engine)
    assert_array_equal(flail(env, 3), flail(start(task_with(), "mujoco"), 3))
    env.records["torque_scale"][0] = 0.5
    with pytest.raises(UnsupportedError, match=r"per-env torque limits, which env\.torque_scale"):
        flail(env, 1)


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        ("joint_friction", "per-env joint friction, which joint_friction"),
        ("joint_damping", "per-env joint damping"),
        ("armature", "per-env armature"),
        ("torque_limit", "per-env torque limits"),
        ("latency", "action latency"),
        ("speed", r"torque-speed limits, which physics\.torque_speed_limit"),
    ],
)
def test_each_feature_is_refused_by_name(plugin, start, feature, message):
    with pytest.raises(UnsupportedError, match=f"Motorless does not support {message}"):
        start(task_with(feature), "motorless")


def test_only_an_event_may_write_the_motors(start):
    @motor_state()
    def meddle(env):
        env.torque_scale[0] = 0.0
        return 0.0

    task = task_with()
    task.rewards["meddle"] = Reward(meddle, 1.0)
    with pytest.raises(InputError, match="only an event may change the physics state"):
        start(task)
