"""Turns each ball joint, such as a connecting rod's, into three hinges, which every engine has."""

from typing import Any

import mujoco
import numpy as np

from footfall_env_core.rotations import to_matrix

_BALL = mujoco.mjtJoint.mjJNT_BALL
_COPIED = ("pos", "armature", "damping", "frictionloss", "stiffness")


def split_ball_joints(spec: Any) -> None:
    """The hinges are NAME_x, NAME_y and NAME_z. Each has the ball's limit, either way."""
    balls = [joint for joint in spec.joints if joint.type == _BALL]
    driven = {actuator.target for actuator in spec.actuators}
    # One that has a motor stays, and is refused by name.
    if not (balls := [ball for ball in balls if ball.name not in driven or not ball.name]):
        return
    model = spec.compile()
    starts = sorted((int(model.jnt_qposadr[ball.id]) for ball in balls), reverse=True)
    keys = []
    for key in map(model.key, range(model.nkey)):
        qpos = key.qpos.tolist()
        for start in starts:
            qpos[start : start + 4] = _turns(qpos[start : start + 4])
        keys.append((key.name, qpos))
    for key in spec.keys:
        spec.delete(key)
    for ball, is_limited in [(ball, model.jnt_limited[ball.id]) for ball in balls]:
        body, name, reach = ball.parent, ball.name or ball.parent.name, ball.range[1]
        hinges = [ball, body.add_joint(), body.add_joint()]
        for hinge, letter, axis in zip(hinges, "xyz", np.eye(3), strict=True):
            for field in _COPIED:
                setattr(hinge, field, getattr(ball, field))
            if ball.frame is not None:
                hinge.set_frame(ball.frame)
            hinge.type, hinge.name, hinge.axis = (
                mujoco.mjtJoint.mjJNT_HINGE,
                f"{name}_{letter}",
                axis,
            )
            hinge.limited, hinge.range = int(is_limited), (-reach * is_limited, reach * is_limited)
            hinge.ref = hinge.springref = 0
    for name, qpos in keys:
        spec.add_key(name=name, qpos=qpos)


def _turns(quat: list[float]) -> list[float]:
    """A rotation as turns about x, then the new y, then the new z."""
    turn = to_matrix(np.array(quat) / np.linalg.norm(quat))
    about_x, about_z = np.arctan2(-turn[1, 2], turn[2, 2]), np.arctan2(-turn[0, 1], turn[0, 0])
    return [float(about_x), float(np.arcsin(turn[0, 2].clip(-1, 1))), float(about_z)]
