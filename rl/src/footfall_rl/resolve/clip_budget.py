"""How many seconds a clip counts for in a recipe's `steps_per_clip_s`."""

import numpy as np

from footfall_env_core.clips.clip import Clip

_WALKING_JOINT_SPEED = 0.6  # rad/s, the mean over a humanoid's joints
_LEAPING_SPEED = 1.0  # m/s, of the root, up or down
_LEAP_COST = 12.0  # A take-off takes this many times as long to learn as a stride.


def seconds_to_learn(clip: Clip) -> float:
    """The clip's length, less if it is calmer than a walk, and more for each leap."""
    moves = np.abs(np.diff(clip.qpos, axis=0))
    walking_s = moves[:, 7:].sum(axis=0).mean() / _WALKING_JOINT_SPEED
    leaping_s = np.sum(moves[:, 2] * clip.fps > _LEAPING_SPEED) / clip.fps
    return float(min(clip.duration_s, walking_s) + _LEAP_COST * leaping_s)
