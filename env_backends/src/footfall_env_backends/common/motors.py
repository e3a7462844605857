"""The motor model, for adapters that step an engine one substep at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.backend import Floats, Ids, MotorParameters, Parameters
from footfall_env_core.physics import STALL_RATIO
from footfall_env_core.scene import Scene

Values = NDArray[Any]

_ALL = slice(None)


def servo_gains(model: Any, parameters: Parameters) -> tuple[Values, Values]:
    """The kp and the kd of each env's servos."""
    kp, kd = -model.actuator_biasprm[:, 1:3].T
    return kp * parameters.kp_scale, kd * parameters.kd_scale


def late_targets(targets: Any, earlier: Any, delay_s: Any, substep: int, dt: float) -> Any:
    """What the servos hold in one substep of `step_late`. The arrays are NumPy's or torch's."""
    share = (delay_s / dt - substep).clip(0, 1)
    return targets + share[:, None] * (earlier - targets)


def servo_torques(kp: Any, kd: Any, targets: Any, angles: Any, rates: Any, dt: float) -> Any:
    """The last substep's torques before any limit, from the state after it."""
    return kp * (targets - angles + dt * rates) - kd * rates


class SpeedLimit:
    """Each env's servos and torque-speed lines.

    On its line, a motor is a constant torque less a damper. An engine that is given it so takes
    the damper implicitly. Clipping the torque instead would make a light limb chatter.
    """

    def __init__(self, scene: Scene, num_envs: int) -> None:
        assert scene.no_load_speed is not None
        self._model, self._speed = scene.model, scene.no_load_speed
        shape = (num_envs, len(scene.joint_names))
        self.kp, self.kd, self.stall, self.slope = np.zeros((4, *shape))
        self.set_parameters(np.arange(num_envs), Parameters.nominal(scene, num_envs))
        self.set_motors(np.arange(num_envs), MotorParameters.nominal(scene, num_envs))

    def set_parameters(self, ids: Ids, parameters: Parameters) -> None:
        self.kp[ids], self.kd[ids] = servo_gains(self._model, parameters)

    def set_motors(self, ids: Ids, motors: MotorParameters) -> None:
        self.stall[ids] = STALL_RATIO * self._model.actuator_forcerange[:, 1] * motors.torque_scale
        self.slope[ids] = self.stall[ids] / self._speed

    def servos(
        self, targets: Floats, angles: Values, rates: Values, ids: Ids | slice = _ALL
    ) -> tuple[Values, Values]:
        """The torque to add to each servo's in one substep, and the kd that it should have."""
        with np.errstate(all="ignore"):  # An env may have diverged.
            spring = self.kp[ids] * (targets - angles)
            return limit_speed(spring, rates, self.kd[ids], self.stall[ids], self.slope[ids])


def limit_speed(spring: Any, rates: Any, kd: Any, stall: Any, slope: Any) -> tuple[Any, Any]:
    """`SpeedLimit.servos`, from kp times each error. The arrays are NumPy's or torch's."""
    # The torque that the motor would give at rest, from the voltage that this one takes.
    drive = spring + (slope - kd) * rates
    is_limited = abs(drive) > stall
    return is_limited * (drive.clip(-stall, stall) - spring), kd + is_limited * (slope - kd)
