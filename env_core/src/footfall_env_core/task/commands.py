"""The velocity commands that a task draws."""

from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core.state import Values
from footfall_env_core.task import Task
from footfall_env_core.term import with_role

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def command_ranges(task: Task, scene: "Scene") -> Values | None:
    """(3, 2): the least and the greatest (vx, vy, yaw rate), or None if the task draws none."""
    events = list(with_role(task.events, "draws_command").values())
    parameters = events[-1].parameters if events else {}
    limits = parameters.get("limits", ())
    limits = np.array(limits(scene) if callable(limits) else limits, float)
    if limits.shape != (3,):
        return None
    return np.stack([-limits * (parameters.get("backward_share", 1.0), 1, 1), limits], axis=1)
