"""What an action means for each motor: its scale, and the range that it is clipped to."""

import numpy as np

from footfall_env_core.scene import Scene
from footfall_env_core.state import Values, robot_constants
from footfall_env_core.task import Task
from footfall_env_core.term import enabled


def action_scale(task: Task, scene: Scene) -> Values:
    """Radians for each unit of action."""
    model, motors = scene.model, scene.motor_joints
    if not task.actions.per_motor:
        return np.full(len(motors), task.actions.scale)
    stated = scene.stated("action_torque")
    torque = np.where(np.isnan(stated), model.actuator_forcerange[:, 1], stated)[motors]
    return np.asarray(task.actions.scale * (torque / model.actuator_gainprm[motors, 0]))


def action_bounds(task: Task, scene: Scene) -> Values:
    """(motors, 2): the lowest and highest actions.

    Actions reach the joints' limits. Where an event moves the targets, or targets are not clipped,
    an action may go as far either way as the farther limit is.
    """
    (robot,) = robot_constants(scene)
    at_zero = robot["default_pose"] - robot["encoder_offset"]
    reach = (robot["joint_limits"] - at_zero[:, None])[scene.motor_joints]
    events = enabled(task.events).values()
    if not task.actions.clip_targets or any(event.on == "action" for event in events):
        reach = np.abs(reach).max(axis=1, keepdims=True) * (-1, 1)
    return np.asarray(reach / action_scale(task, scene)[:, None])
