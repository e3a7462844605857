"""A robot is one model file and one small description."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.robots.menagerie import PREFIX, model_path
from footfall_env_core.settings import NonNegative, Positive
from footfall_env_core.system.text_files import read_toml

_FOLDER = Path(__file__).parent

# A motor that states no gains acts on its own rotor as an overdamped 10 Hz spring.
NATURAL_FREQUENCY = 2 * math.pi * 10
_DAMPING_RATIO = 2.0


class Motor(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    joints: str  # a regular expression over joint names
    torque: Positive | None = None
    armature: Positive | None = None
    kp: Positive | None = None
    kd: NonNegative | None = None
    speed: Positive | None = None  # with no load, in rad/s at the joint
    action_torque: Positive | None = None  # stands in for `torque` in `Actions.per_motor`


class Servo(NamedTuple):
    """What the description's `motors` come to for one joint."""

    torque: float
    armature: float
    kp: float
    kd: float


class Tracking(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The bodies by which a humanoid follows a clip, by their exact names."""

    anchor: str  # the torso, from which the others are measured
    bodies: list[str]
    hands: list[str] = []

    def __post_init__(self) -> None:
        for name in (self.anchor, *self.hands):
            if name not in self.bodies:
                raise ValueError(f"{name!r} must also be among `bodies`")
        if twice := [name for name in self.bodies if self.bodies.count(name) > 1]:
            raise ValueError(f"`bodies` has {twice[0]!r} twice")


class Robot(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    model: str
    feet: list[str]  # for each foot, a regular expression over the names of its shapes
    motors: list[Motor]
    default_pose: dict[str, float] = {}
    mirror: list[tuple[str, str]] = []  # parts of names that swap between left and right
    visuals: str | None = None  # a model whose meshes playback shows; by default, `model`
    tracking: Tracking | None = None
    # Whether a foot's force is that on its whole body, which may be the shin too.
    foot_contact: Literal["body", "shapes"] = "body"

    @property
    def has_speeds(self) -> bool:
        """Whether any motor has a no-load speed, which `Physics.torque_speed_limit` needs."""
        return any(motor.speed is not None for motor in self.motors)

    def servos(self, joints: Sequence[str]) -> list[Servo]:
        return list(map(_servo, joints, self.stated(joints)))

    def speeds(self, joints: Sequence[str]) -> list[float | None]:
        """Each joint's no-load speed, where the description gives one."""
        return [fields.get("speed") for fields in self.stated(joints)]

    def stated(self, joints: Sequence[str]) -> list[dict[str, float]]:
        """The fields that `motors` give each joint.

        A later entry changes the fields it sets. With torque and armature, it starts anew.
        """
        stated: list[dict[str, float]] = [{} for _ in joints]
        for motor in self.motors:
            fields = msgspec.to_builtins(motor)
            for index in match_names(fields.pop("joints"), joints, "joint"):
                is_whole = motor.torque is not None and motor.armature is not None
                stated[index] = fields if is_whole else stated[index] | fields
        return stated


def _servo(joint: str, fields: dict[str, float]) -> Servo:
    if not fields:
        raise InputError(f"joint {joint!r} has no motor in the robot's description.")
    if lacking := [key for key in ("torque", "armature") if key not in fields]:
        raise InputError(f"no entry of `motors` gives joint {joint!r} its {' or '.join(lacking)}.")
    if not all(map(math.isfinite, (fields["armature"], fields.get("kp", 0), fields.get("kd", 0)))):
        raise InputError(f"the armature and gains of joint {joint!r} must be finite.")
    kp = fields["armature"] * NATURAL_FREQUENCY**2
    kd = 2 * _DAMPING_RATIO * fields["armature"] * NATURAL_FREQUENCY
    return Servo(fields["torque"], fields["armature"], fields.get("kp", kp), fields.get("kd", kd))


def robot_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_robot(name: str) -> Robot:
    """A built-in robot, or the one that a `.toml` file describes."""
    is_file = name.lower().endswith(".toml")
    if name.startswith(PREFIX) or name.lower().endswith((".xml", ".urdf", ".mjcf")):
        raise InputError(
            f"{name} is a model, and a robot needs a description. "
            f"Draft one with `footfall robot init {name}`."
        )
    if not is_file and name not in robot_names():
        raise unknown_name("robot", name, robot_names())
    path = Path(name) if is_file else _FOLDER / f"{name}.toml"
    fields = read_toml(path)
    if str(fields.get("model")).lower().endswith(".urdf"):
        fields.setdefault("foot_contact", "shapes")  # Its foot links merge into the shins.
    try:
        robot = msgspec.convert(fields, Robot)
    except msgspec.ValidationError as error:
        raise InputError(f"cannot read the robot description {path}: {error}") from None
    if not robot.feet:
        raise InputError(f"the robot description {path} names no feet.")
    folder = path.absolute().parent
    model = model_path(robot.model, folder)
    visuals = model_path(robot.visuals, folder) if robot.visuals else model
    return msgspec.structs.replace(robot, model=str(model), visuals=str(visuals))


def mirrored_name(name: str, swaps: Sequence[tuple[str, str]]) -> str:
    """The partner's name, by a pair that holds the whole name, or else the first that applies."""
    directions = [direction for a, b in swaps for direction in ((a, b), (b, a))]
    directions.sort(key=lambda direction: direction[0] != name)
    return next((name.replace(a, b) for a, b in directions if a in name), name)


def pattern_of(names: Iterable[str]) -> str:
    return "|".join(map(re.escape, names))


def match_names(pattern: str, names: Sequence[str], kind: str) -> list[int]:
    """The indices of the names that a regular expression matches in full. At least one."""
    try:
        found = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
    except re.error as error:
        raise InputError(f"{pattern!r} is not a regular expression: {error}.") from None
    if not found:
        raise unknown_name(kind, pattern, names)
    return found
