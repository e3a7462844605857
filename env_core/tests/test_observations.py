import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from footfall_env_core import InputError, mirror
from footfall_env_core.task import ObservationGroup
from footfall_env_core.term import Event, Observation


def count(env, out):
    out[0], out[1] = env.step + 1, -env.step - 1


def counter(**options):
    return Observation(count, width=2, mirror=mirror.signs(1, -1), **options)


@pytest.fixture
def seen(column):
    """The steps that each frame of the counter shows, counted from 1."""
    return lambda env, obs, group="actor": column(env, obs, "count", group)[:, ::2].tolist()


def test_history_is_oldest_first_and_never_reaches_into_another_episode(
    make_env, quiet_task, roll, seen
):
    quiet_task.observations["count"], quiet_task.episode_s = counter(history=3), 0.08
    env = make_env(quiet_task, num_envs=1)
    assert env.spec.observations["actor"]["count"] == 6
    assert seen(env, env.observations()) == [[1, 1, 1]]
    results = roll(env, 5)
    expected = [[1, 1, 2], [1, 2, 3], [2, 3, 4], [1, 1, 1], [1, 1, 2]]
    for group in ("actor", "critic"):
        assert [seen(env, result.obs, group)[0] for result in results] == expected
        assert seen(env, results[3].final_obs, group) == [[3, 4, 5]]


def test_a_delay_shifts_the_whole_history(make_env, quiet_task, roll, seen):
    quiet_task.observations["count"] = counter(history=2, delay=2)
    env = make_env(quiet_task, num_envs=1)
    assert [seen(env, r.obs)[0] for r in roll(env, 5)] == [[1, 1], [1, 1], [1, 2], [2, 3], [3, 4]]


def test_each_episode_draws_its_delay_and_evaluation_takes_the_shortest(
    make_env, quiet_task, roll, seen
):
    quiet_task.observations["count"], quiet_task.episode_s = counter(), 0.12
    env = make_env(quiet_task, num_envs=32, overrides={"observations.count.delay": "1,3"})
    late = [np.ravel(seen(env, result.obs)) for result in roll(env, 11)]
    assert set(5 - late[3]) == {1, 2, 3}
    assert_array_equal(late[4], late[3] + 1)
    assert (late[10] != late[4]).any()
    assert env.task.for_evaluation().observations["count"].delay == 1


def test_a_frame_keeps_its_noise_and_the_critic_has_none(make_env, roll, column):
    plain = make_env()
    env = make_env(overrides={"observations.gravity.history": 2})
    first, second = (column(env, r.obs, "gravity", "actor") for r in roll(env, 2))
    assert_array_equal(second[:, :3], first[:, 3:])
    results = roll(plain, 2)
    for group in ("actor", "critic"):
        frames = np.hstack([column(plain, result.obs, "gravity", group) for result in results])
        assert_array_equal(column(env, env.observations(), "gravity", group), frames)
    assert (second != frames).all()


def test_each_frame_is_mirrored_in_its_place(make_env, column):
    env = make_env(overrides={"observations.joint_vel.history": 3})
    rule, joints = env.spec.mirrors["actor"], env.spec.mirrors["action"]
    obs = np.random.default_rng(0).normal(size=(1, env.spec.width("actor")))
    before, after = (
        column(env, {"actor": values}, "joint_vel", "actor").reshape(3, 12)
        for values in (obs, obs[:, rule.source] * rule.sign)
    )
    assert_array_equal(after, before[:, joints.source] * joints.sign)


def jump(env):
    env.teleport = env.step == 3


def test_a_robot_placed_afresh_forgets_where_it_was(make_env, quiet_task, roll, seen):
    quiet_task.observations["count"] = counter(history=2)
    quiet_task.events["jump"] = Event(jump, on="step")
    env = make_env(quiet_task, num_envs=1)
    assert [seen(env, r.obs)[0] for r in roll(env, 4)] == [[1, 2], [2, 3], [4, 4], [4, 5]]


def test_history_and_delays_are_saved(make_env, roll):
    overrides = {"observations.ang_vel.history": 3, "observations.ang_vel.delay": (0, 3)}
    env, other = (make_env(seed=seed, overrides=overrides) for seed in (0, 1))
    roll(env, 6)
    other.load_state_dict(env.state_dict())
    for ours, theirs in zip(roll(env, 4), roll(other, 4), strict=True):
        assert_array_equal(ours.obs["actor"], theirs.obs["actor"])


def test_named_groups_have_their_own_order_noise_mirror_and_final_values(make_env, roll, column):
    task = make_env().task
    task.groups["teacher"] = ObservationGroup(("lin_vel", "gravity"))
    task.groups["student"] = ObservationGroup(("joint_vel", "ang_vel"), noisy=True)
    env = make_env(task, overrides={"episode_s": 0.04})
    assert env.spec.observations["teacher"] == {"lin_vel": 3, "gravity": 3}
    assert env.spec.mirrors["teacher"].sign == (1, -1, 1, 1, -1, 1)
    result = roll(env, 2)[-1]
    for obs in (result.obs, result.final_obs):
        for group, like in (("teacher", "critic"), ("student", "actor")):
            parts = [column(env, obs, name, like) for name in task.groups[group].terms]
            assert_array_equal(obs[group], np.hstack(parts))
    assert (result.obs["teacher"] != result.final_obs["teacher"]).all()


def test_the_usual_groups_can_be_replaced(make_env, quiet_task):
    quiet_task.groups["actor"] = ObservationGroup(("command", "gravity"))
    env = make_env(quiet_task)
    assert_allclose(env.observations()["actor"][:, :3], env.records["command"])
    assert env.spec.width("actor") == 6


@pytest.mark.parametrize(
    ("name", "terms", "message"),
    [
        ("teacher", ("gravty",), "Did you mean 'gravity'"),
        ("teacher", (), "no enabled term"),
        ("teacher", ("gravity", "gravity"), "twice"),
        ("action", ("gravity",), "rename"),
        ("actor", ("lin_vel",), "'lin_vel' is privileged"),
        ("critic", ("gravity",), "'lin_vel' is in no group"),
    ],
)
def test_bad_groups(make_env, quiet_task, name, terms, message):
    quiet_task.groups[name] = ObservationGroup(terms)
    with pytest.raises(InputError, match=message):
        make_env(quiet_task)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("history", 0, ">= 1"), ("delay", -1, ">= 0"), ("delay", "3,1", "lower end first")],
)
def test_bad_history_and_delays(make_env, name, value, message):
    with pytest.raises(InputError, match=message):
        make_env(overrides={f"observations.gravity.{name}": value})


def has_own_delay(env, out, delay=0.5):
    out[0] = delay


def test_a_parameter_may_not_take_the_name_of_an_observations_field():
    with pytest.raises(InputError, match="rename the parameter 'delay' of has_own_delay"):
        Observation(has_own_delay, width=1, delay=1)
