"""The terms that every env runs around a task's own."""

import numpy as np

from footfall_env_core.draws import unit
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.task import LONGEST_DELAY_STEPS
from footfall_env_core.term import motor_state, state
from footfall_env_core.vectors import put_row

# A value this large is on its way to infinity, and would wreck a normaliser on the way.
LARGEST_SANE_VALUE = 1e8

QUEUE_LENGTH = 2 * LONGEST_DELAY_STEPS + 1  # The drawn delay and the latency add up.


def stand(env: Env, robot: RobotConstants) -> None:
    """The default pose, at rest and touching nothing, for the task's reset events to change."""
    for i in range(len(env.qpos)):
        env.qpos[i] = robot.default_pose[i - 7] if i >= 7 else 0.0
    for i in range(len(env.qvel)):
        env.qvel[i] = 0.0
    env.qpos[2], env.qpos[3] = robot.standing_height, 1.0
    for joint in range(len(env.joint_torque)):
        env.joint_torque[joint] = 0.0
    for body in range(len(env.contact_force_w)):
        put_row(env.contact_force_w, body, (0.0, 0.0, 0.0))
    env.teleport = False


def lift_out_of_ground(env: Env) -> None:
    """Raise the robot until no foot is below the ground. Runs after `read_sensors`."""
    depth = 0.0
    for height in env.foot_height:
        depth = max(depth, -height)
    env.qpos[2] += depth
    env.base_height += depth
    for body in range(len(env.body_pos_w)):
        env.body_pos_w[body, 2] += depth
    for foot in range(len(env.foot_height)):
        env.foot_height[foot] += depth


def ignore_shins(env: Env, reach: Values) -> None:
    """Zero the force of a foot clear of the ground: engines go by body, so it is the shin's."""
    for foot in range(len(reach)):
        if env.foot_height[foot] > reach[foot]:
            env.foot_force[foot] = 0.0


@state("delay_steps", dtype=np.int32)
def draw_delay(env: Env, max_delay_steps: int) -> None:
    env.delay_steps = int(unit(env) * (max_delay_steps + 1))


def apply_action(
    env: Env, robot: RobotConstants, out: Values, scale: Values, bounds: Values
) -> None:
    """Turn the policy's action, which `out` holds, into joint targets."""
    for joint in range(len(env.target)):
        env.target[joint] = robot.default_pose[joint]  # A passive joint's stays so, and is unused.
    for motor in range(len(out)):
        joint = robot.motor_joints[motor]
        env.previous_action[motor] = env.action[motor]
        env.action[motor] = min(max(out[motor], bounds[motor, 0]), bounds[motor, 1])
        offset = env.joint_bias[joint] + scale[motor] * env.action[motor]
        env.target[joint] = robot.default_pose[joint] + offset
    env.step += 1


def clip_targets(env: Env, robot: RobotConstants) -> None:
    for joint in range(len(env.target)):
        low, high = robot.joint_limits[joint, 0], robot.joint_limits[joint, 1]
        env.target[joint] = min(max(env.target[joint], low), high)


@state("sent_targets", QUEUE_LENGTH, "joints", reset=None)
def hold_start_pose(env: Env) -> None:
    """Make a robot that has just been placed hold its pose until its first target arrives."""
    for age in range(QUEUE_LENGTH):
        for joint in range(len(env.target)):
            env.sent_targets[age, joint] = env.qpos[7 + joint]


def send_targets(env: Env, out: Values) -> None:
    """Queue this step's targets, and fill `out` with those that now reach the servos."""
    _queue_targets(env)
    _read_queue(env, out, 0, env.delay_steps)


def send_targets_with_latency(env: Env, out: Values, dt: float) -> None:
    """As `send_targets`, then the targets before those, and when in this step they change."""
    whole = min(int(env.latency_s / dt), LONGEST_DELAY_STEPS - 1) if env.latency_s > 0 else 0
    _queue_targets(env)
    _read_queue(env, out, 0, env.delay_steps + whole)
    _read_queue(env, out, len(env.target), env.delay_steps + whole + 1)
    out[2 * len(env.target)] = env.latency_s - whole * dt


def _queue_targets(env: Env) -> None:
    newest = env.step % QUEUE_LENGTH
    for joint in range(len(env.target)):
        env.sent_targets[newest, joint] = env.target[joint]


def _read_queue(env: Env, out: Values, first: int, age: int) -> None:
    slot = (env.step - age) % QUEUE_LENGTH
    for joint in range(len(env.target)):
        out[first + joint] = env.sent_targets[slot, joint]


def is_pushed(env: Env) -> bool:
    pushed = False
    for part in env.push_w:
        pushed |= part != 0
    return pushed


def check_physics(env: Env, robot: RobotConstants) -> bool:
    """Whether the physics has diverged. If so, give the terms that follow a harmless state."""
    sane = all_sane(env.qpos) and all_sane(env.qvel) and all_sane(env.joint_torque)
    for body in range(len(env.contact_force_w)):
        for axis in range(3):
            sane &= abs(env.contact_force_w[body, axis]) < LARGEST_SANE_VALUE
    if not sane:
        stand(env, robot)
        for body in range(len(env.body_pos_w)):
            put_row(env.body_pos_w, body, (0.0, 0.0, 0.0))
            put_row(env.body_quat_w, body, (1.0, 0.0, 0.0, 0.0))
            put_row(env.body_lin_vel_w, body, (0.0, 0.0, 0.0))
            put_row(env.body_ang_vel_w, body, (0.0, 0.0, 0.0))
    return not sane


@state("episode_return", dtype=np.float64)
@state("terminated", dtype=bool, reset=None)  # kept, so that reset events can tell how it ended
def score(env: Env, out: Values, weights: Values, floor: float, terminations: int) -> None:
    """Weight the rewards in place, and sum up the step.

    `out` has the result of `check_physics`, the rewards, the terminations and the metrics, and
    then three columns to fill.
    """
    diverged_at, rewards_at, terminations_at = 0, 1, 1 + len(weights)
    total_at, terminated_at, floored_at = len(out) - 3, len(out) - 2, len(out) - 1
    total, ended = 0.0, False
    for i in range(len(weights)):
        out[rewards_at + i] *= weights[i]
        total += out[rewards_at + i]
    for i in range(terminations_at, terminations_at + terminations):
        ended = ended or out[i] != 0
    out[total_at], out[terminated_at] = max(total, floor), ended
    out[floored_at] = total < floor
    if out[diverged_at] != 0 or not all_sane(out[rewards_at : total_at + 1]):
        out[diverged_at], out[total_at], out[terminated_at] = 1.0, 0.0, 1.0
    env.episode_return += out[total_at]
    env.terminated = out[terminated_at] != 0


def watch_parameters(env: Env, out: Values) -> None:
    """Keep a copy of the physical parameters in `out[1:]`, and raise `out[0]` if they changed."""
    changed = _update(out, 1, env.friction)
    joints, bodies = len(env.kp_scale), len(env.mass_scale)
    for joint in range(joints):
        changed |= _update(out, 2 + joint, env.kp_scale[joint])
        changed |= _update(out, 2 + joints + joint, env.kd_scale[joint])
    for body in range(bodies):
        first = 2 + 2 * joints + 4 * body
        changed |= _update(out, first + 3, env.mass_scale[body])
        for axis in range(3):
            changed |= _update(out, first + axis, env.com_offset[body, axis])
    if changed:
        out[0] = 1.0


@motor_state()
def watch_motors(env: Env, out: Values) -> None:
    """As `watch_parameters`, for the fields of `@motor_state`."""
    changed = _update(out, 1, env.latency_s)
    for joint in range(len(env.torque_scale)):
        first = 2 + 4 * joint
        changed |= _update(out, first, env.joint_friction[joint])
        changed |= _update(out, first + 1, env.joint_damping[joint])
        changed |= _update(out, first + 2, env.armature_scale[joint])
        changed |= _update(out, first + 3, env.torque_scale[joint])
    if changed:
        out[0] = 1.0


def _update(out: Values, column: int, value: float) -> bool:
    if out[column] == value:
        return False
    out[column] = value
    return True


def all_sane(values: Values) -> bool:
    sane = True
    for i in range(len(values)):
        sane &= abs(values[i]) < LARGEST_SANE_VALUE
    return sane
