"""Tells when each foot stands and when the robot flies, from heights that cannot be trusted."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.clips.clip import Doubles
from footfall_env_core.clips.repair import filters
from footfall_env_core.clips.repair.filters import Flags
from footfall_env_core.clips.repair.skeleton import Pose, Skeleton

_GRAVITY = 9.81
# A hop lifts the lowest point a little while the body falls freely. A leap needs no such proof.
_HOP, _LEAP = 0.02, 0.15  # m
_FREE_FALL = 0.6 * _GRAVITY
_LONGEST_FLIGHT_S = 1.2
_TAKE_OFF_SPEED = 0.3  # m/s
# A standing foot is slow, and neither far above the floor nor in the middle of a lift.
_STANCE_SPEED = 0.45  # m/s
_STANCE_GAP, _STANCE_RISE = 0.05, 0.008  # m
_LONGEST_STEP_S, _DRIFT_S = 0.8, 0.4
_SHORTEST_STANCE_S = 0.08
# With the weight this near the supporting foot, as a share of the way to another, that may hover.
_UNLOADED_SHARE, _UNLOADED_GAP = 0.2, 0.02


class Contacts(NamedTuple):
    floor: Doubles  # the height at which the recording has its ground, in each frame
    drift: Doubles  # its slow part
    flying: Flags
    touching: Flags  # (frames, feet)
    planted: Flags  # touching, and not sliding
    speed: Doubles  # (frames, feet): horizontal, of the slowest point of each foot


def find_contacts(qpos: Doubles, fps: float, skeleton: Skeleton) -> Contacts:
    pose, frames = skeleton.pose(qpos), np.arange(len(qpos))
    soles, others = skeleton.heights(qpos)
    speed = _speeds(pose, fps, skeleton)
    flying = _find_flight(np.minimum(soles.min(axis=1), others), pose.centre[:, 2], fps)
    # A swinging foot may dip below the standing one, so the slower is preferred.
    support = np.argmin(soles + _STANCE_GAP * np.clip(speed / _STANCE_SPEED - 1, 0, 1), axis=1)
    floor = filters.bridge(np.minimum(soles[frames, support], others), ~flying)
    gap = soles - floor[:, None]
    reach = round(_LONGEST_STEP_S * fps / 2)
    # Only the floor's slow drift is shared. Its steps are one foot's error against the other's.
    drift = filters.blur(floor, _DRIFT_S * fps)
    lifts = (gap, soles - drift[:, None])
    rise = np.min([lift - filters.baseline(lift, reach) for lift in lifts], axis=0)
    is_slow = speed < _STANCE_SPEED
    touching = is_slow & (gap < _STANCE_GAP) & (rise < _STANCE_RISE)
    touching &= (gap < _UNLOADED_GAP) | _is_loaded(pose, support)
    touching[frames, support] |= gap[frames, support] < _STANCE_RISE
    shortest = _SHORTEST_STANCE_S * fps
    for flags in touching.T:
        flags[:] = ~filters.without_short_spans(~flags, shortest) | flags
        flags[:] = filters.without_short_spans(flags & ~flying, shortest)
    return Contacts(floor, drift, flying, touching, touching & is_slow, speed)


def _speeds(pose: Pose, fps: float, skeleton: Skeleton) -> Doubles:
    speeds = []
    for index, foot in enumerate(skeleton.feet):
        points = foot.bottoms(pose.foot_pos[:, index], pose.foot_rot[:, index])
        velocity = np.gradient(points[..., :2], 1 / fps, axis=0)
        speeds.append(np.linalg.norm(velocity, axis=-1).min(axis=1))
    return np.stack(speeds, axis=1)


def _is_loaded(pose: Pose, support: NDArray[np.intp]) -> Flags:
    origin = pose.foot_pos[np.arange(len(support)), support, None, :2]
    to_foot, to_centre = pose.foot_pos[..., :2] - origin, pose.centre[:, None, :2] - origin
    loaded: Flags = np.sum(to_foot * (to_centre - _UNLOADED_SHARE * to_foot), axis=-1) > 0
    # Three feet or more share the weight in too many ways to tell.
    return loaded if to_foot.shape[1] <= 2 else np.ones_like(loaded)


def _find_flight(lowest: Doubles, centre_height: Doubles, fps: float) -> Flags:
    rise = lowest - filters.baseline(lowest, round(_LONGEST_FLIGHT_S * fps / 2))
    fall = -np.gradient(np.gradient(centre_height, 1 / fps), 1 / fps)
    climb = np.gradient(lowest, 1 / fps)
    pushed = np.flatnonzero(fall < -_GRAVITY)
    flying = np.zeros(len(lowest), bool)
    for span in filters.spans((rise > _LEAP) | ((rise > _HOP) & (fall > _FREE_FALL))):
        # A flight reaches from where the lowest point leaves the ground to where it stops.
        start, stop = span.start, span.stop
        while start > 0 and climb[start - 1] > _TAKE_OFF_SPEED:
            start -= 1
        while stop < len(lowest) and climb[stop] < -_TAKE_OFF_SPEED:
            stop += 1
        # Only the ground can push the body up hard, so a recording that floats then is wrong.
        top = span.start + int(lowest[span].argmax())
        start = int(pushed[pushed < top].max(initial=start - 1)) + 1
        stop = int(pushed[pushed > top].min(initial=stop))
        ends = lowest[[max(start - 1, 0), min(stop, len(lowest) - 1)]]
        flying[start:stop] |= lowest[start:stop].max() > ends.mean() + _HOP
    return flying
