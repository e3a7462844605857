"""Fills in the joints that a clip of a simpler robot lacks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from footfall_env_core.clips.clip import Clip, Doubles
from footfall_env_core.clips.formats.recording import OTHER_ROBOT
from footfall_env_core.errors import InputError, listed
from footfall_env_core.scene import Scene
from footfall_env_core.scene.anatomy import Anatomy


def on_all_joints(angles: Doubles, names: Sequence[str], scene: Scene) -> tuple[Doubles, list[str]]:
    """The angles of each of the robot's joints, from those of the named ones, and any warning."""
    absent = [name for name in scene.motor_names if name not in names]
    if absent and (needed := [name for name in Anatomy(scene).leg_joints if name in absent]):
        raise InputError(f"it lacks the robot's joint {listed(needed, 4)}. {OTHER_ROBOT}")
    whole = np.tile(scene.default_pose, (len(angles), 1))
    for column, name in enumerate(names):
        if name in scene.joint_names:
            whole[:, scene.joint_names.index(name)] = angles[:, column]
    if scene.linkages and np.isfinite(whole).all():
        whole = np.array([scene.linkages.close(frame, may_yield=True) for frame in whole])
    notes = [f"it lacks the joints {listed(absent, 4)}, which stay in the default pose."]
    return whole, notes if absent else []


def for_robot(clip: Clip, scene: Scene) -> Clip:
    """A clip of a robot with more joints, or with fewer, as this robot's."""
    if set(scene.joint_names) <= set(clip.joint_names):
        return clip.with_joints(scene.joint_names)
    angles, notes = on_all_joints(clip.qpos[:, 7:], clip.joint_names, scene)
    repair = clip.repair
    if repair and repair.recorded:
        repair = replace(repair, recorded=for_robot(repair.recorded, scene))
    return replace(
        clip,
        joint_names=scene.joint_names,
        qpos=np.hstack([clip.qpos[:, :7], angles]),
        file_warnings=(*clip.file_warnings, *notes),
        repair=repair,
    )
