"""A task from nothing, with terms and hooks of one's own."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import InputError, Task, draws, mirror, vectors
from footfall_env_core.physics import Terrain
from footfall_env_core.task import Gains, ObservationGroup
from footfall_env_core.term import (
    Event,
    Hook,
    Metric,
    Observation,
    Reward,
    Termination,
    bodies,
    hook_state,
    joints,
    observation,
    per_joint,
    root_body,
    state,
)
from footfall_env_core.terms import curricula
from footfall_env_core.terms.terrain import height_at

STILL = np.zeros((2, 12))
DT = 0.02


@state("count", reset=10.0)
@state("kept", "feet", reset=None)
def count(env, by=1.0):
    env.count += by
    env.kept[3] += by


@observation(2, mirror.signs(1, -1))
def counts(env, out):
    out[0], out[1] = env.count, env.kept[3]


def counted(env, times=1.0):
    return env.count * times


def past(env, limit):
    return env.count > limit


def counting():
    """Every test starts from this task, so that its terms are compiled once."""
    return Task(
        robot="go2",
        events={"count": Event(count, on="action", by=2.0)},
        observations={"counts": Observation(counts)},
        rewards={"count": Reward(counted, 5.0, times=2.0)},
    )


def test_every_kind_of_term(make_env):
    task = counting()
    task.events["off"] = Event(count, on="step")
    task.events["off"].enabled = False
    task.terminations["past"] = Termination(past, limit=13.0)
    task.metrics["count"] = Metric(counted)
    task.rewards["count"].parameters["times"] = 3.0
    env = make_env(task, overrides={"rewards.count.weight": 4.0})
    assert env.reset()["actor"].tolist() == [[10, 0]] * 2
    first, second = env.step(STILL), env.step(STILL)
    assert_allclose(first.reward, 12 * 3.0 * 4.0 * DT, rtol=1e-6)
    assert first.log["metric/count"] == 12
    assert (first.terminated.any(), second.terminated.all()) == (False, True)
    assert second.final_obs["actor"][0].tolist() == [14, 4]
    assert second.obs["actor"][0].tolist() == [10, 4]
    assert env.spec.mirrors["actor"].sign == (1, -1)


def test_step_events_run_after_the_rewards_and_as_an_episode_starts(make_env):
    env = make_env(counting(), overrides={"events.count.on": "step"})
    assert env.reset()["actor"][0, 0] == 12
    result = env.step(STILL)
    assert (result.reward[0], result.obs["actor"][0, 0]) == pytest.approx((12 * 10 * DT, 14))


def test_history_delay_noise_and_groups(make_env, by_term):
    task = counting()
    task.observations = {
        "noisy": Observation(counts, noise=0.5),
        "frames": Observation(counts, history=3),
        "late": Observation(counts, delay=1, privileged=True),
    }
    task.groups["mine"] = ObservationGroup(("late", "noisy"))
    env = make_env(task)
    assert by_term(env, env.reset())["frames"][0].tolist() == [10, 0] * 3
    env.step(STILL)
    obs = env.step(STILL).obs
    actor = by_term(env, obs, "actor")
    assert list(actor) == ["noisy", "frames"]
    assert 0 < abs(actor["noisy"] - (14, 4)).max() <= 0.5
    assert actor["frames"][0].tolist() == [10, 0, 12, 2, 14, 4]
    assert obs["mine"][0].tolist() == [12, 2, 14, 4]


@hook_state(calls=0.0)
def louder(batch, robot, dt, factor=2.0):
    batch.state.calls += 1
    batch.set("rewards.count.weight", factor * batch.get("rewards.count.weight"))
    batch.envs["kept"][:, 3] = -batch.state.calls
    return {"earned": batch.values["reward/count"].mean(), "steps": batch.steps}


def test_a_hook_changes_weights_and_state_and_is_saved(make_env):
    task = counting()
    task.hooks["louder"] = Hook(louder, factor=3.0)
    env, resumed = make_env(task), make_env(task)
    env.reset()
    first = env.step(STILL)
    logged = {name.rpartition("/")[2]: value for name, value in first.log.items()}
    assert (logged["earned"], logged["steps"]) == pytest.approx((first.reward[0], 1))
    resumed.load_state_dict(env.state_dict())
    second = resumed.step(STILL)
    assert second.reward[0] == pytest.approx(14 * 2.0 * 15.0 * DT)
    assert second.obs["actor"][0, 1] == -2


def test_a_ramp_ends_at_the_task_s_own_weight(make_env):
    task = counting()
    task.hooks["ramp"] = Hook(curricula.ramp, settings=("rewards.count.weight",), over_steps=4)
    env = make_env(task, overrides={"events.count.by": 0.0})
    env.reset()
    shares = [env.step(STILL).reward[0] / (10 * 2.0 * 5.0 * DT) for _ in range(6)]
    assert_allclose(shares[1:], [0.25, 0.5, 0.75, 1, 1], rtol=1e-6)


def lift(env):
    env.qpos[2], env.qvel[0], env.push_w[1] = 2.0, 1.0, 3.0
    env.joint_bias[0] = 0.125


@pytest.mark.filterwarnings("ignore:gains.limp")
def test_events_actions_and_gains_reach_the_physics(make_env):
    task = counting()
    task.events["lift"] = Event(lift, on="reset")
    task.gains["limp"] = Gains(".*_calf_joint", kp=1e-3, kd=0.0)
    env = make_env(task)
    env.reset()
    default_pose = env.records["joint_pos"].copy()
    env.step(STILL + 0.2)
    assert_allclose(env.records["target"][:, 1:], default_pose[:, 1:] + 0.25 * 0.2, atol=1e-6)
    assert_allclose(env.records["target"][:, 0], default_pose[:, 0] + 0.05 + 0.125, atol=1e-6)
    assert_allclose(env.records["qvel"][0, :3], (1, 3, -9.81 * DT), atol=0.1)
    torque = abs(env.records["joint_torque"][0]).reshape(4, 3)
    assert torque[:, 2].max() < 1e-3 < torque[:, :2].min()


def test_env_has_the_fields_and_shapes_of_the_reference(make_env):
    page = (Path(__file__).parents[2] / "docs/reference/helpers.md").read_text()
    rows = re.findall(r"^- `(\w+)`: (?:\((.*?)\))?(.*)", page.split("\n## ")[1], re.M)
    sizes = {"joints": 12, "7 + joints": 19, "6 + joints": 18, "bodies": 13, "feet": 4}
    sizes["motors"] = 12
    expected = {
        name: tuple(int(sizes.get(size, size)) for size in re.split(", ?", shape) if size)
        for name, shape, meaning in rows
        if name != "rng" and "Needs" not in meaning
    }
    records = make_env(counting()).records
    assert expected["foot_vel_w"] == (4, 3)
    assert {name: records[name].shape[1:] for name in expected} == expected


def surroundings(robot, ground, dt, out, root, calves, knees, weights):
    out[0], out[1], out[2] = dt, robot.body_mass.sum(), robot.body_parent[root[0]]
    out[3], out[4], out[5] = robot.foot_body[3] - calves[3], knees[1], weights[0] + weights[1]
    out[6], out[7] = height_at(ground, 1.0, 0.0), height_at(ground, -1.0, 1.0)


@pytest.mark.slow
def test_constants_the_ground_and_parameters_from_the_scene(make_env):
    task = counting()
    task.terrain = Terrain(heights=np.float32([[0, 0], [0.4, 0.4]]), cell_size=4.0)
    task.observations = {
        "surroundings": Observation(
            surroundings,
            width=8,
            root=root_body,
            calves=bodies(".*_calf"),
            knees=joints(".*_calf_joint"),
            weights=per_joint({".*_hip_joint": 2.0}, default=0.5),
        )
    }
    dt, mass, *rest = make_env(task).reset()["actor"][0]
    assert (dt, mass) == (pytest.approx(DT), pytest.approx(15, abs=1.5))
    assert_allclose(rest, [-1, 0, 5, 2.5, 0.3, 0.1], atol=1e-6)


def geometry(env, out):
    x, y = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
    left = vectors.from_axis_angle(vectors.cross(x, y), math.pi / 2)
    rolled = vectors.from_euler((math.pi / 2, 0.0, math.pi / 2))
    vectors.put(out, vectors.rotate(left, x))
    vectors.put(out, vectors.rotate_back(left, x), 3)
    vectors.put(out, vectors.multiply(vectors.inverse(left), rolled), 6)
    out[10] = vectors.angle_between(vectors.yaw_part(rolled), vectors.row4(env.body_quat_w, 0))
    out[11] = vectors.norm(
        vectors.subtract(vectors.scale(x, 3.0), vectors.add(y, vectors.scale(y, 3.0)))
    )
    out[12] = vectors.row3(env.body_pos_w, 0)[2] - env.base_height


def dice(env):
    return (
        draws.unit(env),
        draws.between(env, (2.0, 3.0)),
        draws.within(env, 0.5),
        draws.normal(env),
    )


def test_vectors_and_draws(make_env, by_term):
    task = counting()
    task.observations = {
        "geometry": Observation(geometry, width=13),
        "dice": Observation(dice, width=4),
    }
    env = make_env(task, num_envs=256)
    found, half = by_term(env, env.reset()), math.sqrt(0.5)
    expected = [0, 1, 0, 0, -1, 0, half, half, 0, 0, math.pi / 2, 5, 0]
    assert_allclose(found["geometry"][0], expected, atol=1e-5)
    uniform, normal = found["dice"][:, :3], found["dice"][:, 3]
    assert_allclose([uniform.min(0), uniform.max(0)], [[0, 2, -0.5], [1, 3, 0.5]], atol=0.05)
    assert (normal.mean(), normal.std()) == pytest.approx((0, 1), abs=0.2)


def blank(out):
    for column in range(len(out)):
        out[column] = 0.0


@pytest.mark.parametrize(
    ("rule", "width", "source", "sign"),
    [
        (mirror.VECTOR, 3, (0, 1, 2), (1, -1, 1)),
        (mirror.ROTATION, 3, (0, 1, 2), (-1, 1, -1)),
        (mirror.permutation(1, 0), 2, (1, 0), (1, 1)),
        (mirror.feet, "feet", (1, 0, 3, 2), (1,) * 4),
        (mirror.joints, "joints", (3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8), (-1, 1, 1) * 4),
        (mirror.bodies(["FL_calf", "FR_calf"], mirror.signs(-1)), 2, (1, 0), (-1, -1)),
    ],
)
def test_mirror_rules(make_env, rule, width, source, sign):
    task = counting()
    task.observations = {"blank": Observation(blank, width=width, mirror=rule)}
    found = make_env(task).spec.mirrors["actor"]
    assert (found.source, found.sign) == (source, sign)


def unseeded(env):
    return np.random.rand()


def meddling(env):
    env.friction = 0.5
    return 0.0


@pytest.mark.parametrize("function", [unseeded, meddling])
def test_a_term_that_breaks_the_rules_is_refused_by_name(make_env, function):
    task = counting()
    task.rewards["culprit"] = Reward(function, weight=1.0)
    with pytest.raises(InputError, match=f"culprit|{function.__name__}"):
        make_env(task)
