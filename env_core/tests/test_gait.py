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


def walker(speed=0.5, **state):
    return SimpleNamespace(command=np.array([speed, 0.0, 0.0]), gait_phase=0.25, **state)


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


@pytest.mark.parametrize(("braking_cycles", "more_steps"), [(0, 0), (1, 5), (2, 13)])
def test_the_gait_runs_on_for_its_braking_cycles_and_ends_as_one_does(braking_cycles, more_steps):
    env, clock, beats = walker(step=1), np.zeros(2), []
    for step in range(40):
        env.command[0] = 0.0 if 8 <= step < 36 else 0.5
        gait.advance_clock(env, 0.0625, frequency_hz=2.0, braking_cycles=braking_cycles)
        gait.clock(env, clock)
        beats.append(clock.copy())
    # The phase gains an eighth at each step from 0.25, also while the clock is hidden.
    phases = 2 * np.pi * (0.25 + np.arange(1, 41) / 8)
    expected = np.stack([np.sin(phases), np.cos(phases)], axis=1)
    expected[8 + more_steps : 36] = 0
    np.testing.assert_allclose(beats, expected, atol=1e-9)


def test_g1_walk_pairs_each_knee_with_its_own_foot():
    scene = build_scene(load_robot("g1"), Physics())
    knees = load_task("g1-walk").rewards["knees"].parameters["knees"](scene)
    sides = [scene.joint_names[knee].partition("_")[0] for knee in knees]
    assert sides == [foot.partition("_")[0] for foot in scene.robot.feet]


@pytest.mark.parametrize(("pitch", "cost"), [(0.0, 0.0), (np.arcsin(0.5), 0.25), (np.pi / 2, 2.25)])
def test_a_toe_that_hangs_in_the_swing_scuffs_though_the_foot_is_high(pitch, cost):
    quats = np.tile((np.cos(pitch / 2), 0, np.sin(pitch / 2), 0), (2, 1))
    env = walker(body_quat_w=quats, foot_height=(0.075, 0.0))
    robot = SimpleNamespace(foot_body=(0, 1))
    assert gait.scuffing(env, robot, OFFSETS, half_length=0.1) == pytest.approx(cost)
