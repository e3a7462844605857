"""Describing motors. Tests that step them are with the backends."""

import msgspec
import pytest

from footfall_env_core import load_task, make
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robot_checks import check_robot
from footfall_env_core.robots import Motor, load_robot, robot_names
from footfall_env_core.scene import build_scene
from footfall_env_core.term import Event, motor_state
from footfall_env_core.terms import motors

LIMITED = Physics(torque_speed_limit=True)


def go2_with(*entries):
    return msgspec.structs.replace(load_robot("go2"), motors=list(entries))


@pytest.mark.parametrize("name", robot_names())
def test_a_built_in_robot_has_a_speed_for_every_joint(name):
    assert load_robot(name).has_speeds
    assert build_scene(load_robot(name), LIMITED).no_load_speed.min() > 15


def test_a_later_entry_adds_or_changes_a_speed():
    robot = go2_with(Motor(".*", 20, 0.01), Motor(".*", speed=30), Motor(".*calf.*", speed=15))
    assert build_scene(robot, LIMITED).no_load_speed.tolist() == [30, 30, 15] * 4


def test_a_robot_without_speeds_is_refused_only_with_the_limit():
    robot = go2_with(Motor(".*", 20, 0.01))
    assert not robot.has_speeds
    assert build_scene(robot, Physics()).no_load_speed is None
    with pytest.raises(InputError, match=r"torque_speed_limit needs .* `speed`.*FL_hip_joint"):
        build_scene(robot, LIMITED)


def test_the_joints_that_lack_a_speed_are_named():
    robot = go2_with(Motor(".*", 20, 0.01, speed=30), Motor("RR_calf_joint", 20, 0.01))
    with pytest.raises(InputError, match=r"none for '?RR_calf_joint'?\.$"):
        build_scene(robot, LIMITED)


def test_sides_that_differ_in_speed_are_named():
    robot = go2_with(*load_robot("go2").motors, Motor("FL_calf_joint", speed=30))
    with pytest.warns(UserWarning, match="differ in the motors of .*FL_calf_joint"):
        check_robot(build_scene(robot, LIMITED))


@pytest.mark.parametrize("is_limited", [False, True])
def test_evaluation_keeps_the_torque_speed_limit(is_limited):
    task = load_task("go2-walk")
    task.physics.torque_speed_limit = is_limited
    assert task.for_evaluation().physics.torque_speed_limit is is_limited


@pytest.mark.parametrize(
    ("function", "parameters", "message"),
    [
        (motors.latency, {"bounds_s": (0.0, 0.061)}, r"mine\.bounds_s reaches 0\.061 s.* 0\.06 s"),
        (motors.latency, {"bounds_s": (0.02, 0.01)}, "lower end first"),
        (motors.joint_friction, {"bounds": (-0.1, 0.1)}, r"mine\.bounds cannot be"),
        (motors.torque_limit, {"bounds": (0.0, 1.0)}, r"mine\.bounds cannot be"),
    ],
)
def test_impossible_bounds_are_refused(function, parameters, message):
    task = load_task("go2-walk")
    task.randomisation["mine"] = Event(function, on="reset", **parameters)
    with pytest.raises(InputError, match=message):
        make(task, num_envs=1)


def test_a_mistyped_motor_field_is_named():
    with pytest.raises(InputError, match="Did you mean 'torque_scale'"):
        motor_state("torque_scales")
