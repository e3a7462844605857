"""Sets a task's own gains on a robot's servos."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Gains
from footfall_env_core.robots import Robot


def set_gains(spec: Any, robot: Robot, gains: Mapping[str, Gains]) -> None:
    """A task may be given another robot, so joints that it lacks get a warning and no error."""
    stated = [motor.joints for motor in robot.motors if (motor.kp, motor.kd) != (None, None)]
    for name, entry in gains.items():
        try:
            servos = [servo for servo in spec.actuators if re.fullmatch(entry.joints, servo.name)]
        except re.error as error:
            raise InputError(f"gains.{name}.joints is not a regular expression: {error}.") from None
        if not servos:
            warnings.warn(f"gains.{name} is unused: no joint is {entry.joints!r}.", stacklevel=2)
        if any(re.fullmatch(joints, servo.name) for joints in stated for servo in servos):
            warnings.warn(f"gains.{name} replaces the robot description's gains.", stacklevel=2)
        for servo in servos:
            servo.set_to_position(kp=entry.kp, kv=entry.kd)
