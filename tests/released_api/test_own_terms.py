"""What a user writes terms with."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import Task, draws, mirror, vectors
from footfall_env_core.physics import Terrain
from footfall_env_core.term import (
    Event,
    Metric,
    Observation,
    Reward,
    Termination,
    bodies,
    joints,
    observation,
    per_joint,
    root_body,
    state,
)
from footfall_env_core.terms import observations
from footfall_env_core.terms.terrain import height_at

# By shape, on Go2: 12 joints, 13 bodies and 4 feet.
ENV_FIELDS = {
    (): "step base_height friction teleport",
    (3,): "lin_vel_b ang_vel_b gravity_b",
    (4,): "rng foot_height foot_force",
    (6,): "push_w",
    (12,): "action previous_action target joint_torque joint_pos joint_vel kp_scale kd_scale "
    "joint_bias",
    (13,): "mass_scale",
    (18,): "qvel",
    (19,): "qpos",
    (4, 3): "foot_vel_w",
    (13, 3): "contact_force_w body_pos_w body_lin_vel_w body_ang_vel_w com_offset",
    (13, 4): "body_quat_w",
}
ROBOT_FIELDS = {
    (): "standing_height",
    (4,): "foot_body foot_radius",
    (12,): "default_pose joint_zero",
    (13,): "body_mass body_parent",
    (4, 3): "foot_pos",
    (12, 2): "joint_limits",
    (12, 3): "joint_axis joint_anchor",
    (13, 2): "body_joints",
    (13, 3): "body_pos",
    (13, 4): "body_quat",
}
HALF = math.sqrt(0.5)
LEFT, NO_TURN = (HALF, 0.0, 0.0, HALF), (1.0, 0.0, 0.0, 0.0)


def go2_task(**fields):
    least = {"observations": {"gravity": Observation(observations.gravity)}, "rewards": {}}
    return Task(robot="go2", **least | fields)


@pytest.fixture
def arguments(make_env):
    """What a term is handed at the first step, on a ramp that rises along x."""
    seen = []

    def spy(env, robot, ground, dt):
        seen.append((env, robot, ground, dt))
        return 0.0

    ramp = Terrain(heights=np.float32([[0, 0], [0.4, 0.4]]), cell_size=4.0)
    env = make_env(go2_task(metrics={"spy": Metric(spy)}, terrain=ramp), num_envs=1)
    env.reset()
    env.step(np.full((1, 12), 0.2))
    return seen[0]


def test_the_fields_of_env_and_robot(arguments):
    env, robot, _, dt = arguments
    for record, fields in ((env, ENV_FIELDS), (robot, ROBOT_FIELDS)):
        shapes = {name: shape for shape, names in fields.items() for name in names.split()}
        assert {name: np.shape(getattr(record, name)) for name in shapes} == shapes
    assert (env.step, dt) == (1, pytest.approx(0.02))
    assert_allclose([env.action, env.previous_action], [[0.2] * 12, [0] * 12])
    assert_allclose(env.target, robot.default_pose + 0.25 * 0.2, atol=1e-6)
    assert_allclose([env.joint_pos, env.joint_vel], [env.qpos[7:], env.qvel[6:]])
    assert_allclose([*env.body_pos_w[0], *env.body_quat_w[0]], env.qpos[:7], atol=1e-6)
    assert_allclose(env.gravity_b, (0, 0, -1), atol=0.02)
    assert env.base_height == pytest.approx(robot.standing_height, abs=0.06)
    assert robot.foot_body.tolist() == [3, 6, 9, 12]
    assert robot.body_parent[:5].tolist() == [-1, 0, 1, 2, 0]
    assert robot.body_mass.sum() == pytest.approx(15, abs=1.5)


def test_height_at(arguments):
    ground = arguments[2]
    assert height_at(ground, 1.0, 0.0) == pytest.approx(0.3)
    assert height_at(ground=ground, x=-1.0, y=1.0) == pytest.approx(0.1)


def test_draws(arguments):
    env = arguments[0]
    env.rng[:] = (1, 2, 3, 4)
    assert draws.unit(env=env) == 7 * 2.0**-32
    assert 2 <= draws.between(env, (2, 3)) <= 3 <= draws.between(env=env, bounds=(3, 4)) <= 4
    assert abs(draws.within(env, 0.1)) + abs(draws.within(env=env, limit=0.1)) <= 0.2
    assert np.std([draws.normal(env=env) for _ in range(200)]) == pytest.approx(1, abs=0.2)


@state("count", reset=10.0, dtype=np.float64)
@state("kept", 2, "feet", reset=None)
def count(env, by=1.0):
    env.count += by
    env.kept[1, 3] += by


@observation(2, mirror.signs(1, -1))
def counts(env, out):
    out[0], out[1] = env.count, env.kept[1, 3]


def counted(env, times=1.0):
    return env.count * times


def past(env, limit):
    return env.count > limit


def test_every_kind_of_term_runs(make_env):
    task = go2_task(
        events={
            "count": Event(count, "action", by=2.0),
            "off": Event(count, on="step", enabled=False),
        },
        observations={"counts": Observation(counts)},
        rewards={"count": Reward(counted, 5.0, times=2.0)},
        terminations={"past": Termination(past, limit=13.0)},
        metrics={"count": Metric(counted, enabled=True)},
    )
    env = make_env(task, num_envs=1)
    assert env.reset()["actor"].tolist() == [[10, 0]]
    first, second = (env.step(np.zeros((1, 12))) for _ in range(2))
    assert first.reward[0] == pytest.approx(12 * 2.0 * 5.0 * 0.02)
    assert (first.log["metric/count"], first.terminated[0], second.terminated[0]) == (
        12,
        False,
        True,
    )
    assert second.obs["actor"].tolist() == [[10, 4]]
    assert env.spec.mirrors["actor"].sign == (1, -1)


def test_events_write_to_the_physics(make_env):
    def change(env):
        env.friction, env.mass_scale[0], env.com_offset[0, 0] = 0.5, 2.0, 0.03125
        env.kp_scale[0], env.kd_scale[0], env.joint_bias[0] = 0.75, 1.25, 0.125
        env.qpos[2], env.qvel[0], env.push_w[1] = 2.0, 1.0, 3.0

    def move(env):
        env.teleport = env.step == 2

    events = {"change": Event(change, "reset"), "move": Event(move, "step")}
    env = make_env(go2_task(events=events), num_envs=1)
    env.reset()
    env.step(np.zeros((1, 12)))
    assert [values.flat[0] for values in env.parameters()] == [0.5, 2.0, 0.03125, 0.75, 1.25]
    assert env.records["target"][0, 0] == pytest.approx(env.scene.default_pose[0] + 0.125)
    assert_allclose(env.records["qvel"][0, :2], (1, 3), atol=0.1)
    env.step(np.zeros((1, 12)))
    assert (env.records["qpos"][0, 2], env.records["step"][0]) == (2.0, 2)


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        (Reward, {"weight": 2.0}),
        (Termination, {}),
        (Metric, {}),
        (Event, {"on": "reset"}),
        (Observation, {"noise": 0.1, "privileged": True, "width": 3, "mirror": mirror.VECTOR}),
    ],
)
def test_the_members_of_a_term(kind, fields):
    for term in (kind(count, *fields.values(), by=3.0), kind(count, **fields, by=3.0)):
        assert {name: getattr(term, name) for name in fields} == fields
        assert (term.function, term.parameters, term.enabled) == (count, {"by": 3.0}, True)
        assert term.location.startswith("count (")
        assert set(term.state) == {"count", "kept"}
        assert [setting.name for setting in term.extra_settings()] == ["by"]
    assert not kind(count, **fields, enabled=False).enabled


def test_declarations_by_keyword():
    @state(name="memory")
    @observation(width="feet", mirror=mirror.feet)
    def remember(env, out):
        out[:] = env.memory

    term = Observation(remember)
    assert (term.width, term.mirror, list(term.state)) == ("feet", mirror.feet, ["memory"])
    assert (term.noise, term.privileged) == (0, False)


def test_parameters_from_the_scene(scene):
    assert bodies(pattern=".*_calf")(scene).tolist() == [3, 6, 9, 12]
    assert joints(pattern=".*_calf_joint")(scene).tolist() == [2, 5, 8, 11]
    assert root_body(scene=scene).tolist() == [0]
    assert per_joint({".*hip.*": 2.0}, 0.5)(scene).tolist() == [2, 0.5, 0.5] * 4
    assert per_joint(values={}, default=3.0)(scene).tolist() == [3] * 12
    assert per_joint({})(scene).tolist() == [1] * 12


def test_mirrors(scene):
    assert mirror.signs(1, -1)(scene) == ((0, 1), (1, -1))
    assert mirror.VECTOR(scene) == ((0, 1, 2), (1, -1, 1))
    assert mirror.ROTATION(scene) == ((0, 1, 2), (-1, 1, -1))
    assert mirror.feet(scene=scene) == ((1, 0, 3, 2), (1,) * 4)
    assert mirror.joints(scene=scene) == ((3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8), (-1, 1, 1) * 4)
    rule = mirror.bodies(["FL_calf", "FR_calf"], mirror.signs(1), mirror.signs(-1))
    assert rule(scene) == ((1, 0, 3, 2), (1, 1, -1, -1))


@pytest.mark.parametrize(
    ("function", "given", "expected"),
    [
        (vectors.row3, {"rows": np.eye(4), "index": 1}, (0, 1, 0)),
        (vectors.row4, {"rows": np.eye(4), "index": 3}, (0, 0, 0, 1)),
        (vectors.add, {"a": (1, 2, 3), "b": (1, 1, 1)}, (2, 3, 4)),
        (vectors.subtract, {"a": (1, 2, 3), "b": (1, 1, 1)}, (0, 1, 2)),
        (vectors.scale, {"a": (1, 2, 3), "factor": 2.0}, (2, 4, 6)),
        (vectors.cross, {"a": (1, 0, 0), "b": (0, 1, 0)}, (0, 0, 1)),
        (vectors.norm, {"a": (2, 3, 6)}, 7),
        (vectors.rotate, {"q": LEFT, "v": (1, 0, 0)}, (0, 1, 0)),
        (vectors.rotate_back, {"q": LEFT, "v": (1, 0, 0)}, (0, -1, 0)),
        (vectors.multiply, {"a": (0, 1, 0, 0), "b": (0, 0, 1, 0)}, (0, 0, 0, 1)),
        (vectors.inverse, {"q": LEFT}, (HALF, 0, 0, -HALF)),
        (vectors.from_axis_angle, {"axis": (0, 0, 1), "angle": math.pi / 2}, LEFT),
        (vectors.from_euler, {"angles": (math.pi / 2, 0.0, math.pi / 2)}, (0.5,) * 4),
        (vectors.yaw_part, {"q": (0.5,) * 4}, LEFT),
        (vectors.angle_between, {"a": LEFT, "b": NO_TURN}, math.pi / 2),
    ],
)
def test_vectors(function, given, expected):
    assert function(*given.values()) == function(**given) == pytest.approx(expected, abs=1e-6)


def test_put():
    out = np.zeros(4)
    vectors.put(out, (1, 2))
    vectors.put(out, (3,), 2)
    vectors.put(out=out, values=(4,), start=3)
    assert out.tolist() == [1, 2, 3, 4]
