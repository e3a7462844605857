"""Getting up after a fall."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core.draws import unit, within
from footfall_env_core.settings import NonNegative, Positive
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import role
from footfall_env_core.terms.costs import action_rate, sole_normal
from footfall_env_core.vectors import add, from_axis_angle, multiply, norm, put, rotate, row3, row4

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def fallen_poses(count: int, seed: int) -> Callable[["Scene"], Values]:
    """A parameter: rows of `qpos` in which the robot lay, a second after being dropped."""

    def poses(scene: "Scene") -> Values:
        from footfall_env_core.robot_checks.falls import drop

        return drop(scene, count, seed)

    return poses


def fallen_and_crouched_poses(fallen: int, crouched: int, seed: int) -> Callable[["Scene"], Values]:
    """A parameter: `fallen_poses`, then a biped's poses from standing down to a deep squat.

    From those it learns the end of getting up before it has found the start.
    """

    def poses(scene: "Scene") -> Values:
        from footfall_env_core.robot_checks.falls import crouch, drop

        return np.concatenate([drop(scene, fallen, seed), crouch(scene, crouched)])

    return poses


def start_fallen(env: Env, poses: Values) -> None:
    """On `reset`: lie at rest in one of `poses`, facing any way."""
    pose = poses[int(unit(env) * len(poses))]
    put(env.qpos, pose)
    heading = from_axis_angle((0.0, 0.0, 1.0), within(env, math.pi))
    put(env.qpos, multiply(heading, (pose[3], pose[4], pose[5], pose[6])), 3)


def upright(env: Env) -> float:
    """1 - tilt / π: 0 on its back, and 1 when level. Unlike a cosine, it has a slope everywhere."""
    return 1.0 - math.acos(min(max(-env.gravity_b[2], -1.0), 1.0)) / math.pi


def risen(env: Env, robot: RobotConstants) -> float:
    """(1 - |base height / standing height - 1|) * max(cos tilt, 0)²."""
    share = 1.0 - abs(env.base_height / robot.standing_height - 1.0)
    return float(share * _level(env))


def upright_posture(env: Env, robot: RobotConstants, width: Positive = 0.7) -> float:
    """exp(-mean |q - default pose| / width) * max(cos tilt, 0)², in rad.

    The legs are free until the robot has rolled over, and are then drawn in from any distance.
    """
    error = 0.0
    for joint in range(len(env.joint_pos)):
        error += abs(env.joint_pos[joint] - robot.default_pose[joint])
    return float(math.exp(-error / len(env.joint_pos) / width) * _level(env))


def stands(env: Env, robot: RobotConstants) -> bool:
    """Whether the robot is up and on all its feet.

    Its base is within 15° of level, within 20% of its standing height, and slower than one such
    height a second. No sole is more than 5% of that height off the ground.
    """
    height = robot.standing_height
    is_level = -env.gravity_b[2] > math.cos(math.radians(15))
    is_up = is_level and abs(env.base_height - height) < 0.2 * height
    return bool(is_up and norm(env.lin_vel_b) < height and env.foot_height.max() < 0.05 * height)


def stands_still(env: Env, robot: RobotConstants) -> float:
    """`stands` / (1 + mean |joint speed|), in rad/s."""
    total = 0.0
    for speed in env.joint_vel:
        total += abs(speed)
    return stands(env, robot) / (1.0 + total / len(env.joint_vel))


@role("deadline")
def is_down(env: Env, robot: RobotConstants, dt: float, after_s: NonNegative) -> bool:
    """Whether `after_s` has passed, and `stands` does not hold."""
    return env.step * dt > after_s and not stands(env, robot)


@role("deadline")
def trembles(
    env: Env, robot: RobotConstants, dt: float, after_s: NonNegative, limit: Positive = 1.0
) -> bool:
    """Whether `after_s` has passed, and it `stands` with a joint faster than `limit` rad/s."""
    is_fast = max(env.joint_vel.max(), -env.joint_vel.min()) > limit
    return env.step * dt > after_s and stands(env, robot) and bool(is_fast)


def joint_speed(env: Env, free: Positive) -> float:
    """Σ max(0, |joint speed| - free)², in (rad/s)². `dof_vel` in MuJoCo Playground's getup."""
    total = 0.0
    for speed in env.joint_vel:
        total += max(abs(speed) - free, 0.0) ** 2
    return total


def base_speed(env: Env, free: Positive, free_spin: Positive) -> float:
    """max(0, speed - `free`)² + 0.1 * max(0, spin - `free_spin`)² of the base, in m/s and rad/s."""
    return (
        max(norm(env.lin_vel_b) - free, 0.0) ** 2
        + 0.1 * max(norm(env.ang_vel_b) - free_spin, 0.0) ** 2
    )


def head_height(
    env: Env, body: Values, point: tuple[float, float, float], standing: Positive
) -> float:
    """The height of a `point` of one body, as a share of its `standing` height, and at most 1.

    Both heights are from the ground under the base, in m. `head_height` in HoST.
    """
    head = add(row3(env.body_pos_w, body[0]), rotate(row4(env.body_quat_w, body[0]), point))
    return float(min((head[2] - env.body_pos_w[0, 2] + env.base_height) / standing, 1.0))


def soles_off_ground(
    env: Env, robot: RobotConstants, height: Positive = 0.5, up: tuple[float, ...] = (0.0, 0.0, 1.0)
) -> float:
    """Σ (1 - cos tilt) / 2 + sole's height / `height` over feet. `up` is `costs.foot_tilt`'s."""
    total = 0.0
    for foot in range(len(robot.foot_body)):
        normal = sole_normal(env, robot, foot, up)
        total += (1 - normal[2]) / 2 + max(env.foot_height[foot], 0.0) / height
    return total


def pose_error_once_up(env: Env, robot: RobotConstants) -> float:
    """The mean |q - default pose|, in rad, which fades in from half the standing height."""
    total = 0.0
    for joint in range(len(env.joint_pos)):
        total += math.hypot(env.joint_pos[joint] - robot.default_pose[joint], 0.1)
    return total / len(env.joint_pos) * _risen_past(env, robot, 0.5, 0.83)


def joint_speed_once_up(env: Env, robot: RobotConstants) -> float:
    """The RMS joint speed, in rad/s, which fades in from three quarters of the standing height."""
    total = 0.0
    for speed in env.joint_vel:
        total += speed**2
    return math.sqrt(total / len(env.joint_vel) + 0.01) * _risen_past(env, robot, 0.75, 0.95)


def later_action_rate(env: Env) -> float:
    """`costs.action_rate`, but for the first step, whose action may hold the pose that it finds."""
    return action_rate(env) if env.step > 1 else 0.0


def _risen_past(env: Env, robot: RobotConstants, low: float, high: float) -> float:
    return float(min(max((env.base_height / robot.standing_height - low) / (high - low), 0.0), 1.0))


def _level(env: Env) -> float:
    return float(max(-env.gravity_b[2], 0.0) ** 2)
