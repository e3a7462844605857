"""The stick figure of the person from whom a clip was retargeted."""

from typing import Any

import numpy as np

from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.repair.filters import blur
from footfall_env_core.rotations import rotate
from footfall_env_core.scene import Scene

FIGURE_RGB = (0.95, 0.5, 0.12)
_DISTANCE = 1.25  # from the robot, in heights of its base
_TURN_S = 0.8  # as slowly as a video's camera turns


def figure_beside(clip: Clip, scene: Scene, azimuth: float) -> Any:
    """The ends of its bones in each of the clip's frames, or None if the clip has no person.

    It is on the robot's right for a camera at `azimuth` degrees from the robot's front.
    """
    if (source := clip.retargeting) is None:
        return None
    frames = np.round(np.arange(clip.frames) * source.fps / clip.fps).astype(int)
    east, north, _ = blur(rotate(clip.qpos[:, 3:7], (1, 0, 0)), _TURN_S * clip.fps).T
    bearing = np.arctan2(north, east) + np.radians(azimuth + 90)
    side = np.column_stack([np.cos(bearing), np.sin(bearing), 0 * bearing])
    shift = _DISTANCE * scene.standing_qpos[2] * side
    return source.figure[frames.clip(max=len(source.figure) - 1)] + shift[:, None, None]
