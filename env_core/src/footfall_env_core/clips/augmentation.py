"""Makes more clips to train on out of those that a task has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.clips.clip import Clip
from footfall_env_core.motion.reference import Motion
from footfall_env_core.scene import Scene

_ROOT_SIGNS = (1, -1, 1, 1, -1, 1, -1)  # of a position and a quaternion, in a left-right mirror


def augmented(clips: Sequence[Clip], motion: Motion, scene: Scene) -> list[Clip]:
    """The clips, followed by the copies that `motion` asks for."""
    found = list(clips)
    for speed in motion.speeds:
        found += [_at_speed(clip, speed) for clip in clips if clip.frames - 1 >= speed]
    if motion.mirror:
        joints = mirror.joints(scene)
        columns = [*range(7), *np.add(7, joints.source)]
        signs = np.array([*_ROOT_SIGNS, *joints.sign])
        found += [replace(clip, qpos=clip.qpos[:, columns] * signs) for clip in found]
    return found


def _at_speed(clip: Clip, speed: float) -> Clip:
    return replace(clip, fps=clip.fps * speed).resampled(clip.fps)
