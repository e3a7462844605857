"""Moves the arms out of the robot's own body, where a retargeter has let them sink in."""

from collections.abc import Iterator

import mujoco
import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.skeleton import Skeleton

_SLIGHT_OVERLAP = 0.002  # m
_GAP = 0.005  # m
_ITERATIONS = 20
_SMOOTHING_S = 0.04
_DAMPING, _LARGEST_STEP = 0.05, 0.1  # m/rad, rad
# A joint that carries more of the robot's mass than this would upset its balance.
_HEAVIEST_LIMB = 0.2


def separate(qpos: Doubles, fps: float, skeleton: Skeleton) -> Doubles:
    """Turn the arms out of overlaps. The legs and the waist stay as they are, so the feet do."""
    model = skeleton.model
    share = model.body_subtreemass[model.jnt_bodyid[1:]] / model.body_mass.sum()
    is_free = (share < _HEAVIEST_LIMB) & ~skeleton.legs.any(axis=0)
    moved, frames = qpos.copy(), np.arange(len(qpos))
    for _ in range(_ITERATIONS):
        steps = np.zeros_like(qpos[:, 7:])
        for frame in frames:
            for depth, slope in _overlaps(moved[frame], skeleton):
                slope = slope * is_free
                steps[frame] += slope * (depth + _GAP) / (slope @ slope + _DAMPING**2)
        if not steps.any():
            break
        change = moved[:, 7:] - qpos[:, 7:] + steps.clip(-_LARGEST_STEP, _LARGEST_STEP)
        change = filters.blur(change, _SMOOTHING_S * fps)
        moved[:, 7:] = np.clip(qpos[:, 7:] + change, skeleton.low, skeleton.high)
        frames = np.flatnonzero(change.any(axis=1))
    return moved


def overlap_depths(qpos: Doubles, skeleton: Skeleton) -> Doubles:
    """How far any two shapes are inside each other in each frame, if more than slightly."""
    return np.array([max((d for d, _ in _overlaps(row, skeleton)), default=0.0) for row in qpos])


def _overlaps(qpos: Doubles, skeleton: Skeleton) -> Iterator[tuple[float, Doubles]]:
    """Each overlap's depth, and how fast each joint opens it."""
    model, data = skeleton.model, skeleton.data
    data.qpos = qpos
    data.qpos[2] += 100  # clear of the ground, whose contacts do not matter here
    mujoco.mj_kinematics(model, data)
    mujoco.mj_collision(model, data)
    for contact in data.contact:
        if contact.dist < -_SLIGHT_OVERLAP:
            mujoco.mj_comPos(model, data)  # The Jacobians need it.
            first, second = jacobians = np.empty((2, 3, model.nv))
            for jacobian, body in zip(jacobians, model.geom_bodyid[contact.geom], strict=True):
                mujoco.mj_jac(model, data, jacobian, None, contact.pos, body)
            yield -contact.dist, contact.frame[:3] @ (second - first)[:, 6:]
