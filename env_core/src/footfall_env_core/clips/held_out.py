"""Keeps held-out motion out of training, under whatever name, format or cut it is also there."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from footfall_env_core.clips.clip import Clip, Doubles
from footfall_env_core.errors import InputError, listed

_NEAR_POSE = 0.1  # rad, as an RMS over the joints
# Two files of one recording differ by what resampling and repair do to a joint.
_SAME_ANGLES = 0.1  # of how far the joints stray from their means


def without_held_out(clips: Sequence[Clip], held_out: Sequence[Clip]) -> list[Clip]:
    """The clips that neither hold a held-out one nor lie within one. All have the same rate."""
    twins = dict(_found_in(clips, held_out))
    twins |= {index: other for other, index in _found_in(held_out, clips)}
    if len(twins) == len(clips):
        raise InputError("every clip is held out, which leaves none to train on.")
    pairs = [(clips[index].name, held_out[other].name) for index, other in sorted(twins.items())]
    if renamed := [f"{name} (as {other})" for name, other in pairs if name != other]:
        text = "these have the motion of a held-out clip, so they are left out of training too"
        warnings.warn(f"{text}: {listed(renamed, 10)}.", stacklevel=2)
    return [clip for index, clip in enumerate(clips) if index not in twins]


def _found_in(parts: Sequence[Clip], wholes: Sequence[Clip]) -> Iterator[tuple[int, int]]:
    """The indices of each part and each whole that has at least half of its frames.

    A part's liveliest frame is its most distinctive, so the two are lined up by that.
    """
    angles = [part.qpos[:, 7:] for part in parts]
    marks = [int(np.abs(np.diff(each, axis=0)).sum(axis=1).argmax()) for each in angles]
    poses = np.array([each[mark] for each, mark in zip(angles, marks, strict=True)])
    for index, clip in enumerate(wholes):
        whole = clip.qpos[:, 7:]
        squares = (poses**2).sum(axis=1)[:, None] + (whole**2).sum(axis=1) - 2 * poses @ whole.T
        for part in np.flatnonzero(squares.min(axis=1) < whole.shape[1] * _NEAR_POSE**2).tolist():
            if _matches(angles[part], whole, int(squares[part].argmin()) - marks[part]):
                yield part, index


def _matches(part: Doubles, whole: Doubles, start: int) -> bool:
    """Whether `whole` has at least half of `part`, were that to begin at its frame `start`."""
    theirs = whole[max(start, 0) : start + len(part)]
    ours = part[max(-start, 0) :][: len(theirs)]
    spread = np.abs(ours - ours.mean(axis=0)).mean()
    return 2 * len(ours) >= len(part) and np.abs(ours - theirs).mean() <= _SAME_ANGLES * spread
