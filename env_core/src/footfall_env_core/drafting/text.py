"""Writes a drafted description as TOML, with comments on where each part came from."""

import json
from dataclasses import dataclass

import msgspec

from footfall_env_core.robots import Robot

GUESSED = "Guessed"
_UNCONFIRMED = (
    "The model does not state these, or not credibly. Check each against your robot, and then\n"
    "# delete its entry here. Until then a policy trains, and is not exported for a controller."
)


@dataclass
class Draft:
    robot: Robot
    mirror_origin: str
    pose_origin: str
    motor_origins: list[str]


def to_toml(draft: Draft, model: str) -> str:
    robot = draft.robot
    lines = [
        f'# Drafted by `footfall robot init`. Review what is marked "{GUESSED}".',
        _entry("model", model),
        f"\n# {GUESSED}: the lowest collision shapes of the limbs that reach the ground.",
        _entry("feet", robot.feet),
        _entry("foot_contact", robot.foot_contact),
        f"\n# {draft.mirror_origin}",
        _entry("mirror", robot.mirror),
    ]
    if robot.base_origin:
        lines.append("\n# Between the hips, since the model's own is far from the trunk.")
        lines.append(_entry("base_origin", robot.base_origin))
    if robot.inertia_from_shapes:
        lines.append(f"\n# {GUESSED}: the model's own inertias are impossible for these bodies.")
        lines.append(_entry("inertia_from_shapes", robot.inertia_from_shapes))
    if robot.unconfirmed:
        lines.append(f"\n# {_UNCONFIRMED}\n[unconfirmed]")
        lines += [_entry(figure, parts) for figure, parts in robot.unconfirmed.items()]
    lines.append(f"\n# {draft.pose_origin}\n[default_pose]")
    lines += [_entry(_value(joint), angle) for joint, angle in robot.default_pose.items()]
    if tracking := robot.tracking:
        lines.append(f"\n# {GUESSED}: the trunk, and three bodies along each limb.\n[tracking]")
        lines += [_entry(key, getattr(tracking, key)) for key in tracking.__struct_fields__]
    for motor, origin in zip(robot.motors, draft.motor_origins, strict=True):
        lines.append(f"\n# {origin}\n[[motors]]")
        lines += [_entry(key, value) for key, value in msgspec.to_builtins(motor).items()]
    for passive in robot.passive:
        lines.append("\n# From the model: these have no actuator, or follow another joint.")
        lines += ["[[passive]]", _entry("joints", passive.joints)]
    return "\n".join(lines) + "\n"


def _entry(key: str, value: object) -> str:
    if isinstance(value, list) and len(_value(value)) > 80:
        return f"{key} = [\n" + "".join(f"    {_value(item)},\n" for item in value) + "]"
    return f"{key} = {_value(value)}"


def _value(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)  # Its strings, numbers and lists are TOML's too.
