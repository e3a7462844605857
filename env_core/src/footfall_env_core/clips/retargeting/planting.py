"""Tightens repair's plan for a foot, so that no part of it moves along the ground that it touches."""

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.skeleton import Hull
from footfall_env_core.clips.retargeting.geometry import UP, length, unit
from footfall_env_core.rotations import from_rotation_vector, to_matrix

_HELD_BELOW, _FREE_ABOVE = 0.005, 0.02  # m
_BLEND_S = 0.03
# A foot that goes further from its place in one stance is meant to slide or pivot.
_LONGEST_SLIP, _WIDEST_TWIST = 0.12, 0.5  # m, rad


def plant(
    foot: Hull, left: Doubles | None, pos: Doubles, rot: Doubles, fps: float
) -> tuple[Doubles, Doubles, Doubles]:
    """The foot's positions and rotations, and how free it is, from 0 on the ground to 1.

    `left` is the axis over which it rolls, in its own frame. With none, it keeps its sideways tilt.
    """
    height = foot.height(pos, rot)
    free = _ramp((height - _HELD_BELOW) / (_FREE_ABOVE - _HELD_BELOW))
    free = np.minimum(free, _ramp(2 * filters.blur((free > 0) * 1.0, _BLEND_S * fps) - 1))
    # A step between frames is as free as the lower of them.
    free_steps = np.append(0, np.minimum(free[1:], free[:-1]))
    if left is not None:
        sideways = rot @ left
        level = unit(sideways * (1, 1, 0))
        roll = (
            np.cross(sideways, level)
            * (1 - free[:, None])
            * (length(level - sideways) < 0.6)[:, None]
        )
        rot = _turned(rot, roll)
    spins = np.cross(rot[:-1], rot[1:], axis=1).sum(axis=2)[:, 2:] / 2
    twist = _drift(np.vstack([[0], spins]), free_steps, _WIDEST_TWIST)
    rot = _turned(rot, -twist * UP)
    pos = pos + np.outer(height - foot.height(pos, rot), UP)
    points = foot.bottoms(pos, rot)
    lows = (points[1:, :, 2] + points[:-1, :, 2]) / 2
    bearing = np.exp((lows.min(axis=1, keepdims=True) - lows) / 0.001)
    bearing /= bearing.sum(axis=1, keepdims=True)
    steps = np.sum(bearing[..., None] * np.diff(points[..., :2], axis=0), axis=1)
    pos[:, :2] -= _drift(np.vstack([[0, 0], steps]), free_steps, _LONGEST_SLIP)
    return pos, rot, free


def _drift(steps: Doubles, free: Doubles, largest: float) -> Doubles:
    """What to take from a path so that it rests in each stance, and catches up between them."""
    drift = np.cumsum(steps * (1 - free[:, None]), axis=0)
    stances = [slice(max(span.start - 1, 0), span.stop) for span in filters.spans(free == 0)]
    clock = np.cumsum(free)
    rests = np.array([drift[stance].mean(axis=0) for stance in stances])
    times = [clock[stance.start] for stance in stances]
    drift -= np.column_stack([np.interp(clock, times, column) for column in rests.T])
    return np.asarray(drift * largest / length(drift)[:, None].clip(min=largest))


def _turned(rot: Doubles, turns: Doubles) -> Doubles:
    return np.asarray(to_matrix(from_rotation_vector(turns)) @ rot)


def _ramp(values: Doubles) -> Doubles:
    share = values.clip(0, 1)
    return np.asarray(share**2 * (3 - 2 * share))
