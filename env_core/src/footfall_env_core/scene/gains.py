"""Sets a task's own gains on a robot's servos."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Gains
from footfall_env_core.robots import Robot, match_names


def set_gains(spec: Any, robot: Robot, gains: Mapping[str, Gains]) -> None:
    names = [servo.name for servo in spec.actuators]
    stated = [motor.joints for motor in robot.motors if (motor.kp, motor.kd) != (None, None)]
    for name, entry in gains.items():
        if entry.kp is None and entry.kd is None:
            raise InputError(f"gains.{name} needs a kp, a kd or both.")
        try:
            servos = [spec.actuators[joint] for joint in match_names(entry.joints, names, "joint")]
        except InputError as error:
            if not entry.optional:
                raise InputError(f"gains.{name}.joints must match whole names: {error}") from None
            warnings.warn(f"gains.{name} is unused: {error}", stacklevel=2)
            continue
        if any(re.fullmatch(joints, servo.name) for joints in stated for servo in servos):
            warnings.warn(f"gains.{name} replaces the robot description's gains.", stacklevel=2)
        for servo in servos:
            kd = -servo.biasprm[2] if entry.kd is None else entry.kd
            servo.set_to_position(kp=entry.kp or servo.gainprm[0], kv=kd)
