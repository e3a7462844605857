"""The rewards that lead a biped to its first steps."""

from types import SimpleNamespace

import numpy as np
import pytest

from footfall_env_core import load_task
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.terms import gait

OFFSETS = np.array([0.0, 0.5])  # At a phase of 0.25 the first foot is at the top of its swing.


def walker(speed=0.5, drift=0.0, **state):
    command, lin_vel_b = np.array([speed, 0.0, 0.0]), np.array([0.0, drift, 0.0])
    return SimpleNamespace(command=command, lin_vel_b=lin_vel_b, gait_phase=0.25, **state)


@pytest.mark.parametrize(
    ("speed", "forces", "reward"),
    [(0.5, (0, 380), 0.95), (0.5, (380, 0), -0.95), (0.5, (190, 190), 0), (0, (190, 190), 0.95)],
)
def test_the_load_belongs_on_the_stance_foot(speed, forces, reward):
    env = walker(speed, foot_force=forces)
    assert gait.shift_load_in_time(env, OFFSETS) == pytest.approx(reward)


@pytest.mark.parametrize(
    ("speed", "bends", "exponent"),
    [(0.5, (0.6, 0), 0), (0.5, (0, 0), 2.25), (0.5, (0, 0.6), 4.5), (0, (0, 0), 0)],
)
def test_the_swing_knee_should_bend(speed, bends, exponent):
    robot = SimpleNamespace(default_pose=np.array([0.7, 9.0, 0.7]))
    env = walker(speed, joint_pos=np.array([0.7 + bends[0], 0.0, 0.7 + bends[1]]))
    reward = gait.bend_knees_in_time(env, robot, OFFSETS, knees=np.array([0, 2]))
    assert reward == pytest.approx(np.exp(-exponent))


@pytest.mark.parametrize(
    ("stop_below", "drift", "reward"), [(0.25, 0.3, 0), (0.25, 0.2, 0.95), (0.0, 0.3, 0.95)]
)
def test_a_robot_that_is_told_to_stand_steps_on_until_it_is_slow(stop_below, drift, reward):
    env = walker(0, drift, foot_force=(190, 190))
    assert gait.shift_load_in_time(env, OFFSETS, stop_below) == pytest.approx(reward)


@pytest.mark.parametrize(("speed", "seen"), [(0.5, (1, 0, 0)), (0, (1, 0, 1))])
def test_the_running_clock_keeps_its_beat_and_says_when_to_stand(speed, seen):
    gait.running_clock(walker(speed), out := np.zeros(3))
    np.testing.assert_allclose(out, seen, atol=1e-12)


def test_g1_walk_pairs_each_knee_with_its_own_foot():
    scene = build_scene(load_robot("g1"), Physics())
    knees = load_task("g1-walk").rewards["knees"].parameters["knees"](scene)
    sides = [scene.joint_names[knee].partition("_")[0] for knee in knees]
    assert sides == [foot.partition("_")[0] for foot in scene.robot.feet]
