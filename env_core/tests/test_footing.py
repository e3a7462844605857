"""The terms for steps, as plain functions of a robot that is placed by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from footfall_env_core.physics import Box, Physics, Terrain
from footfall_env_core.robots import load_robot
from footfall_env_core.scene import build_scene
from footfall_env_core.state import ground_of
from footfall_env_core.terms import footing, height_map

ROBOT = SimpleNamespace(
    foot_body=[1], foot_pos=np.zeros((1, 3)), foot_radius=[0.0], standing_height=0.5
)
OFFSETS = np.zeros(1)


def ground(**terrain):
    return ground_of(build_scene(load_robot("go2"), Physics(), Terrain(**terrain)))


@pytest.fixture(scope="module")
def step():
    """It is 0.15 m high, and begins at x = 1."""
    return ground(boxes=[Box(2.0, 0.0, 2.0, 4.0, 0.15)])


def at(x, z=0.0, phase=0.75, forward=1.0, **more):
    """One foot, under a base that faces along x. At a phase of 0.25 it is in mid-swing."""
    return SimpleNamespace(
        qpos=np.array([x, 0, z + 0.5]),
        body_pos_w=np.array([[x, 0, z + 0.5], [x, 0, z]]),
        body_quat_w=np.array([[1.0, 0, 0, 0]] * 2),
        command=np.array([forward, 0, 0]),
        gait_phase=phase,
        **more,
    )


def test_a_swing_must_clear_the_step_that_it_is_heading_for(step):
    def cost(env):
        return footing.step_over(env, ROBOT, step, OFFSETS)

    assert cost(at(0.5, 0.08, 0.25)) == pytest.approx(0)
    assert cost(at(0.9, 0.08, 0.25)) == pytest.approx(0.15)
    assert cost(at(0.9, 0.08, 0.25, forward=-1.0)) == pytest.approx(0)
    assert cost(at(0.9, 0.33, 0.25)) == pytest.approx(0.2 * 0.1)
    assert cost(at(0.9, 0.0)) == pytest.approx(0)
    assert cost(at(0.9, 0.1)) == pytest.approx(0.1)


def test_a_foot_keeps_further_from_a_riser_than_from_a_drop_and_is_shown_the_way(step):
    def cost(x, **more):
        return footing.near_edges(at(x, **more), ROBOT, step, OFFSETS)

    assert cost(0.8) == cost(1.12) == cost(0.95, phase=0.25) == 0
    assert cost(0.95) == pytest.approx(0.10, abs=0.016)
    assert cost(1.04) == pytest.approx(0.04, abs=0.016)
    assert cost(0.951) - cost(0.95) == pytest.approx(0.001)
    assert cost(1.041) - cost(1.04) == pytest.approx(-0.001)


def test_the_base_should_lean_with_a_slope_and_keep_its_height_over_it():
    slope = ground(heights=np.outer(0.05 * np.arange(-20, 21), np.ones(41)).astype("f4"))
    along, level = np.array([-0.5, 0, -1]) / np.hypot(0.5, 1), np.array([0, 0, -1.0])
    assert footing.lean(at(0, gravity_b=along), slope, share=1.0) == pytest.approx(0, abs=1e-9)
    assert footing.lean(at(0, gravity_b=level), slope, share=1.0) == pytest.approx(0.2)
    assert footing.ride_height(at(1.0, 0.4), ROBOT, slope) == pytest.approx(0.1**2, abs=1e-6)


def test_a_shifted_map_shows_a_step_in_the_wrong_place(step):
    points, out = np.array([[0.48, 0, 0], [0.52, 0, 0]]), np.zeros(2)
    height_map.read_map(at(0.5, map_offset=np.zeros(3)), ROBOT, step, points, out)
    assert out == pytest.approx([0, 0.15])
    height_map.read_map(at(0.5, map_offset=np.array([0.03, 0, 0.01])), ROBOT, step, points, out)
    assert out == pytest.approx([0.14, 0.14])
