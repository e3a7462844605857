"""A robot is one model file and one small description."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.settings import NonNegative, Positive
from footfall_env_core.system.text_files import read_toml

_FOLDER = Path(__file__).parent

# A motor that states no gains acts on its own rotor as an overdamped 10 Hz spring.
_NATURAL_FREQUENCY = 2 * math.pi * 10
_DAMPING_RATIO = 2.0


class Motor(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    joints: str  # a regular expression over joint names
    torque: Positive
    armature: Positive
    kp: Positive | None = None
    kd: NonNegative | None = None

    @property
    def gains(self) -> tuple[float, float]:
        kp = self.armature * _NATURAL_FREQUENCY**2
        kd = 2 * _DAMPING_RATIO * self.armature * _NATURAL_FREQUENCY
        return (kp if self.kp is None else self.kp, kd if self.kd is None else self.kd)


class Robot(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str
    feet: list[str]  # for each foot, a regular expression over the names of its shapes
    motors: list[Motor]
    default_pose: dict[str, float] = {}
    mirror: list[tuple[str, str]] = []  # parts of names that swap between left and right
    visuals: str | None = None  # a model whose meshes playback shows; by default, `model`


def robot_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_robot(name: str) -> Robot:
    """A built-in robot, or the one that a `.toml` file describes."""
    is_file = name.lower().endswith(".toml")
    if not is_file and name not in robot_names():
        raise unknown_name("robot", name, robot_names())
    path = Path(name) if is_file else _FOLDER / f"{name}.toml"
    try:
        robot = msgspec.convert(read_toml(path), Robot)
    except msgspec.ValidationError as error:
        raise InputError(f"cannot read the robot description {path}: {error}") from None
    if not robot.feet:
        raise InputError(f"the robot description {path} names no feet.")
    folder = path.absolute().parent
    model, visuals = (str(folder / file) for file in (robot.model, robot.visuals or robot.model))
    return msgspec.structs.replace(robot, model=model, visuals=visuals)


def match_names(pattern: str, names: Sequence[str], kind: str) -> list[int]:
    """The indices of the names that a regular expression matches in full. At least one."""
    try:
        found = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
    except re.error as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}.") from None
    if not found:
        raise unknown_name(kind, pattern, names)
    return found
