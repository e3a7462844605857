"""Leads into a clip from standing and back out of it, as a robot's controller needs."""

import math
from dataclasses import replace

import numpy as np

from footfall_env_core import vectors
from footfall_env_core.clips.clip import Clip, Doubles, Repair
from footfall_env_core.clips.poser import Poser
from footfall_env_core.scene import Scene

# A pose is far from standing beyond any of these.
_FAR_JOINT, _FAR_TILT = 0.5, 0.3  # rad
_FAR_HEIGHT = 0.15  # of the standing height
_BLEND_SPEED = 1.0  # rad/s, the mean of the joint that has farthest to go
_SHORTEST_BLEND_S = 1.0


def blend_with_standing(clip: Clip, poser: Poser) -> Clip:
    """The clip with a slow blend before and after it, at each end that is far from standing."""
    before = _blend(clip.qpos[0], poser, clip.fps)[::-1]
    after = _blend(clip.qpos[-1], poser, clip.fps)
    added = [
        f"added {len(frames) / clip.fps:.1f} s {where}"
        for frames, where in ((before, "from standing"), (after, "back to standing"))
        if len(frames)
    ]
    if not added:
        return clip
    repair = clip.repair and Repair((*clip.changes, *added), clip.repair.recorded or clip)
    notes = (*clip.file_warnings, f"{', and '.join(added)}.")
    qpos = np.concatenate([before, clip.qpos, after])
    return replace(clip, qpos=qpos, repair=repair, file_warnings=notes)


def standing_under(qpos: Doubles, scene: Scene) -> Doubles:
    """The default pose, on the ground at this pose's place and with its heading."""
    standing = scene.standing_qpos.astype(float)
    standing[:2], standing[3:7] = qpos[:2], vectors.yaw_part(tuple(qpos[3:7]))
    return standing


def _blend(pose: Doubles, poser: Poser, fps: float) -> Doubles:
    """The frames after `pose` on its way to standing, or none if it is near that already."""
    standing = standing_under(pose, poser.scene)
    standing[3:7] *= math.copysign(1, standing[3:7] @ pose[3:7])
    joint_gap = np.abs(pose[7:] - standing[7:]).max()
    tilt = vectors.angle_between(tuple(pose[3:7]), tuple(standing[3:7]))
    height_gap = abs(pose[2] / standing[2] - 1)
    if joint_gap <= _FAR_JOINT and tilt <= _FAR_TILT and height_gap <= _FAR_HEIGHT:
        return np.empty((0, len(pose)))
    frames = round(fps * max(_SHORTEST_BLEND_S, max(joint_gap, tilt) / _BLEND_SPEED))
    share = (1 - np.cos(np.linspace(0, np.pi, frames + 1)))[:, None] / 2
    qpos = pose + share * (standing - pose)
    qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)
    # The body moves over the feet, which stay where they are on average, and on the ground.
    heights, bodies = poser.derive(["foot_height", "body_pos_w"], qpos)
    middle, lowest = bodies[:, poser.feet, :2].mean(axis=1), heights.min(axis=1)
    qpos[:, :2] -= middle - middle[0]
    qpos[:, 2] -= lowest - (1 - share[:, 0]) * lowest[0]
    return np.asarray(qpos[1:])
