"""How many seconds a task's clips count for in a recipe's `steps_per_clip_s`."""

import math
from collections.abc import Iterable

import numpy as np

from footfall_env_core.clips.clip import Clip

_WALKING_JOINT_SPEED = 0.6  # rad/s, the mean over a humanoid's joints
_LEAPING_SPEED = 1.0  # m/s, of the root, up or down
_LEAP_COST = 12.0  # A take-off takes this many times as long to learn as a stride.
_UNSHARED_S = 60.0  # Beyond this much motion, new clips mostly repeat what others have taught.


def seconds_to_learn_all(clips: Iterable[Clip]) -> float:
    """The sum of `seconds_to_learn`, which past `_UNSHARED_S` grows only as its square root."""
    total = sum(map(seconds_to_learn, clips))
    return min(total, math.sqrt(total * _UNSHARED_S))


def seconds_to_learn(clip: Clip) -> float:
    """The clip's length, less if it is calmer than a walk, and more for each leap."""
    moves = np.abs(np.diff(clip.qpos, axis=0))
    walking_s = moves[:, 7:].sum(axis=0).mean() / _WALKING_JOINT_SPEED
    leaping_s = np.sum(moves[:, 2] * clip.fps > _LEAPING_SPEED) / clip.fps
    return float(min(clip.duration_s, walking_s) + _LEAP_COST * leaping_s)
