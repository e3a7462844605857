"""The tasks that are meant for a real robot, and the terms that are theirs alone."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from footfall_env_core import load_task, make
from footfall_env_core.draws import seed_streams
from footfall_env_core.task.commands import command_ranges
from footfall_env_core.tasks.fitting import anatomy_of
from footfall_env_core.terms import balance, feet, gait, randomisation, velocity

OFFSETS = np.array([0.5, 0.0])  # left, right
BIPED = SimpleNamespace(foot_body=[1, 2])


@pytest.fixture(scope="module")
def g1():
    return anatomy_of("g1")


def walking(phase=0.25, command=(0.8, 0, 0), **fields):
    return SimpleNamespace(gait_phase=phase - 2, command=np.array(command, float), **fields)


def standing_on(left, right, speed, **fields):
    """A biped that faces along y, so that the terms must turn all into its heading."""

    def to_world(x, y):
        return (-y, x, 0)

    return walking(
        body_pos_w=np.array([(0, 0, 0.7), to_world(*left), to_world(*right)]),
        body_quat_w=np.array([(np.sqrt(0.5), 0, 0, np.sqrt(0.5))]),
        body_lin_vel_w=np.array([to_world(*speed)]),
        **fields,
    )


@pytest.mark.parametrize("name", ["go2-walk-robust", "g1-walk-robust"])
def test_the_draws_reach_from_the_model_to_what_real_robots_showed(name, monkeypatch):
    monkeypatch.setenv("FOOTFALL_DEBUG_TERMS", "1")
    with make(name, num_envs=64, threads=1) as env:
        env.reset()
        columns = {joint: i for i, joint in enumerate(env.scene.joint_names)}
        friction, damping = env.records["joint_friction"], env.records["joint_damping"]
        if name.startswith("go2"):
            assert friction[:, columns["FL_calf_joint"]].max() > 1.1
            assert damping[:, columns["FL_hip_joint"]].max() > 0.5
        else:
            assert friction[:, columns["left_knee_joint"]].max() > 2.4
            assert friction[:, columns["left_hip_pitch_joint"]].max() > 1.6
            assert friction[:, columns["left_wrist_yaw_joint"]].max() < 0.2
        assert friction.mean(axis=1).min() < 0.2 * friction.mean(axis=1).max()
        assert env.records["kp_scale"].mean(axis=1).min() < 0.8
        assert env.records["friction"].min() < 0.4
        assert (env.task.physics.torque_speed_limit, env.task.physics.collisions) == (True, "all")


@pytest.mark.parametrize("name", ["go2-getup", "g1-getup", "go2-run", "g1-run"])
def test_fast_motions_are_scored_within_the_torque_speed_limit(name):
    assert load_task(name).for_evaluation().physics.torque_speed_limit


def test_commands_go_less_far_backwards(g1):
    env = SimpleNamespace(rng=seed_streams(0, 1)[0], command=np.zeros(3), command_time_left=0.0)
    drawn = []
    for _ in range(500):
        velocity.draw_command(env, 1.0, (3.0, 0.4, 0.8), (0.5, 0.5), backward_share=0.25)
        drawn.append(env.command.copy())
    ends = np.c_[np.min(drawn, axis=0), np.max(drawn, axis=0)]
    assert_allclose(ends, [(-0.75, 3), (-0.4, 0.4), (-0.8, 0.8)], atol=0.04)
    scored = command_ranges(load_task("g1-run").for_evaluation(), g1.scene)
    assert_allclose(scored[0], (-1, 3), atol=0.01)


@pytest.mark.parametrize(("speed", "stance"), [(0.1, 0.6), (3.0, 0.31), (-3.0, 0.31)])
def test_the_stance_shortens_with_speed(speed, stance):
    lifts = np.array(
        [gait.clock_lift(walking(p / 400, (speed, 0, 0)), 0.0, 0.61, 0.1) for p in range(400)]
    )
    assert np.mean(lifts < 0) == pytest.approx(stance, abs=0.005)
    assert (lifts[100], lifts[300]) == pytest.approx((1, -1))


@pytest.mark.parametrize(
    ("speed", "target"),
    [
        (0.8, 0.1 + 0.3 * np.sin(0.2 * np.pi) + 0.2 * np.cos(0.4 * np.pi)),
        (0.4, 0.05 + 0.15 * np.sin(0.2 * np.pi) + 0.1 * np.cos(0.4 * np.pi)),
        (9.0, 0.1 + 0.36 * np.sin(0.2 * np.pi) + 0.24 * np.cos(0.4 * np.pi)),
        (-0.8, 0.1 + 0.3 * np.sin(0.8 * np.pi) + 0.2 * np.cos(1.6 * np.pi)),
    ],
)
def test_a_cycle_grows_with_the_command(speed, target):
    def cost(angle):
        env = walking(0.1, (speed, 0, 0), joint_pos=np.array([9.0, 1.0 + angle]))
        cycle, robot = np.array([(0.1, 0.3, 0, 0, 0.2)]), SimpleNamespace(default_pose=[0, 1.0])
        return gait.cycle_error(env, robot, cycle, [1], [2.0], speed=0.8)

    assert cost(target) == pytest.approx(0, abs=1e-9)
    assert cost(target + 0.2) == pytest.approx(min(abs(speed) / 0.8, 1) * 2 * np.log(2))


def test_a_persons_knees_straighten_and_the_arms_swing_against_the_legs(g1):
    parameters = load_task("g1-walk-robust").rewards["cycle"].parameters
    angle = 2 * np.pi * np.arange(100) / 100
    waves = [f(k * angle) for k in range(1, 5) for f in (np.sin, np.cos)]
    curves = parameters["cycle"] @ [np.ones(100), *waves]
    curves += g1.scene.default_pose[parameters["joints"], None]
    names = [g1.scene.joint_names[joint] for joint in parameters["joints"]]
    degrees = dict(zip(names, np.degrees(curves), strict=True))
    knee, shoulder = degrees["right_knee_joint"], degrees["right_shoulder_pitch_joint"]
    assert (knee[75], knee.max(), knee.argmax()) == pytest.approx((13, 60, 20), abs=1)
    # The right foot lands in front at half the cycle, and a greater pitch is further back.
    assert shoulder[50] - shoulder[0] == pytest.approx(25, abs=1)
    assert_allclose(degrees["left_shoulder_pitch_joint"], np.roll(shoulder, 50), atol=0.1)


def test_a_swinging_foot_belongs_where_the_body_is_going():
    def cost(right, speed, height=0.1):
        env = standing_on((9, 9), right, speed, foot_height=(0.0, height))
        return balance.foothold_error(env, BIPED, OFFSETS)

    assert cost((0, -0.1), (0.8, 0)) == pytest.approx(0)
    assert cost((0.33, -0.43), (1.8, -1)) == pytest.approx(0)
    assert cost((0, -0.1), (0.8, -1)) == pytest.approx(np.hypot(0.33, 0.08) - 0.08)
    # Only a foot that has far to go pays for being low.
    assert cost((0, -0.1), (0.8, 0), 0.0) == pytest.approx(0)
    assert cost((0, -0.1), (0.8, -1), 0.04) - cost((0, -0.1), (0.8, -1)) == pytest.approx(0.12)


@pytest.mark.parametrize(("speed", "cost"), [(0.8, 0), (1.1, 0), (1.8, 0.18), (-0.2, 0.08)])
def test_the_capture_point_belongs_between_the_front_foot_and_the_back(speed, cost):
    env = standing_on((0.1, 0.1), (-0.2, -0.1), (speed, 0))
    assert balance.toppling_lengthways(env, BIPED) == pytest.approx(cost)


def test_a_foot_that_the_body_topples_over_pays_until_it_steps_out():
    def cost(sideways, force=200.0, height=0.0, left=0.1):
        sensed = {"foot_force": (force, 0.0), "foot_height": (height, 0.0)}
        env = standing_on((0, left), (0, -0.1), (0.8, sideways), **sensed)
        return balance.toppling_sideways(env, BIPED, OFFSETS)

    assert cost(0.3) == 0
    assert cost(1.0) == pytest.approx(0.13 + 0.2 * 1.5)
    assert cost(1.0, force=0.0, height=0.05) == pytest.approx(0.13)
    assert cost(1.0, left=0.3) == 0


def test_only_a_hard_or_fast_landing_costs():
    speeds = np.array([(5, 0, -0.5), (0, 0, 2.0)])
    env = SimpleNamespace(foot_force=(600.0, 300.0), foot_height=(0.02, 0.0), foot_vel_w=speeds)
    assert feet.impact(env, free=400.0) == pytest.approx(0.25)
    assert feet.landing_speed(env) == pytest.approx(0.25 / np.e)


@pytest.mark.parametrize(
    ("forces", "load"), [((0.0, 0.0), 0), ((30.0, 45.0), 0.5), ((900.0, 0.0), 2)]
)
def test_loaded_feet_brake_the_base_and_keep_a_push(forces, load):
    env = SimpleNamespace(step=1, drag_share=0.5, foot_force=forces, push_w=np.ones(6))
    env.qvel = np.array([3.0, -4.0, 1.0, 1.0, 1.0, -9.0])
    randomisation.foot_drag(env, 0.02, weight_n=150.0, slowing=1.0, twisting=5.0)
    braking = 0.01 * load * np.array([-0.6, 0.8, 0, 0, 0, 5.0])
    assert env.push_w - 1 == pytest.approx(braking, rel=1e-3)
