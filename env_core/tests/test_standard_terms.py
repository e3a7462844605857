"""The costs that users of legged_gym and mjlab expect, on motions whose values are known."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from footfall_env_core.terms import costs, effort, feet

DT = 0.02


def scores(term, frames, command=0.5, size=2, **parameters):
    """The term's value at each step. It is called twice, as if it were a metric too."""
    declared = {name: np.zeros((2, size)) for name in getattr(term, "state", {})}
    env, values = SimpleNamespace(command=np.array([command, 0, 0]), **declared), []
    for step, frame in enumerate(frames, 1):
        vars(env).update({name: np.array(value, float) for name, value in frame.items()}, step=step)
        values.append(term(env, **parameters))
        assert term(env, **parameters) == values[-1]
    return values


def hop(heights):
    """The first foot follows these heights, and the second stays down."""
    return [{"foot_height": (h, 0), "foot_force": (50 * (h == 0), 50)} for h in heights]


def test_torque_and_power():
    frame = {"joint_torque": (3, -4), "joint_vel": (2, 0.5)}
    assert scores(effort.torque, [frame]) == [25]
    assert scores(effort.power, [frame]) == [8]


def test_joint_acceleration_does_not_count_the_speed_that_an_episode_starts_with():
    frames = [{"joint_vel": (speed, 1)} for speed in (5, 5.2, 5.2, 4.8)]
    assert scores(effort.joint_acceleration, frames, dt=DT) == pytest.approx([0, 100, 0, 400])


def test_smoothness_leaves_a_steady_sweep_free():
    actions = [0, 1, 2, 3, 1]
    frames = [
        {"action": (now, 0), "previous_action": (before, 0)} for before, now in pairwise(actions)
    ]
    assert scores(effort.smoothness, frames) == [1, 0, 0, 9]


def test_air_time_is_paid_once_on_landing():
    frames = hop([0, 0.1, 0.1, 0.1, 0, 0, 0.1, 0])
    paid = scores(feet.air_time, frames, dt=0.1, least_s=0.2)
    assert paid == pytest.approx([0, 0, 0, 0, 0.1, 0, 0, -0.1])
    assert not any(scores(feet.air_time, frames, command=0, dt=0.1, least_s=0.2))


def test_each_swing_is_judged_by_its_own_peak():
    frames = hop([0, 0.05, 0.2, 0.05, 0, 0.05, 0, 0.1, 0])
    assert scores(feet.swing_height, frames, height=0.1) == pytest.approx(
        [0, 0, 0, 0, 1, 0, 0.25, 0, 0]
    )
    assert not any(scores(feet.swing_height, frames, command=0, height=0.1))


def test_clearance_costs_only_feet_that_travel_at_another_height():
    frame = {"foot_height": (0.02, 0), "foot_vel_w": ((0.3, 0.4, 9), (0, 0, 0))}
    assert scores(feet.clearance, [frame], height=0.1) == pytest.approx([0.04])


@pytest.mark.parametrize(
    ("force", "spin", "cost"), [(50, (0, 0, 0), 0.25), (0, (0, 0, 0), 0), (50, (-20, 15, 7), 0)]
)
def test_a_foot_that_slides_slips_and_one_that_rolls_or_swings_does_not(force, spin, cost):
    robot = SimpleNamespace(foot_body=[0], foot_radius=[0.02])
    frame = {"foot_force": [force], "foot_vel_w": [(0.3, 0.4, 0)], "body_ang_vel_w": [spin]}
    assert scores(feet.slip, [frame], robot=robot) == pytest.approx([cost])


@pytest.mark.parametrize(("command", "cost"), [(0, 0.5), (0.2, 0)])
def test_stand_still_counts_only_without_a_command(command, cost):
    robot = SimpleNamespace(default_pose=[1, 1, 1], motor_joints=[0, 1])
    frames = [{"joint_pos": (1.2, 0.7, 5.0)}]  # The last is passive.
    assert scores(costs.stand_still, frames, command, robot=robot) == pytest.approx([cost])
