"""Tightens repair's plan for the feet, so that nothing that touches the ground moves along it."""

import math

import numpy as np

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.contacts import Contacts
from footfall_env_core.clips.repair.filters import Flags
from footfall_env_core.clips.repair.skeleton import Hull
from footfall_env_core.clips.retargeting.geometry import UP, unit
from footfall_env_core.rotations import from_rotation_vector, to_matrix

_ROLLING_TILT, _ROLLING_GAP = 0.1, 0.04  # rad, m
_SLOW = 0.35  # m/s
_SHORTEST_STEP_S, _LONGEST_SKID_S = 0.12, 0.3
_HELD_BELOW, _FREE_ABOVE = 0.005, 0.02  # m
_BEARING_DEPTH = 0.001  # m above the lowest point, within which others share its load
_BLEND_S, _LIFT_S, _CATCH_UP_S = 0.03, 0.04, 0.08
_ON_ITS_SIDE = 0.6  # the sine of a sideways tilt that is kept
# A foot that goes further from its place in one stance is meant to slide or pivot.
_LONGEST_SLIP, _WIDEST_TWIST = 0.15, 0.8  # m, rad


def refine_contacts(contacts: Contacts, heights: Doubles, tilts: Doubles, fps: float) -> Contacts:
    """Count a foot as standing while it rolls over its heel or toe, and a short skid as a step.

    A robot's foot is stiff and of another length than a person's, so it seems to lift as it rolls.
    """
    rolling = (tilts > _ROLLING_TILT) & (contacts.speed < _SLOW)
    rolling &= heights - np.maximum(contacts.floor, contacts.drift)[:, None] < _ROLLING_GAP
    planted = contacts.planted | rolling
    touching = contacts.touching.copy()
    for foot in range(planted.shape[1]):
        for span in filters.spans(~planted[:, foot]):
            is_brief = span.stop - span.start < _SHORTEST_STEP_S * fps
            planted[span, foot] = is_brief and contacts.speed[span, foot].max() < _SLOW
        planted[:, foot] &= ~contacts.flying
        for span in filters.spans(planted[:, foot]):
            planted[span, foot] = contacts.touching[span, foot].any()
        skidding = touching[:, foot] & ~planted[:, foot]
        sliding = filters.without_short_spans(skidding, _LONGEST_SKID_S * fps)
        touching[:, foot] = planted[:, foot] | sliding
    return contacts._replace(touching=touching, planted=planted)


def clearance(touching: Flags, speed: Doubles, fps: float) -> Doubles:
    """The least height of a foot: enough to set it free, in each step that goes anywhere."""
    stepping = np.zeros(len(touching))
    for span in filters.spans(~touching):
        stepping[span] = speed[span].max() > _SLOW
    return _FREE_ABOVE * _ramp(1.25 * filters.blur(stepping, _LIFT_S * fps) - 0.25)


def plant(
    foot: Hull, left: Doubles | None, pos: Doubles, rot: Doubles, fps: float
) -> tuple[Doubles, Doubles, Doubles]:
    """The foot's positions and rotations, and how free it is, from 0 on the ground to 1.

    `left` is the axis over which it rolls, in its own frame. With none, it keeps its sideways tilt.
    """
    height = foot.height(pos, rot)
    free = _ramp((height - _HELD_BELOW) / (_FREE_ABOVE - _HELD_BELOW))
    free = np.minimum(free, _ramp(2 * filters.blur((free > 0).astype(float), _BLEND_S * fps) - 1))
    free_steps = np.minimum(free[1:], free[:-1])
    if left is not None:
        sideways = rot @ left
        share = (1 - free) * _ramp(2 - np.abs(sideways[:, 2]) / (_ON_ITS_SIDE / 2))
        rot = _turned(rot, share[:, None] * np.cross(sideways, unit(sideways * (1, 1, 0))))
    rot = _turned(rot, -UP * _drift(_turns(rot)[:, 2:], free_steps, _WIDEST_TWIST, fps))
    pos = pos + np.outer(height - foot.height(pos, rot), UP)
    heights, slips = sole_steps(foot, pos, rot)
    bearing = np.exp((heights.min(axis=1, keepdims=True) - heights) / _BEARING_DEPTH)
    steps = np.sum(bearing[..., None] * slips, axis=1) / bearing.sum(axis=1, keepdims=True)
    pos[:, :2] -= _drift(steps, free_steps, _LONGEST_SLIP, fps)
    return pos, rot, free


def sole_steps(foot: Hull, pos: Doubles, rot: Doubles) -> tuple[Doubles, Doubles]:
    """For each step between frames, each ball's greater height, and how far its underside slips."""
    points = foot.bottoms(pos, rot)
    rolled = np.cross(_turns(rot), UP)[:, None] * foot.radii[:, None]
    heights = np.maximum(points[1:, :, 2], points[:-1, :, 2])
    return heights, (np.diff(points, axis=0) - rolled)[..., :2]


def _drift(steps: Doubles, free: Doubles, largest: float, fps: float) -> Doubles:
    """What to take from a path so that it rests in each stance, and catches up between them.

    One pass holds a stance where it starts, and one where it ends. Their mean rests as both do.
    """
    held, kept = steps * (1 - free[:, None]), np.exp(-free / (_CATCH_UP_S * fps))

    def gathered(held: Doubles, kept: Doubles) -> Doubles:
        drifts = np.zeros((len(held) + 1, held.shape[1]))
        for frame, (step, share) in enumerate(zip(held, kept, strict=True)):
            drift = share * drifts[frame] + step
            drifts[frame + 1] = drift * largest / max(largest, math.hypot(*drift))
        return drifts

    return (gathered(held, kept) - gathered(held[::-1], kept[::-1])[::-1]) / 2


def _turns(rot: Doubles) -> Doubles:
    """The small turn from each frame to the next, about the world's axes."""
    return np.asarray(np.cross(rot[:-1], rot[1:], axis=1).sum(axis=2) / 2)


def _turned(rot: Doubles, turns: Doubles) -> Doubles:
    return np.asarray(to_matrix(from_rotation_vector(turns)) @ rot)


def _ramp(values: Doubles) -> Doubles:
    share = values.clip(0, 1)
    return np.asarray(share**2 * (3 - 2 * share))
