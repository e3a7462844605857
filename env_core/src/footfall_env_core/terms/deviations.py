"""How a robot deviates from its reference. A policy that sees this can follow unseen clips.

Each observation is the reference's value less the robot's. All but `root_errors` follow from the
encoders and the IMU, so an export works them out.
"""

from footfall_env_core import mirror
from footfall_env_core.motion.alignment import alignment
from footfall_env_core.motion.reference import Reference
from footfall_env_core.settings import NonNegative
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import observation, role
from footfall_env_core.vectors import (
    Quaternion,
    Vector,
    add,
    put,
    rotate_back,
    row3,
    row4,
    scale,
    subtract,
    yaw_part,
)


@role("joint_pos_errors")
@observation("motors", mirror.motors)
def joint_pos_errors(env: Env, robot: RobotConstants, motion: Reference, out: Values) -> None:
    """The errors in the joints' angles, as the encoders read them, in rad."""
    for motor, joint in enumerate(robot.motor_joints):
        measured = env.joint_pos[joint] - env.joint_bias[joint]
        out[motor] = motion.qpos[env.frame, 7 + joint] - measured


@role("joint_vel_errors")
@observation("motors", mirror.motors)
def joint_vel_errors(env: Env, robot: RobotConstants, motion: Reference, out: Values) -> None:
    """The errors in the joints' velocities, in rad/s."""
    for motor, joint in enumerate(robot.motor_joints):
        out[motor] = motion.qvel[env.frame, 6 + joint] - env.joint_vel[joint]


@role("servo_errors")
@observation("motors", mirror.motors)
def servo_errors(env: Env, robot: RobotConstants, out: Values) -> None:
    """The latest joint target less the angle, in rad, and zeros before the first. It tells load."""
    for motor, joint in enumerate(robot.motor_joints):
        out[motor] = env.target[joint] - env.joint_pos[joint] if env.step > 0 else 0.0


@role("position_errors")
def position_errors(env: Env, motion: Reference, out: Values, bodies: Values) -> None:
    """The errors in these tracked bodies' positions from the anchor: 3 columns each, in m.

    The robot is first turned to the reference anchor's heading, and the errors are then given in
    that of the reference's root.
    """
    _put_gaps(env, motion, motion.pos_w[env.frame], env.body_pos_w, bodies, out)


@role("velocity_errors")
def velocity_errors(env: Env, motion: Reference, out: Values, bodies: Values) -> None:
    """As `position_errors`, for their velocities less the anchor's, in m/s."""
    _put_gaps(env, motion, motion.lin_vel_w[env.frame], env.body_lin_vel_w, bodies, out)


@role("tilt_errors")
def tilt_errors(env: Env, motion: Reference, out: Values, bodies: Values) -> None:
    """The errors in gravity's direction, as each of these tracked bodies has it: 3 columns each."""
    down = (0.0, 0.0, -1.0)
    for i in range(len(bodies)):
        for k in range(len(motion.bodies)):
            if motion.bodies[k] == bodies[i]:
                wanted = rotate_back(row4(motion.quat_w[env.frame], k), down)
                actual = rotate_back(row4(env.body_quat_w, bodies[i]), down)
                put(out, subtract(wanted, actual), 3 * i)


@observation(4, mirror.signs(1, -1, 1, 1))
def root_errors(env: Env, motion: Reference, out: Values) -> None:
    """The errors in the root's velocity, in m/s, and in its height, in m.

    The velocities are compared in the world, and the error is given in the root's own frame.
    """
    quat = (env.qpos[3], env.qpos[4], env.qpos[5], env.qpos[6])
    put(out, rotate_back(quat, subtract(motion.qvel[env.frame], env.qvel)))
    out[3] = motion.qpos[env.frame, 2] - env.qpos[2]


def capture_point_error(
    env: Env, robot: RobotConstants, motion: Reference, lead_s: NonNegative
) -> float:
    """Σ d² over tracked feet, for the horizontal error d from a foot to the capture point, in m.

    That point is where the anchor would be after `lead_s`, which is about sqrt(height / g). The
    error tells of a fall while there is still time to shift the weight, or to place a foot.
    """
    turn, anchor, total = alignment(env, motion), motion.bodies[motion.anchor], 0.0
    places, velocities = motion.pos_w[env.frame], motion.lin_vel_w[env.frame]
    there = add(row3(places, motion.anchor), scale(row3(velocities, motion.anchor), lead_s))
    here = add(row3(env.body_pos_w, anchor), scale(row3(env.body_lin_vel_w, anchor), lead_s))
    for foot in robot.foot_body:
        for k in range(len(motion.bodies)):
            if motion.bodies[k] == foot:
                actual = subtract(here, row3(env.body_pos_w, foot))
                gap = _gap(subtract(there, row3(places, k)), actual, turn)
                total += gap[0] ** 2 + gap[1] ** 2
    return total


def _put_gaps(
    env: Env, motion: Reference, reference: Values, rows: Values, bodies: Values, out: Values
) -> None:
    turn, root = alignment(env, motion), motion.qpos[env.frame]
    heading = yaw_part((root[3], root[4], root[5], root[6]))
    there, here = row3(reference, motion.anchor), row3(rows, motion.bodies[motion.anchor])
    for i in range(len(bodies)):
        for k in range(len(motion.bodies)):
            if motion.bodies[k] == bodies[i]:
                actual = subtract(row3(rows, bodies[i]), here)
                gap = _gap(subtract(row3(reference, k), there), actual, turn)
                put(out, rotate_back(heading, gap), 3 * i)


def _gap(wanted: Vector, actual: Vector, turn: Quaternion) -> Vector:
    return subtract(wanted, rotate_back(turn, actual))
