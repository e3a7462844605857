"""Notices a clip without joint names that was made for another robot."""

import functools
from dataclasses import replace

from footfall_env_core.clips.formats.trial import Trial
from footfall_env_core.clips.poser import Poser
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot, robot_names
from footfall_env_core.scene import Scene, build_scene

_SMALL_EXCESS = 0.1  # rad, which a robot's own clips may have


@functools.cache
def built_in_scenes() -> dict[str, Scene]:
    return {name: build_scene(load_robot(name), Physics()) for name in robot_names()}


def check_robot(ours: Trial) -> None:
    """Most clips are for a built-in robot, so try those that have as many joints as this one."""
    joints, scenes = ours.poser.scene.joint_names, built_in_scenes()
    if any(scene.joint_names == joints for scene in scenes.values()):
        return
    possible = []
    for name, scene in scenes.items():
        if len(scene.joint_names) != len(joints):
            continue
        poser = Poser(scene)
        rivals = [replace(ours, poser=poser, joint_order=order) for order in ("mujoco", "isaac")]
        rival = min(rivals, key=lambda trial: trial.excess)
        if ours.fits_limits_better(rival) or ours.slides_less(rival):
            continue
        breaks_limits = ours.excess > _SMALL_EXCESS and rival.fits_limits_better(ours)
        if breaks_limits or rival.slides_less(ours):
            raise InputError(
                f"it names no joints, and they fit {name} far better than this robot. Retarget it. "
                "If it is this robot's after all, say so with --joint-order."
            )
        possible.append(name)
    if possible:
        ours.recording.warnings.append(
            f"it names no joints, and fits {' and '.join(possible)} too. It was assumed to be this "
            "robot's, which --joint-order confirms."
        )
