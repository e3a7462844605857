"""Terms that shape how a robot moves, whatever its task. Most take a negative weight."""

import math
import re
from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core.settings import Fraction, Positive
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import role
from footfall_env_core.terms.velocity import should_stand
from footfall_env_core.vectors import (
    Vector,
    norm,
    rotate,
    rotate_back,
    row3,
    row4,
    subtract,
    yaw_part,
)

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def alive(env: Env) -> float:
    """1 at every step, so that falling has a price. `is_alive` in Isaac Lab and mjlab."""
    return 1.0


def tilt(env: Env) -> float:
    """gx² + gy², of the unit gravity vector in the base's frame: sin² of the tilt, no unit.

    `orientation` in legged_gym, `flat_orientation_l2` in Isaac Lab.
    """
    return float(env.gravity_b[0] ** 2 + env.gravity_b[1] ** 2)


def bounce(env: Env) -> float:
    """vz², of the base's linear velocity in its own frame, in (m/s)².

    `lin_vel_z` in legged_gym, `lin_vel_z_l2` in Isaac Lab.
    """
    return float(env.lin_vel_b[2] ** 2)


def wobble(env: Env) -> float:
    """ωx² + ωy², of the base's angular velocity in its own frame, in (rad/s)².

    `ang_vel_xy` in legged_gym, `ang_vel_xy_l2` in Isaac Lab.
    """
    return float(env.ang_vel_b[0] ** 2 + env.ang_vel_b[1] ** 2)


def sag(env: Env, robot: RobotConstants, height_share: Fraction = 0.9) -> float:
    """max(0, `height_share` - base height / standing height)², with no unit.

    It rises towards `terminations.fell`, which has no gradient of its own.
    """
    return max(height_share - env.base_height / robot.standing_height, 0.0) ** 2


def action_rate(env: Env) -> float:
    """Σ (action - previous action)² over joints, before the action scale, so with no unit.

    `action_rate` in legged_gym, `action_rate_l2` in Isaac Lab.
    """
    total = 0.0
    for joint in range(len(env.action)):
        total += (env.action[joint] - env.previous_action[joint]) ** 2
    return total


def joint_limits(env: Env, robot: RobotConstants, free_share: Fraction = 0.95) -> float:
    """How far motors reach beyond the central `free_share` of their ranges, in rad.

    Σ max(0, |q - middle| - free_share * range / 2). `joint_pos_limits` in Isaac Lab.
    """
    total = 0.0
    for joint in robot.motor_joints:
        low, high = robot.joint_limits[joint, 0], robot.joint_limits[joint, 1]
        off_centre = abs(env.joint_pos[joint] - (low + high) / 2)
        total += max(0.0, off_centre - free_share * (high - low) / 2)
    return total


def lenient_knees(scene: "Scene") -> Values:
    """An `importance` for `posture`: 0.1 for knees, found by name, and 1 for other joints."""
    knees = [re.search("calf|knee|shank|kfe", name.lower()) for name in scene.joint_names]
    return np.array([0.1 if is_knee else 1.0 for is_knee in knees])


def free_knees(scene: "Scene") -> Values:
    """Like `lenient_knees`, but it finds them from the geometry."""
    from footfall_env_core.scene.anatomy import Anatomy

    knees = [knee.name for knee in Anatomy(scene).knees]
    return np.where(np.isin(scene.joint_names, knees), 0.1, 1.0)


def posture(env: Env, robot: RobotConstants, importance: Values) -> float:
    """exp(-Σ importance * (q - default pose)²), over motors, in rad: 1 in the default pose.

    `pose` in MuJoCo Playground's Go1 task.
    """
    error = 0.0
    for joint in robot.motor_joints:
        error += importance[joint] * (env.joint_pos[joint] - robot.default_pose[joint]) ** 2
    return math.exp(-error)


def joint_deviation(env: Env, robot: RobotConstants, joints: Values) -> float:
    """Σ |q - default pose| over these joints, in rad. `joint_deviation_l1` in Isaac Lab."""
    total = 0.0
    for joint in joints:
        total += abs(env.joint_pos[joint] - robot.default_pose[joint])
    return total


def stand_still(env: Env, robot: RobotConstants) -> float:
    """Σ |q - default pose| while the command is to stand, in rad. `stand_still` in legged_gym."""
    total = 0.0
    for joint in robot.motor_joints:
        total += abs(env.joint_pos[joint] - robot.default_pose[joint])
    return total if should_stand(env) else 0.0


def contacts(env: Env, bodies: Values, threshold: Positive = 1.0) -> float:
    """How many of these bodies have a net contact force above `threshold`, in N.

    The robot's contacts with itself count too. `collision` in legged_gym, `undesired_contacts` in
    Isaac Lab.
    """
    count = 0.0
    for body in bodies:
        count += norm(row3(env.contact_force_w, body)) > threshold
    return count


def contact_forces(env: Env, bodies: Values, scale: Positive = 20.0) -> float:
    """Σ log(1 + force / scale) over these bodies' net contact forces, in N.

    It is `contacts` with a slope, for learning from gradients.
    """
    total = 0.0
    for body in bodies:
        total += math.log(1.0 + norm(row3(env.contact_force_w, body)) / scale)
    return total


def foot_tilt(env: Env, robot: RobotConstants, up: tuple[float, ...] = (0.0, 0.0, 1.0)) -> float:
    """Σ sin(angle of each foot's body from level), with no unit. For flat feet.

    `up` is the unit vector out of the sole in its body's frame: one for all feet, or each in turn.
    `penalty_feet_ori` in holosoma.
    """
    total = 0.0
    for foot in range(len(robot.foot_body)):
        normal = sole_normal(env, robot, foot, up)
        total += math.hypot(normal[0], normal[1])
    return total


def sole_normal(env: Env, robot: RobotConstants, foot: int, up: tuple[float, ...]) -> Vector:
    """A foot's `up`, as `foot_tilt` takes it, in the world's frame."""
    at, quat = 3 * foot % len(up), row4(env.body_quat_w, robot.foot_body[foot])
    return rotate(quat, (up[at], up[at + 1], up[at + 2]))


def feet_too_close(env: Env, robot: RobotConstants, gap: Positive = 0.15) -> float:
    """1 when the first two feet's bodies are under `gap` m apart across the heading, else 0.

    `penalty_close_feet_xy` in holosoma.
    """
    left, right = row3(env.body_pos_w, robot.foot_body[0]), row3(env.body_pos_w, robot.foot_body[1])
    heading = yaw_part(row4(env.body_quat_w, 0))
    return 1.0 if abs(rotate_back(heading, subtract(left, right))[1]) < gap else 0.0


@role("foot_lift")
def foot_lift(env: Env) -> float:
    """The height of the highest sole above the ground, in m, and at least 0."""
    highest = 0.0
    for height in env.foot_height:
        highest = max(highest, height)
    return highest
