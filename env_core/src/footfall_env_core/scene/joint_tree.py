"""How a model's joints hang from one another. All numbers are MuJoCo's joint ids."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def joint_parents(model: Any) -> list[int]:
    """For each joint, the next one towards the base. The free joint, 0, has -1."""
    return [-1, *(int(model.dof_jntid[dof]) for dof in model.dof_parentid[6:])]


def children_of(parents: list[int], joint: int) -> list[int]:
    return [child for child, parent in enumerate(parents) if parent == joint]


def path_to(model: Any, joint: int) -> list[int]:
    """The hinges from the base down to this one."""
    if joint <= 0:
        return []
    return [*path_to(model, int(model.dof_jntid[model.dof_parentid[joint + 5]])), joint]


def joint_above(model: Any, geom: int) -> int:
    """The last joint between the world and a shape."""
    return joint_moving(model, model.geom_bodyid[geom])


def joint_moving(model: Any, body: int) -> int:
    """The last joint between the world and a body."""
    body = model.body_weldid[body]
    return int(model.body_jntadr[body] + model.body_jntnum[body] - 1)


def joint_ranges(model: Any, unlimited: float = np.inf) -> NDArray[np.float64]:
    """(hinges, 2): the lowest and highest angles, which are ±`unlimited` where there are none."""
    return np.where(model.jnt_limited[1:, None], model.jnt_range[1:], (-unlimited, unlimited))
