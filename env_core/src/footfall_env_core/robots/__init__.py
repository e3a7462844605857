"""A robot is one model file and one small description."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.robots.menagerie import PREFIX, model_path
from footfall_env_core.settings import NonNegative, Positive
from footfall_env_core.system.text_files import read_toml

_FOLDER = Path(__file__).parent
BUILT_IN_PREFIX = "footfall:"  # of a `model` that is a built-in robot's

# A motor that states no gains acts on its own rotor as an overdamped 10 Hz spring.
NATURAL_FREQUENCY = 2 * math.pi * 10
_DAMPING_RATIO = 2.0

# What a draft may have made up about a robot.
Invention = Literal["torque", "range", "armature", "mass", "inertia"]
_Offset = Annotated[float, msgspec.Meta(ge=-0.5, le=0.5)]  # More is degrees, or another zero.
_Latency = Annotated[float, msgspec.Meta(ge=0, le=0.3)]  # More is milliseconds.


class Motor(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    joints: str  # a regular expression over joint names
    torque: Positive | None = None
    armature: Positive | None = None
    kp: Positive | None = None
    kd: NonNegative | None = None
    speed: Positive | None = None  # with no load, in rad/s at the joint
    action_torque: Positive | None = None  # stands in for `torque` in `Actions.per_motor`
    # These three replace the model's.
    range: tuple[float, float] | None = None  # rad
    friction: NonNegative | None = None  # N m
    damping: NonNegative | None = None  # N m s/rad
    encoder_offset: _Offset | None = None  # the reading less the true angle, in rad


class Passive(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Joints that have no motor, and so no action. A figure that is set replaces the model's."""

    joints: str
    range: tuple[float, float] | None = None
    armature: NonNegative | None = None
    friction: NonNegative | None = None
    damping: NonNegative | None = None
    stiffness: NonNegative | None = None  # of a spring, in N m/rad
    rest_angle: float | None = None  # at which that spring is slack
    # Its angle is `ratio` times that of the joint which it `follows`, plus `offset`.
    follows: str | None = None
    ratio: float | None = None
    offset: float | None = None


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
    passive: list[Passive] = []
    latency_s: _Latency | None = None  # from a target being sent until the servos see it
    # The point of the model's base at which its height and velocity are measured, in m.
    base_origin: tuple[float, float, float] | None = None
    inertia_from_shapes: str | None = None  # a regular expression over the names of bodies
    unconfirmed: dict[Invention, list[str]] = {}  # the joints or bodies of each

    @property
    def has_speeds(self) -> bool:
        """Whether any motor has a no-load speed, which `Physics.torque_speed_limit` needs."""
        return any(motor.speed is not None for motor in self.motors)

    def servos(self, joints: Sequence[str]) -> dict[str, Servo]:
        """The servo of each joint that is not passive."""
        entries = zip(joints, self.stated(joints), self.passives(joints), strict=True)
        servos = {}
        for joint, motor, passive in entries:
            if passive is None:
                servos[joint] = _servo(joint, motor)
        if joints and not servos:
            raise InputError("every joint is `passive`, so a policy would have nothing to move.")
        return servos

    def speeds(self, joints: Sequence[str]) -> list[float | None]:
        """Each joint's no-load speed, where the description gives one."""
        return [fields.get("speed") for fields in self.stated(joints)]

    def stated(self, joints: Sequence[str]) -> list[dict[str, Any]]:
        """The fields that `motors` give each joint. Their patterns pass over the passive ones.

        A later entry changes the fields it sets. With torque and armature, it starts anew.
        """
        stated: list[dict[str, Any]] = [{} for _ in joints]
        passives = self.passives(joints)
        for motor in self.motors:
            fields = msgspec.to_builtins(motor)
            matches = match_names(fields.pop("joints"), joints, "joint")
            if not (driven := [index for index in matches if passives[index] is None]):
                raise InputError(
                    f"joint {joints[matches[0]]!r} has an entry in `motors`, and is `passive` too."
                )
            for index in driven:
                is_whole = motor.torque is not None and motor.armature is not None
                stated[index] = fields if is_whole else stated[index] | fields
        return stated

    def passives(self, joints: Sequence[str]) -> list[dict[str, Any] | None]:
        """The fields that `passive` gives each joint, and None for a joint that it leaves out."""
        stated: list[dict[str, Any] | None] = [None] * len(joints)
        for entry in self.passive:
            fields = msgspec.to_builtins(entry)
            for index in match_names(fields.pop("joints"), joints, "joint"):
                stated[index] = (stated[index] or {}) | fields
        return stated


def _servo(joint: str, fields: dict[str, Any]) -> Servo:
    if not fields:
        raise InputError(
            f"joint {joint!r} has no motor in the robot's description. If the robot has none "
            "there, name the joint in a [[passive]] entry."
        )
    if lacking := [key for key in ("torque", "armature") if key not in fields]:
        raise InputError(f"no entry of `motors` gives joint {joint!r} its {' or '.join(lacking)}.")
    if not all(map(math.isfinite, (fields["armature"], fields.get("kp", 0), fields.get("kd", 0)))):
        raise InputError(f"the armature and gains of joint {joint!r} must be finite.")
    kp = fields["armature"] * NATURAL_FREQUENCY**2
    kd = 2 * _DAMPING_RATIO * fields["armature"] * NATURAL_FREQUENCY
    return Servo(fields["torque"], fields["armature"], fields.get("kp", kp), fields.get("kd", kd))


def robot_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def description_path(name: str) -> Path:
    """The `.toml` file of a built-in robot, or the one that is named."""
    is_file = name.lower().endswith(".toml")
    if name.startswith(PREFIX) or name.lower().endswith((".xml", ".urdf", ".mjcf")):
        raise InputError(
            f"{name} is a model, and a robot needs a description. "
            f"Draft one with `footfall robot init {name}`."
        )
    if not is_file and name not in robot_names():
        raise unknown_name("robot", name, robot_names())
    return Path(name) if is_file else _FOLDER / f"{name}.toml"


def load_robot(name: str) -> Robot:
    """A built-in robot, or the one that a `.toml` file describes."""
    path = description_path(name)
    fields = read_toml(path)
    if str(fields.get("model")).lower().endswith(".urdf"):
        fields.setdefault("foot_contact", "shapes")  # Its foot links merge into the shins.
    try:
        robot = msgspec.convert(fields, Robot)
    except msgspec.ValidationError as error:
        key = re.search(r"unknown field `(\w+)`", str(error))
        is_misplaced = key and key[1] in Robot.__struct_fields__
        hint = ". Move it above the first table." if is_misplaced else ""
        raise InputError(f"cannot read the robot description {path}: {error}{hint}") from None
    if not robot.feet:
        raise InputError(f"the robot description {path} names no feet.")
    folder = path.absolute().parent
    model = _model_file(robot.model, folder)
    visuals = _model_file(robot.visuals, folder) if robot.visuals else model
    return msgspec.structs.replace(robot, model=str(model), visuals=str(visuals))


def _model_file(name: str, folder: Path) -> Path:
    if not name.startswith(BUILT_IN_PREFIX):
        return model_path(name, folder)
    if (robot := name.removeprefix(BUILT_IN_PREFIX)) not in robot_names():
        raise unknown_name("built-in model", robot, robot_names())
    return _FOLDER / f"{robot}.xml"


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
