"""Averages the strides of recorded walks or runs into one gait cycle."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from footfall_env_core import mirror, rotations
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError, listed
from footfall_env_core.state import Values

SAMPLES = 64  # of a cycle
_FPS = 50.0
_FEWEST_STRIDES = 2
# In shares of the standing height: the feet pass each other by this much, and a stride goes so far.
_LEAST_PASSING, _LEAST_STRIDE = 0.05, 0.25
_MOST_TURN = 0.6  # rad: of the heading within a stride, and of the stride from the heading
_LONGEST_S = 3.0
_LIKE_DURATION, _LIKE_SPEED = 1.2, 1.5  # A stride within these factors is of the same gait.


class Cycle(NamedTuple):
    """One stride, whose first sample is where the right foot begins to swing."""

    angles: Values  # (SAMPLES, joints), in rad
    frequency_hz: float
    speed: float  # m/s
    strides: int  # how many were averaged
    unused: tuple[str, ...]  # the clips that gave none of them


class _Stride(NamedTuple):
    clip: str
    duration_s: float
    speed: float
    angles: Values


def average_cycle(clips: Sequence[Clip], poser: Poser, offsets: Values) -> Cycle:
    """Average the straight, forward strides of the commonest gait, and their mirror images.

    `offsets` are each foot's place in the cycle, as `gait.alternating_feet` gives them.
    """
    found = [each for clip in clips for each in _strides(clip.resampled(_FPS), poser, offsets)]
    kept = max(([b for b in found if _are_alike(a, b)] for a in found), key=len, default=[])
    if len(kept) < _FEWEST_STRIDES:
        raise InputError(
            f"a style needs {_FEWEST_STRIDES} like strides that go straight forwards, and there "
            f"{'is 1' if kept else 'are none'} in {listed((clip.name for clip in clips), 10)}. "
            "It takes steady walking or running that covers ground, and so no treadmill's. "
            "`footfall motion preview` shows whether a clip was read rightly."
        )
    angles = np.mean([each.angles for each in kept], axis=0)
    if poser.scene.robot.mirror:
        rule = mirror.joints(poser.scene)
        angles = (angles + np.roll(angles, SAMPLES // 2, axis=0)[:, rule.source] * rule.sign) / 2
    durations, used = [each.duration_s for each in kept], {each.clip for each in kept}
    return Cycle(
        angles,
        frequency_hz=float(1 / np.mean(durations)),
        speed=float(np.average([each.speed for each in kept], weights=durations)),
        strides=len(kept),
        unused=tuple(clip.name for clip in clips if clip.name not in used),
    )


def _are_alike(a: _Stride, b: _Stride) -> bool:
    ratios = np.abs(np.log([a.duration_s / b.duration_s, a.speed / b.speed]))
    return bool((ratios < np.log([_LIKE_DURATION, _LIKE_SPEED])).all())


def _strides(clip: Clip, poser: Poser, offsets: Values) -> list[_Stride]:
    """The clip's straight, forward strides. Each runs from one mid-swing to the next."""
    qpos, height = clip.qpos, poser.scene.standing_qpos[2]
    (feet,) = poser.derive(["body_pos_w"], qpos, only=poser.feet)
    forward = rotations.rotate(qpos[:, 3:7], np.array([1.0, 0.0, 0.0]))
    heading = np.unwrap(np.arctan2(forward[:, 1], forward[:, 0]))
    ahead = feet[..., 0] * np.cos(heading)[:, None] + feet[..., 1] * np.sin(heading)[:, None]
    lead = ahead[:, offsets == 0].mean(axis=1) - ahead[:, offsets != 0].mean(axis=1)
    frames, strides = np.arange(clip.frames), []
    for start, end in pairwise(_passings(lead, _LEAST_PASSING * height)):
        first, last = round(start), round(end)
        travel, duration_s = qpos[last, :2] - qpos[first, :2], (end - start) / _FPS
        slant = np.angle(complex(*travel) * np.exp(-1j * heading[first : last + 1].mean()))
        is_straight = max(abs(slant), abs(heading[last] - heading[first])) < _MOST_TURN
        length = float(np.linalg.norm(travel))
        if is_straight and length > _LEAST_STRIDE * height and duration_s < _LONGEST_S:
            # Mid-swing is a quarter of the way into a cycle.
            at = start + (end - start) * ((np.arange(SAMPLES) / SAMPLES - 0.25) % 1)
            angles = np.transpose([np.interp(at, frames, joint) for joint in qpos[:, 7:].T])
            strides.append(_Stride(clip.name, duration_s, length / duration_s, angles))
    return strides


def _passings(lead: Values, margin: float) -> list[float]:
    """The times, in frames, at which `lead` rises through zero from -`margin` to `margin`."""
    clear = np.flatnonzero(np.abs(lead) > margin)
    return [
        behind + (ahead - behind) * lead[behind] / (lead[behind] - lead[ahead])
        for behind, ahead in pairwise(clear)
        if lead[behind] < 0 < lead[ahead]
    ]
