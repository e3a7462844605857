"""Following a reference motion. `env.frame` is the frame to reach by the end of this step.

The formulation is BeyondMimic's, which builds on DeepMimic's.
"""

import math

from footfall_env_core import mirror
from footfall_env_core.draws import scatter, unit, within
from footfall_env_core.motion.alignment import alignment
from footfall_env_core.motion.reference import Reference
from footfall_env_core.settings import Fraction, NonNegative, Positive, Spread
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import observation, role, state
from footfall_env_core.vectors import (
    Quaternion,
    Vector,
    add,
    angle_between,
    from_euler,
    inverse,
    multiply,
    norm,
    put,
    rotate,
    rotate_back,
    row3,
    row4,
    subtract,
)


@state("frame", dtype=int, reset=None)
def start_on_clip(
    env: Env,
    robot: RobotConstants,
    motion: Reference,
    position: Spread,
    rotation: Spread,
    joint_pos: NonNegative,
    velocity: Spread = (0.0, 0.0, 0.0),
    spin: Spread = (0.0, 0.0, 0.0),
    free_share: Fraction = 0.9,
    from_beginning: bool = False,
    beginning_chance: Fraction = 0.0,
) -> None:
    """On `reset`: put the robot near a frame of the reference, and aim it at the next.

    Noise is uniform within ±`position` m, `rotation` rad, `velocity` m/s, `spin` rad/s and
    `joint_pos` rad. Joints stay in the central `free_share` of their ranges. This is reference
    state initialisation, which BeyondMimic sets in `MotionCommandCfg`. The frame is a clip's first
    always with `from_beginning`, and otherwise with `beginning_chance`.
    """
    if from_beginning or (beginning_chance > 0 and unit(env) < beginning_chance):
        frame = motion.first_frames[int(unit(env) * len(motion.first_frames))]
    else:
        chosen = _draw_index(env, motion.start_odds)
        first, end = motion.bins[chosen, 0], motion.bins[chosen, 1]
        frame = first + int(unit(env) * (end - first))
    env.frame = frame + 1
    qpos, qvel = motion.qpos[frame], motion.qvel[frame]
    put(env.qpos, qpos)
    put(env.qvel, qvel)
    clean = (qpos[3], qpos[4], qpos[5], qpos[6])
    quat = multiply(from_euler(scatter(env, rotation)), clean)
    spin_w = add(rotate(clean, (qvel[3], qvel[4], qvel[5])), scatter(env, spin))
    put(env.qpos, add(qpos, scatter(env, position)))
    put(env.qpos, quat, 3)
    put(env.qvel, add(qvel, scatter(env, velocity)))
    put(env.qvel, rotate_back(quat, spin_w), 3)
    for joint in range(len(robot.default_pose)):
        low, high = robot.joint_limits[joint, 0], robot.joint_limits[joint, 1]
        margin = (1 - free_share) * (high - low) / 2
        angle = qpos[7 + joint] + within(env, joint_pos)
        env.qpos[7 + joint] = min(max(angle, low + margin), high - margin)


@role("advances_clip")
def advance(env: Env, motion: Reference) -> None:
    """On `step`: aim at the next frame. At a clip's end, restart the robot within its episode."""
    if env.step > 0:
        if at_clip_end(env, motion):
            env.teleport = True
        else:
            env.frame += 1


@role("aims_at_reference")
def aim_at_reference(
    env: Env, robot: RobotConstants, motion: Reference, lead_s: NonNegative = 0.0
) -> None:
    """On `action`: target += reference pose + lead_s * reference speed - default pose, in rad.

    Actions are then residuals on the reference's pose, rather than on the default one. A PD motor
    lags a moving target by kd / kp seconds, which `lead_s` makes up for.
    """
    qpos, qvel = motion.qpos[env.frame], motion.qvel[env.frame]
    for joint in range(len(env.target)):
        env.target[joint] += qpos[7 + joint] - robot.default_pose[joint]
        env.target[joint] += lead_s * qvel[6 + joint]


def at_clip_end(env: Env, motion: Reference) -> bool:
    """Whether `env.frame` is the last of its clip."""
    return bool(env.frame == motion.last_frame[env.frame])


@role("reference_joint_pos")
@observation("motors", mirror.motors)
def reference_joint_pos(env: Env, robot: RobotConstants, motion: Reference, out: Values) -> None:
    """The reference's joint angles, in rad. Half of BeyondMimic's `command`."""
    for motor, joint in enumerate(robot.motor_joints):
        out[motor] = motion.qpos[env.frame, 7 + joint]


@role("reference_joint_vel")
@observation("motors", mirror.motors)
def reference_joint_vel(env: Env, robot: RobotConstants, motion: Reference, out: Values) -> None:
    """The reference's joint velocities, in rad/s. Half of BeyondMimic's `command`."""
    for motor, joint in enumerate(robot.motor_joints):
        out[motor] = motion.qvel[env.frame, 6 + joint]


@role("anchor_position")
@observation(3, mirror.VECTOR)
def anchor_position(env: Env, motion: Reference, out: Values) -> None:
    """The reference's anchor in the frame of the robot's, in m.

    `motion_anchor_pos_b` in BeyondMimic.
    """
    pos, quat = _robot_anchor(env, motion)
    put(out, rotate_back(quat, subtract(_reference_anchor(env, motion)[0], pos)))


@role("anchor_orientation")
@observation(6, mirror.TWO_COLUMNS)
def anchor_orientation(env: Env, motion: Reference, out: Values) -> None:
    """The reference anchor's rotation in the frame of the robot's: its first two columns, by row.

    `motion_anchor_ori_b` in BeyondMimic.
    """
    seen = multiply(inverse(_robot_anchor(env, motion)[1]), _reference_anchor(env, motion)[1])
    _put_two_columns(out, seen, 0)


def body_poses(env: Env, motion: Reference, out: Values) -> None:
    """The robot's tracked bodies in its anchor's frame: 3 columns each in m, then 6 each.

    The 6 are as in `anchor_orientation`. `robot_body_pos_b` and `robot_body_ori_b` in BeyondMimic.
    """
    pos, quat = _robot_anchor(env, motion)
    count = len(motion.bodies)
    for k in range(count):
        body = motion.bodies[k]
        put(out, rotate_back(quat, subtract(row3(env.body_pos_w, body), pos)), 3 * k)
        seen = multiply(inverse(quat), row4(env.body_quat_w, body))
        _put_two_columns(out, seen, 3 * count + 6 * k)


def track_anchor_position(env: Env, motion: Reference, std: Positive) -> float:
    """exp(-(d / std)²), for the distance d between the two anchors in the world, in m.

    `motion_global_anchor_position_error_exp` in BeyondMimic.
    """
    gap = subtract(_reference_anchor(env, motion)[0], _robot_anchor(env, motion)[0])
    return math.exp(-((norm(gap) / std) ** 2))


def track_anchor_orientation(env: Env, motion: Reference, std: Positive) -> float:
    """exp(-(θ / std)²), for the angle θ between the two anchors in the world, in rad.

    `motion_global_anchor_orientation_error_exp` in BeyondMimic.
    """
    angle = angle_between(_reference_anchor(env, motion)[1], _robot_anchor(env, motion)[1])
    return math.exp(-((angle / std) ** 2))


def track_body_positions(env: Env, motion: Reference, std: Positive) -> float:
    """exp(-mean(d²) / std²), for each tracked body's distance d from its reference, in m.

    The reference is first moved horizontally to the robot's anchor, and turned to its heading.
    `motion_relative_body_position_error_exp` in BeyondMimic.
    """
    return math.exp(-_position_errors(env, motion)[1] / std**2)


def track_body_orientations(env: Env, motion: Reference, std: Positive) -> float:
    """exp(-mean(θ²) / std²), for each tracked body's angle θ from its reference, in rad.

    The reference is first turned to the robot's heading.
    `motion_relative_body_orientation_error_exp` in BeyondMimic.
    """
    turn, total = alignment(env, motion), 0.0
    reference = motion.quat_w[env.frame]
    for k in range(len(motion.bodies)):
        target = multiply(turn, row4(reference, k))
        total += angle_between(target, row4(env.body_quat_w, motion.bodies[k])) ** 2
    return math.exp(-total / len(motion.bodies) / std**2)


def track_body_lin_vel(env: Env, motion: Reference, std: Positive) -> float:
    """exp(-mean(|v - reference|²) / std²) over tracked bodies, in the world frame, in m/s.

    `motion_global_body_linear_velocity_error_exp` in BeyondMimic.
    """
    return _closeness(motion.lin_vel_w[env.frame], env.body_lin_vel_w, motion.bodies, std)


def track_body_ang_vel(env: Env, motion: Reference, std: Positive) -> float:
    """exp(-mean(|ω - reference|²) / std²) over tracked bodies, in the world frame, in rad/s.

    `motion_global_body_angular_velocity_error_exp` in BeyondMimic.
    """
    return _closeness(motion.ang_vel_w[env.frame], env.body_ang_vel_w, motion.bodies, std)


def track_feet(
    env: Env, robot: RobotConstants, motion: Reference, std: Positive, load: Positive
) -> float:
    """exp(-Σ |gap| / std) - min(Σ clip(2 * gap / std, 0, 1) * force / load, 1), over tracked feet.

    `gap` is the reference foot's height less the robot's, in m, and `load` is in N. A mean over the
    whole body hides a few centimetres of lift. The second part rewards unloading a foot, which must
    happen before it can rise.
    """
    gaps = held_down = 0.0
    for k in range(len(motion.bodies)):
        for foot in range(len(robot.foot_body)):
            if robot.foot_body[foot] == motion.bodies[k]:
                gap = motion.pos_w[env.frame, k, 2] - env.body_pos_w[motion.bodies[k], 2]
                gaps += abs(gap)
                held_down += min(max(2 * gap / std, 0.0), 1.0) * env.foot_force[foot] / load
    return math.exp(-gaps / std) - min(held_down, 1.0)


def vertical_speed_error(env: Env, motion: Reference) -> float:
    """|reference - actual vz| of the anchor, in the world frame, in m/s."""
    wanted = motion.lin_vel_w[env.frame, motion.anchor, 2]
    return float(abs(wanted - env.body_lin_vel_w[motion.bodies[motion.anchor], 2]))


def body_position_error(env: Env, motion: Reference) -> float:
    """The mean of the distances d of `track_body_positions`, in m. `error_body_pos` in mjlab."""
    return _position_errors(env, motion)[0]


def near_straying(env: Env, motion: Reference, bodies: Values, limit: Positive) -> float:
    """Σ max(0, (3 |gap| / limit - 1) / 2)² over these tracked bodies: 1 for one at its `limit`.

    `gap` is a body's height less its reference's, in m. A termination has no gradient, so this
    cost shows the way back from `strayed_in_height`.
    """
    total = 0.0
    for k in range(len(motion.bodies)):
        for body in bodies:
            if body == motion.bodies[k]:
                gap = abs(motion.pos_w[env.frame, k, 2] - env.body_pos_w[body, 2])
                total += max(1.5 * gap / limit - 0.5, 0.0) ** 2
    return total


def strayed_in_height(env: Env, motion: Reference, bodies: Values, limit: Positive) -> bool:
    """Any of these tracked bodies is over `limit` m above or below its reference.

    `bad_motion_body_pos_z_only` in BeyondMimic or, for the anchor, `bad_anchor_pos_z_only`.
    """
    for k in range(len(motion.bodies)):
        if abs(motion.pos_w[env.frame, k, 2] - env.body_pos_w[motion.bodies[k], 2]) > limit:
            for body in bodies:
                if body == motion.bodies[k]:
                    return True
    return False


def strayed_in_tilt(env: Env, motion: Reference, limit: Positive) -> bool:
    """The cosines of the two anchors' tilts from upright differ by more than `limit`.

    `bad_anchor_ori` in BeyondMimic.
    """
    down = (0.0, 0.0, -1.0)
    wanted = rotate_back(_reference_anchor(env, motion)[1], down)[2]
    return abs(wanted - rotate_back(_robot_anchor(env, motion)[1], down)[2]) > limit


def _robot_anchor(env: Env, motion: Reference) -> tuple[Vector, Quaternion]:
    body = motion.bodies[motion.anchor]
    return row3(env.body_pos_w, body), row4(env.body_quat_w, body)


def _reference_anchor(env: Env, motion: Reference) -> tuple[Vector, Quaternion]:
    frame, anchor = env.frame, motion.anchor
    return row3(motion.pos_w[frame], anchor), row4(motion.quat_w[frame], anchor)


def _position_errors(env: Env, motion: Reference) -> tuple[float, float]:
    """The mean and the mean square, with the reference moved and turned to the robot's anchor."""
    here, there = _robot_anchor(env, motion)[0], _reference_anchor(env, motion)[0]
    turn, reference = alignment(env, motion), motion.pos_w[env.frame]
    total = squares = 0.0
    for k in range(len(motion.bodies)):
        offset = rotate(turn, subtract(row3(reference, k), there))
        target = add((here[0], here[1], there[2]), offset)
        error = norm(subtract(target, row3(env.body_pos_w, motion.bodies[k])))
        total, squares = total + error, squares + error**2
    return total / len(motion.bodies), squares / len(motion.bodies)


def _closeness(reference: Values, actual: Values, bodies: Values, std: float) -> float:
    total = 0.0
    for k in range(len(bodies)):
        total += norm(subtract(row3(reference, k), row3(actual, bodies[k]))) ** 2
    return math.exp(-total / len(bodies) / std**2)


def _put_two_columns(out: Values, quat: Quaternion, start: int) -> None:
    """The rotation matrix's first two columns, row by row."""
    w, x, y, z = quat
    put(out, (1 - 2 * (y * y + z * z), 2 * (x * y - w * z)), start)
    put(out, (2 * (x * y + w * z), 1 - 2 * (x * x + z * z)), start + 2)
    put(out, (2 * (x * z - w * y), 2 * (y * z + w * x)), start + 4)


def _draw_index(env: Env, cumulative_odds: Values) -> int:
    drawn, low, high = unit(env), 0, len(cumulative_odds) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative_odds[middle] <= drawn else (low, middle)
    return low
