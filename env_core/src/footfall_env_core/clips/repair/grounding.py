"""Puts a clip on the ground, frame by frame, with inverse kinematics for its legs."""

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.contacts import Contacts
from footfall_env_core.clips.repair.footholds import plan_feet
from footfall_env_core.clips.repair.skeleton import Pose, Skeleton

_DROP_S, _RAISE_S = 0.08, 0.04  # over which the whole robot's moves are smoothed
_ITERATIONS = 12
_SOLE_LEVER = 0.15  # m of position error that count as much as a radian
# Damping, in m for each m or rad. A straight knee would otherwise snap to gain a millimetre.
_ROOT_DAMPING, _JOINT_DAMPING = 0.5, 0.03
_LARGEST_STEP = 0.2
_LEAST_BEND = 0.2  # rad: a locked knee has no control of the leg's length
_ROOT_SMOOTHING_S, _JOINT_SMOOTHING_S = 0.06, 0.025


def ground(qpos: Doubles, contacts: Contacts, fps: float, skeleton: Skeleton) -> Doubles:
    pose = skeleton.pose(qpos)
    positions, rotations = plan_feet(pose, contacts, fps, skeleton)
    lowered = qpos.copy()
    lowered[:, 2] += root_drop(pose, positions, contacts, fps)
    return _solve_legs(lowered, positions, rotations, fps, skeleton)


def root_drop(pose: Pose, positions: Doubles, contacts: Contacts, fps: float) -> Doubles:
    """The change in the root's height that goes with moving the feet to `positions`."""
    # The root follows the foot that drops most, since a leg can always fold but seldom stretch.
    drop = (positions - pose.foot_pos)[..., 2].min(axis=1)
    drop = np.where(contacts.touching.any(axis=1) | contacts.flying, drop, -contacts.floor)
    return filters.blur(drop, _DROP_S * fps)


def bent_knee_limits(skeleton: Skeleton) -> tuple[Doubles, Doubles]:
    """The joints' lower and upper limits, narrowed so that no knee is quite straight."""
    low, high = skeleton.low.copy(), skeleton.high.copy()
    for joint, straight, sign in skeleton.knees:
        limits = low if sign > 0 else high
        limits[joint] = np.clip(straight + sign * _LEAST_BEND, low[joint], high[joint])
    return low, high


def raise_out_of_ground(qpos: Doubles, fps: float, skeleton: Skeleton) -> Doubles:
    """Lift the whole robot over whatever is still below the ground."""
    soles, others = skeleton.heights(qpos)
    depth = np.maximum(-np.minimum(soles.min(axis=1), others), 0)
    raised = qpos.copy()
    raised[:, 2] += filters.envelope(depth, _RAISE_S * fps)
    return raised


def _solve_legs(
    qpos: Doubles, positions: Doubles, rotations: Doubles, fps: float, skeleton: Skeleton
) -> Doubles:
    """Bend the legs in all frames at once, and move the root up or down where they cannot reach."""
    joints = np.flatnonzero(skeleton.legs.any(axis=0))
    moves = skeleton.legs[:, joints, None]
    levers = np.array([[_SOLE_LEVER * (normal is not None)] for normal in skeleton.sole_normals])
    damping = np.diag([_ROOT_DAMPING**2, *[_JOINT_DAMPING**2] * len(joints)])
    qpos = _unlock_knees(qpos, skeleton)
    low, high = (limits[joints] for limits in bent_knee_limits(skeleton))
    columns, solved = 7 + joints, qpos.copy()
    # A round foot is free to turn, so it is the shapes that are placed, and not their body.
    centres = np.array([foot.points.mean(axis=0) for foot in skeleton.feet])[..., None]
    targets = positions + (rotations @ centres)[..., 0]
    for _ in range(_ITERATIONS):
        pose = skeleton.pose(solved)
        feet = pose.foot_pos + (pose.foot_rot @ centres)[..., 0]
        turns = np.cross(pose.foot_rot, rotations, axis=-2).sum(axis=-1) / 2
        error = np.concatenate([targets - feet, levers * turns], axis=-1)
        axes = pose.axes[:, None, joints] * moves
        arms = feet[:, :, None] - pose.anchors[:, None, joints]
        # As (frames, feet, unknowns, 6). The first unknown is the root's height.
        jacobian = np.zeros((*error.shape[:2], 1 + len(joints), 6))
        jacobian[:, :, 0, 2] = 1
        jacobian[:, :, 1:, :3] = np.cross(axes, arms)
        jacobian[:, :, 1:, 3:] = levers[..., None] * axes
        jacobian = jacobian.swapaxes(1, 2).reshape(len(qpos), 1 + len(joints), -1)
        pull = jacobian @ error.reshape(len(qpos), -1, 1)
        # A joint that presses on its limit drops out, so that the others make up for it.
        angles, is_free = solved[:, columns], np.ones(pull.shape, bool)
        is_free[:, 1:, 0] = np.where(pull[:, 1:, 0] > 0, angles < high, angles > low)
        jacobian *= is_free
        step = np.linalg.solve(jacobian @ jacobian.swapaxes(1, 2) + damping, pull * is_free)[..., 0]
        step *= _LARGEST_STEP / np.abs(step).max(axis=1, keepdims=True).clip(min=_LARGEST_STEP)
        rise = solved[:, 2] + step[:, 0] - qpos[:, 2]
        solved[:, 2] = qpos[:, 2] + filters.blur(rise, _ROOT_SMOOTHING_S * fps)
        bend = angles + step[:, 1:] - qpos[:, columns]
        bent = qpos[:, columns] + filters.low_pass(bend, _JOINT_SMOOTHING_S * fps)
        solved[:, columns] = bent.clip(low, high)
    return solved


def _unlock_knees(qpos: Doubles, skeleton: Skeleton) -> Doubles:
    """The poses with no knee quite straight."""
    qpos = qpos.copy()
    for joint, straight, sign in skeleton.knees:
        bend = sign * (qpos[:, 7 + joint] - straight)
        # A parabola joins the least bend to the unchanged ones, so the speed has no step.
        shortfall = np.clip(2 * _LEAST_BEND - bend, 0, 2 * _LEAST_BEND)
        bend = np.maximum(bend, 0) + shortfall**2 / (4 * _LEAST_BEND)
        qpos[:, 7 + joint] = straight + sign * bend
    return qpos
