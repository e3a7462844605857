"""Carries a task that was tuned on one robot over to others, by dynamic similarity."""

import math
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy

# The legs that the tasks were tuned on: their length in m, and their mean kp as a share of
# weight times length.
_TUNED_BIPED, _TUNED_QUADRUPED = (0.637, 0.27), (0.425, 0.55)
_FULL_SPEED_LEG = 0.35  # m: shorter legs are asked for less
_FULL_TOUCH_WEIGHT = 100.0  # N: a lighter robot's contacts count from less than 1 N


class Size(NamedTuple):
    """The factors on tuned values. Each is 1 for the robot on which they were tuned."""

    length: float = 1.0
    time: float = 1.0
    speed: float = 1.0  # at most 1
    touch: float = 1.0  # of the forces that tell a contact, and at most 1
    softness: float = 1.0  # of the angle that asks for a given share of the robot's weight


def anatomy_of(robot: str) -> "Anatomy":
    from footfall_env_core.scene.anatomy import Anatomy  # It loads MuJoCo.

    return Anatomy.of(robot)


def size_of(anatomy: "Anatomy") -> Size:
    tuned_length, tuned_share = _TUNED_BIPED if anatomy.is_biped else _TUNED_QUADRUPED
    length, joints = anatomy.leg_length, anatomy.leg_joints or anatomy.scene.motor_names
    share = sum(map(anatomy.kp, joints)) / len(joints) / (anatomy.weight * length)
    size = Size(
        length=length / tuned_length,
        time=math.sqrt(length / tuned_length),
        speed=min(math.sqrt(length / _FULL_SPEED_LEG), 1.0),
        touch=min(anatomy.weight / _FULL_TOUCH_WEIGHT, 1.0),
        softness=min(max(math.sqrt(tuned_share / share), 0.5), 1.5),
    )
    return Size(*(float(f"{factor:.2g}") for factor in size))


def times(factor: float, *values: float) -> tuple[float, ...]:
    return tuple(scaled(factor, value) for value in values)


def scaled(factor: float, value: float) -> float:
    """The product, rounded to three figures, since users read it in config.toml."""
    return float(f"{factor * value:.3g}")
