"""Plans where each foot should be: level and still on the ground in stance, clear of it in swing.

Each correction is measured in stance and carried across the swing, so that a step keeps its shape.
"""

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.contacts import Contacts
from footfall_env_core.clips.repair.filters import Flags
from footfall_env_core.clips.repair.skeleton import Pose, Skeleton
from footfall_env_core.rotations import from_rotation_vector, to_matrix

_BLEND_S = 0.04
# A foot that tilts further, or faster, is really on its toes or rolling over them.
_STEEPEST_SOLE = 0.55  # rad
_FASTEST_ROLL = 0.8  # rad/s
_LONGEST_ROLL_S, _SHORTEST_REST_S = 0.2, 0.08
_LONGEST_SLIP = 0.06  # m: a foot that goes further is meant to slide
_CLEARANCE, _CLEARANCE_SPEED = 0.02, 1.0  # m, for a foot that swings at this many m/s


def plan_feet(
    pose: Pose, contacts: Contacts, fps: float, skeleton: Skeleton
) -> tuple[Doubles, Doubles]:
    """The feet's positions and rotations."""
    positions, rotations = pose.foot_pos.copy(), pose.foot_rot.copy()
    for index, (foot, normal) in enumerate(zip(skeleton.feet, skeleton.sole_normals, strict=True)):
        pos, rot = positions[:, index], rotations[:, index]
        touching, planted = contacts.touching[:, index], contacts.planted[:, index]
        if normal is not None:
            rot[:] = _levelled(rot, normal, planted, fps)
        pos[:, :2] -= _slip(foot.bottoms(pos, rot), planted, fps)
        height = foot.height(pos, rot)
        wanted = _lift(height - contacts.drift, touching, fps)
        swing = np.clip(contacts.speed[:, index] / _CLEARANCE_SPEED, 0, 1) ** 2 * ~touching
        scuff = np.maximum(_CLEARANCE * swing - wanted, 0)
        wanted += filters.blur(scuff, _BLEND_S * fps) * (1 - _share(touching, fps))
        pos[:, 2] += wanted - height
    return positions, rotations


def _share(flags: Flags, fps: float) -> Doubles:
    """1 well inside the true frames and 0 outside them, with a smooth ramp between."""
    ramp = np.clip(1.25 * filters.blur(flags.astype(float), _BLEND_S * fps) - 0.125, 0, 1)
    return ramp**2 * (3 - 2 * ramp)


def _lift(height: Doubles, touching: Flags, fps: float) -> Doubles:
    # The ends of a stance hold the start of a lift, which is no part of the error.
    settled = filters.interior(touching, round(_BLEND_S * fps))
    error = filters.bridge(height, settled if settled.any() else touching)
    lift = np.maximum(height - filters.blur(error, _BLEND_S * fps / 2), 0)
    return lift * (1 - _share(settled, fps))


def _levelled(rot: Doubles, normal: Doubles, planted: Flags, fps: float) -> Doubles:
    # The turn that would level the sole, in the foot's frame, where an ankle's bias is constant.
    up = rot[:, 2]
    axis = np.cross(normal, up)
    angle = np.arccos(np.clip(up @ normal, -1, 1))
    tilt = axis / np.maximum(np.sinc(angle / np.pi), 1e-6)[:, None]
    roll = np.linalg.norm(np.gradient(filters.blur(up, _BLEND_S * fps), 1 / fps, axis=0), axis=1)
    is_mid_stance = filters.interior(planted, round(_LONGEST_ROLL_S * fps))
    resting = planted & (angle < _STEEPEST_SOLE) & (is_mid_stance | (roll < _FASTEST_ROLL))
    resting = filters.without_short_spans(resting, _SHORTEST_REST_S * fps)
    bias = filters.blur(filters.bridge(tilt, resting), _BLEND_S * fps)
    turn = bias + _share(resting, fps)[:, None] * (tilt - bias)
    return rot @ to_matrix(from_rotation_vector(turn))


def _slip(points: Doubles, planted: Flags, fps: float) -> Doubles:
    """How far the part of the foot that bears on the ground has slid from its place in a stance."""
    bearing = np.exp((points[..., 2].min(axis=1, keepdims=True) - points[..., 2]) / 0.005)
    bearing /= bearing.sum(axis=1, keepdims=True)
    steps = np.diff(points[..., :2], axis=0, prepend=points[:1, :, :2])
    slip = np.cumsum(np.sum(bearing[..., None] * steps, axis=1), axis=0)
    for stance in filters.spans(planted):
        slip[stance] -= slip[stance].mean(axis=0)
    slip *= _LONGEST_SLIP / np.linalg.norm(slip, axis=1, keepdims=True).clip(min=_LONGEST_SLIP)
    return filters.low_pass(filters.bridge(slip, planted), _BLEND_S * fps)
