"""Puts a clip on the ground, frame by frame."""

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.contacts import Contacts
from footfall_env_core.clips.repair.footholds import plan_feet
from footfall_env_core.clips.repair.legs import solve_legs
from footfall_env_core.clips.repair.skeleton import Skeleton

_ROOT_SMOOTHING_S = 0.08
_RAISE_S = 0.04


def ground(qpos: Doubles, contacts: Contacts, fps: float, skeleton: Skeleton) -> Doubles:
    pose = skeleton.pose(qpos)
    positions, rotations = plan_feet(pose, contacts, fps, skeleton)
    # The root follows the foot that drops most, since a leg can always fold but seldom stretch.
    drop = (positions - pose.foot_pos)[..., 2].min(axis=1)
    drop = np.where(contacts.touching.any(axis=1) | contacts.flying, drop, -contacts.floor)
    lowered = qpos.copy()
    lowered[:, 2] += filters.blur(drop, _ROOT_SMOOTHING_S * fps)
    return solve_legs(lowered, positions, rotations, fps, skeleton)


def raise_out_of_ground(qpos: Doubles, fps: float, skeleton: Skeleton) -> Doubles:
    """Lifts the whole robot over whatever is still below the ground."""
    soles, others = skeleton.heights(qpos)
    depth = np.maximum(-np.minimum(soles.min(axis=1), others), 0)
    raised = qpos.copy()
    raised[:, 2] += filters.envelope(depth, _RAISE_S * fps)
    return raised
