"""Each env's servos and motors, as the properties of PhysX's joints. It counts in degrees."""

import math
from typing import Any

import numpy as np

from footfall_env_backends.common.model_fields import motor_fields
from footfall_env_backends.common.motors import SpeedLimit, servo_gains, servo_torques
from footfall_env_core.backend import Floats, Ids, MotorParameters, Parameters
from footfall_env_core.scene import Scene

Columns = dict[str, Any]  # values by the name of PhysX's attribute

_PER_DEGREE = math.radians(1)


def drive_columns(kp: Any, kd: Any, dt: float) -> Columns:
    """A drive's gains. Its spring acts at a substep's end, which adds dt * kp of damping."""
    return {"jointStiffness": kp * _PER_DEGREE, "jointDamping": (kd - dt * kp) * _PER_DEGREE}


class Servos:
    def __init__(self, scene: Scene, num_envs: int) -> None:
        self._model = model = scene.model
        self._dt = model.opt.timestep
        shape = (num_envs, len(scene.joint_names))
        self._kp, self._kd, self._torque = np.zeros((3, *shape), np.float32)
        joint_limits = np.where(model.jnt_actfrclimited, model.jnt_actfrcrange[:, 1], np.inf)
        self._joint_limit = joint_limits[1:]
        self._limit = None if scene.no_load_speed is None else SpeedLimit(scene, num_envs)
        self._springs = model.jnt_stiffness[1:]
        self._line: tuple[Any, Any] = (0.0, self._kd)  # the last substep's added torque, and kd

    @property
    def need_state(self) -> bool:
        """Whether `for_substep` has anything to do."""
        return self._limit is not None or bool(self._springs.any())

    def set_parameters(self, ids: Ids, parameters: Parameters) -> Columns:
        self._kp[ids], self._kd[ids] = servo_gains(self._model, parameters)
        if self._limit is not None:
            self._limit.set_parameters(ids, parameters)
        return drive_columns(self._kp[ids], self._kd[ids], self._dt)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> Columns:
        fields = motor_fields(self._model, motors)
        self._torque[ids] = np.minimum(fields["actuator_forcerange"][..., 1], self._joint_limit)
        if self._limit is not None:
            self._limit.set_motors(ids, motors)
        return {
            "jointMaxForce": self._torque[ids],
            "jointArmature": fields["dof_armature"][:, 6:],
            "jointStaticFriction": fields["dof_frictionloss"][:, 6:],
            "jointDynamicFriction": fields["dof_frictionloss"][:, 6:],
            "jointViscousFriction": fields["dof_damping"][:, 6:] * _PER_DEGREE,
        }

    def for_substep(self, targets: Floats, angles: Floats, rates: Floats) -> Columns:
        """One substep's joint columns, with springs and the torque-speed limit emulated.

        PhysX has no joint springs, and its own torque-speed envelope also weakens braking.
        """
        columns = {"jointPositionTarget": np.degrees(targets)}
        if self._limit is not None:
            self._line = added, kd = self._limit.servos(targets, angles, rates)
            shift = np.divide(added, self._kp, out=np.zeros_like(added), where=self._kp > 0)
            columns["jointPositionTarget"] += np.degrees(shift)
            columns["jointDamping"] = drive_columns(self._kp, kd, self._dt)["jointDamping"]
        if self._springs.any():
            columns["jointActuationForce"] = self._springs * (self._model.qpos_spring[7:] - angles)
        return columns

    def torques(self, targets: Floats, angles: Floats, rates: Floats) -> Any:
        """The servo law's torques after the last substep, since PhysX reports none."""
        added, kd = self._line
        wanted = added + servo_torques(self._kp, kd, targets, angles, rates, self._dt)
        return np.clip(wanted, -self._torque, self._torque)
