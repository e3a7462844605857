"""Terms that would run without a message and be wrong."""

import random

import numpy as np
import pytest
from numpy.random import rand
from numpy.testing import assert_array_equal

from footfall_env_core import InputError
from footfall_env_core.errors import RunError
from footfall_env_core.term import Event, Metric, Observation, Reward


@pytest.fixture(params=["compiled", "plain"])
def refusal(request, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1" if request.param == "plain" else "0")
    if request.param == "plain":  # For debuggers, the term's own exception comes through.
        return lambda message: pytest.raises((TypeError, ValueError), match=message)
    return lambda message: pytest.raises((InputError, RunError), match=f"(?s)mine'.*{message}")


def returns_array(env, out):
    return env.lin_vel_b


def returns_tuple(env):
    return env.lin_vel_b[0], float(env.lin_vel_b[1]), env.lin_vel_b[2]


def fills_and_returns(env, out):
    for i in range(3):
        out.flat[i] = env.lin_vel_b.flat[i]
    return out


def test_what_an_observation_returns_is_used(make_env, quiet_task, column, refusal):
    functions = (returns_array, returns_tuple, fills_and_returns)
    quiet_task.observations |= {f.__name__: Observation(f, width=3) for f in functions}
    env = make_env(quiet_task)
    for function in functions:
        values = column(env, env.observations(), function.__name__)
        assert_array_equal(values, env.records["lin_vel_b"])


def rebinds(env, out):
    out = env.lin_vel_b  # noqa: F841


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (Observation(rebinds, width=3), "fill `out`"),
        (Observation(returns_array, width=4), "returned 3 values, and its width is 4"),
    ],
)
def test_an_observation_that_would_leave_zeros_is_refused(
    make_env, quiet_task, refusal, term, message
):
    quiet_task.observations["mine"] = term
    with refusal(message):
        make_env(quiet_task)


def subtracts_in_place(env, robot):
    error = robot.default_pose
    error -= env.joint_pos
    return np.sum(error**2)


def writes_constant(env, robot):
    robot.standing_height = 1.0


def writes_parameter(env, gains=(1.0, 2.0)):
    gains[0] += 1


def writes_ground(env, ground):
    ground.heights[0, 0] = 1.0


def writes_flat(env):
    env.joint_vel.flat[400] = 77.0
    return 0.0


def zero(values):
    values[0] = 0.0


def writes_through_helper(env):
    zero(env.qvel)
    return 0.0


def writes_number(env):
    env.base_height = 0.0
    return 0.0


@pytest.mark.parametrize(
    "term",
    [
        Reward(subtracts_in_place, 1.0),
        Reward(writes_flat, 1.0),
        Metric(writes_through_helper),
        Metric(writes_number),
        Event(writes_constant, on="step"),
        Event(writes_parameter, on="step"),
        Event(writes_ground, on="step"),
    ],
    ids=lambda term: term.function.__name__,
)
def test_what_is_shared_or_physical_is_read_only(make_env, quiet_task, roll, refusal, term):
    getattr(quiet_task, f"{type(term).__name__.lower()}s")["mine"] = term
    with refusal("read-only"):
        roll(make_env(quiet_task), 1)


def test_flat_indices_are_checked_where_writing_is_allowed(make_env, quiet_task):
    quiet_task.events["mine"] = Event(writes_flat, on="reset")
    with pytest.raises(RunError, match="IndexError"):
        make_env(quiet_task)


def shoves(env):
    env.qvel[:2] += 0.5


def lifts(env):
    env.push_w[0], env.qpos[2] = env.qvel[0], 1.0


def drags(env):
    env.push_w[:3] = -env.qvel[:3]


@pytest.mark.parametrize("moment", ["startup", "step", "action"])
@pytest.mark.parametrize(("function", "field"), [(shoves, "qvel"), (lifts, "qpos")])
def test_an_event_may_not_set_state_that_the_physics_would_ignore(function, field, moment):
    Event(function, on="reset")
    Event(drags, on=moment)
    with pytest.raises(InputError, match=rf"{function.__name__} .* sets env\.{field}, .*push_w"):
        Event(function, on=moment)


def noise():
    return np.random.normal()


@pytest.mark.parametrize(
    "function", [lambda env: noise(), lambda env: rand(), lambda env: random.random()]
)
def test_random_numbers_that_ignore_the_seed_are_refused(make_env, quiet_task, function):
    quiet_task.rewards["mine"] = Reward(function, 1.0)
    with pytest.raises(InputError, match=r"footfall_env_core\.draws"):
        make_env(quiet_task)


def weaken_by_index(env):
    if env.step == 3:
        env["kp_" + "scale"][:] = 0.0


def test_a_parameter_written_in_any_way_reaches_the_engine(make_env, quiet_task, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    quiet_task.events["weaken"] = Event(weaken_by_index, on="step")
    env, sent = make_env(quiet_task, num_envs=1), []
    monkeypatch.setattr(env.backend, "set_parameters", lambda _, new: sent.append(new.kp_scale))
    for _ in range(6):
        env.step(np.zeros((1, 12)))
    assert_array_equal(sent, np.zeros((1, 1, 12)))
