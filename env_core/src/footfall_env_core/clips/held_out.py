"""Keeps held-out clips out of training, under whatever name or format they are also there."""

import warnings
from collections.abc import Sequence

import numpy as np

from footfall_env_core.clips.clip import Clip
from footfall_env_core.errors import InputError, listed

# Two files of one recording differ by a frame at an end, and by what resampling does to a joint.
_SPARE_FRAMES = 2
_SAME_ANGLES = 0.1  # of how far the joints stray from their means


def without_held_out(clips: Sequence[Clip], held_out: Sequence[Clip]) -> list[Clip]:
    """The clips that are no copy of a held-out one. All have the same rate."""
    kept, renamed = [], []
    for clip in clips:
        twins = [other.name for other in held_out if _is_same_motion(clip, other)]
        if not twins:
            kept.append(clip)
        elif clip.name not in twins:
            renamed.append(f"{clip.name} (as {twins[0]})")
    if not kept:
        raise InputError("every clip is held out, which leaves none to train on.")
    if renamed:
        text = "these have the motion of a held-out clip, so they are left out of training too"
        warnings.warn(f"{text}: {listed(renamed, 10)}.", stacklevel=2)
    return kept


def _is_same_motion(one: Clip, other: Clip) -> bool:
    if abs(one.frames - other.frames) > _SPARE_FRAMES:
        return False
    frames = min(one.frames, other.frames)
    ours, theirs = one.qpos[:frames, 7:], other.qpos[:frames, 7:]
    spread = np.abs(ours - ours.mean(axis=0)).mean()
    return bool(np.abs(ours - theirs).mean() <= _SAME_ANGLES * spread)
