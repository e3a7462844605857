"""The orders in which other programs list a robot's joints, from its kinematic tree."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.scene import Scene
from footfall_env_core.scene.joint_tree import path_to

_ARM_JOINTS, _WRIST_JOINTS = 7, 3


def columns_of(scene: Scene, order: str) -> NDArray[np.intp]:
    """For each column of a file in this order, the joint that it holds.

    "mujoco" is depth-first. "isaac" is breadth-first with siblings sorted by name, as Isaac Lab
    imports a URDF. "breadth-first" keeps the siblings in the model's order.
    """
    chains, names = _chains(scene.model), scene.joint_names
    keys: dict[str, Callable[[int], Any]] = {
        "mujoco": lambda joint: joint,
        "isaac": lambda joint: (len(chains[joint]), [names[above] for above in chains[joint]]),
        "breadth-first": lambda joint: len(chains[joint]),
    }
    return np.array(sorted(range(len(chains)), key=keys[order]))


def wrists(scene: Scene) -> list[int]:
    """The last three joints of each arm, which is a limb of seven joints that bears no foot."""
    model, chains = scene.model, _chains(scene.model)
    feet = {model.body_weldid[model.geom_bodyid[geoms[0]]] for geoms in scene.foot_geoms}
    inner = {joint for chain in chains for joint in chain[:-1]}
    limbs = [chain for chain in chains if chain[-1] not in inner]
    found = []
    for limb in limbs:
        own = [joint for joint in limb if sum(joint in other for other in limbs) == 1]
        if len(own) == _ARM_JOINTS and model.jnt_bodyid[1 + limb[-1]] not in feet:
            found += own[-_WRIST_JOINTS:]
    return found


def _chains(model: Any) -> list[list[int]]:
    """For each joint, the joints from the root down to it."""
    # A clip's columns leave out the free joint.
    return [[joint - 1 for joint in path_to(model, end)] for end in range(1, model.njnt)]
