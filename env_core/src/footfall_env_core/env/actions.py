"""What an action means for each joint: its scale, and the range that it is clipped to."""

import numpy as np

from footfall_env_core.scene import Scene
from footfall_env_core.state import Values, robot_constants
from footfall_env_core.task import Task
from footfall_env_core.term import enabled


def action_scale(task: Task, scene: Scene) -> Values:
    """Radians for each unit of action."""
    torque, kp = scene.model.actuator_forcerange[:, 1], scene.model.actuator_gainprm[:, 0]
    if not task.actions.per_motor:
        return np.full(len(kp), task.actions.scale)
    stated = zip(scene.robot.stated(scene.joint_names), torque, strict=True)
    torque = np.array([motor.get("action_torque", limit) for motor, limit in stated])
    return np.asarray(task.actions.scale * (torque / kp))


def action_bounds(task: Task, scene: Scene) -> Values:
    """(joints, 2): the lowest and highest actions.

    Actions reach the joints' limits. Where an event moves the targets, or targets are not clipped,
    an action may go as far either way as the farther limit is.
    """
    (robot,) = robot_constants(scene)
    reach = robot["joint_limits"] - robot["default_pose"][:, None]
    events = enabled(task.events).values()
    if not task.actions.clip_targets or any(event.on == "action" for event in events):
        reach = np.abs(reach).max(axis=1, keepdims=True) * (-1, 1)
    return np.asarray(reach / action_scale(task, scene)[:, None])
