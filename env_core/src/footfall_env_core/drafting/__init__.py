"""Drafts a robot's description from its model."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np
from msgspec.structs import replace

from footfall_env_core.drafting import placeholders, pose, sides
from footfall_env_core.drafting.actuators import stated_drives
from footfall_env_core.drafting.motors import DraftedMotor, draft_motors
from footfall_env_core.drafting.text import GUESSED, Draft
from footfall_env_core.errors import InputError, InventionWarning
from footfall_env_core.physics import Physics
from footfall_env_core.robot_checks import refuse_wheels
from footfall_env_core.robot_checks.stance import stance_fault
from footfall_env_core.robot_checks.symmetry import REFLECTION, check_mirror
from footfall_env_core.robots import Invention, Motor, Passive, Robot, Servo, pattern_of
from footfall_env_core.scene import limbs
from footfall_env_core.scene.bodies import move_base_origin
from footfall_env_core.scene.building import Scene, check_structure, lowest_point, scene_of_spec
from footfall_env_core.scene.linkages import Linkages, has_linkages
from footfall_env_core.scene.model_files import load_robot_model, urdf_efforts

# Of the hips' height: a base's origin that is further from them, and from the trunk, is moved.
_NEAR_SHARE = 0.3


def draft_robot(path: Path) -> Draft:
    """Warnings say what was doubted or made up, and the draft lists the latter as `unconfirmed`."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            draft = _draft(path)
    finally:
        for each in caught:
            warnings.warn(each.message, stacklevel=2)
    unconfirmed = draft.robot.unconfirmed
    for message in (each.message for each in caught):
        if isinstance(message, InventionWarning):
            figure = cast(Invention, message.figure)
            unconfirmed[figure] = list(
                dict.fromkeys([*unconfirmed.get(figure, ()), *message.parts])
            )
    return draft


def _draft(path: Path) -> Draft:
    spec = load_robot_model(path)
    model = spec.compile()
    check_structure(model)
    keys = _keyframes(model)
    legs = _find_legs(model, [model.qpos0[7:], *keys.values()])
    if origin := _base_origin(model, legs):
        move_base_origin(centred := spec.copy(), origin)
        model = centred.compile()
    rest = limbs.posed(model, model.qpos0[7:])
    refuse_wheels(model, rest, [leg.shapes for leg in legs])
    arms, partners = limbs.find_arms(model, rest, legs), sides.joint_partners(model, rest)
    motors = draft_motors(model, rest, legs, stated_drives(model, urdf_efforts(path)))
    entries, motor_origins = _entries(model, motors, partners)
    passive = [model.joint(joint).name for joint in range(1, model.njnt) if joint not in motors]
    placeholders.warn_of_placeholders(model, [j for leg in legs for j in leg.joints])
    size = np.linalg.norm(np.ptp(np.vstack([rest.geom_xpos, rest.xanchor[1:]]), axis=0))
    boxed = placeholders.impossible_inertias(model, float(size))
    robot = Robot(
        str(path),
        [pattern_of([model.geom(geom).name for geom in leg.shapes]) for leg in legs],
        entries,
        foot_contact="shapes",
        tracking=limbs.tracked_bodies(model, rest, legs, arms) if len(legs) == 2 else None,
        passive=[Passive(pattern_of(passive))] if passive else [],
        base_origin=origin,
        inertia_from_shapes=pattern_of(boxed) or None,
        unconfirmed=_guessed(model, motors),
    )
    passed_over = ""
    for key, source, angles in _poses(model, keys, legs, arms):  # noqa: B007
        robot = replace(robot, default_pose=_named(model, _evened(rest, angles, partners), motors))
        fault = pose.knee_fault(model, angles, legs) if key else None
        if not (fault := fault or stance_fault(_quiet_scene(spec, robot))):
            break
        if key and not passed_over:
            passed_over = f"keyframe {key}, since {fault.partition('. ')[0].rstrip('.')}"
    if passed_over and not key:
        source += f" It passes over the {passed_over}."
        warnings.warn(f"the default pose is a guess, and not the {passed_over}.", stacklevel=2)
    feet = [int(model.geom_bodyid[leg.shapes[0]]) for leg in legs]
    swaps = sides.mirror_map(model, rest, partners, feet)
    try:
        with warnings.catch_warnings(action="ignore"):
            check_mirror(_quiet_scene(spec, replace(robot, mirror=swaps)))
        robot = replace(robot, mirror=swaps)
        mirror_origin = f"{GUESSED} from where the joints are."
    except InputError as error:
        mirror_origin = "None fits the model, so train with --learner.symmetry false."
        cause = str(error).partition(" Correct `")[0]
        warnings.warn(
            f"the draft has no `mirror`. The best that was found fails: {cause}", stacklevel=2
        )
    return Draft(robot, mirror_origin, source, motor_origins)


def _base_origin(model: Any, legs: list[limbs.Leg]) -> tuple[float, float, float] | None:
    """The point between the hips, if the model's own origin is far from them and the trunk."""
    rest = limbs.posed(model, model.qpos0[7:])
    hips = np.mean([rest.xanchor[leg.joints[0]] for leg in legs], axis=0)
    soles = min(lowest_point(model, rest, *leg.shapes) for leg in legs)
    near = _NEAR_SHARE * max(hips[2] - soles, *(limbs.leg_length(model, rest, leg) for leg in legs))
    distance = min(np.linalg.norm(point) for point in (hips, limbs.trunk_centre(model, rest)))
    if distance < near and abs(hips[1]) < 0.05 * near:
        return None
    x, y, z = (hips.round(4) + 0.0).tolist()
    return x, y, z


def _quiet_scene(spec: Any, robot: Robot) -> Scene:
    with warnings.catch_warnings(action="ignore"):  # They come when the draft is used.
        return scene_of_spec(spec.copy(), robot, Physics())


def _keyframes(model: Any) -> dict[str, pose.Angles]:
    """The keyframes' joint angles by name, with the likeliest standing pose first."""
    keys = sorted(
        map(model.key, range(model.nkey)),
        key=lambda key: not re.search("home|stand|default|init|bent", key.name.lower()),
    )
    return {ascii(key.name or key.id): key.qpos[7:].copy() for key in keys}


def _find_legs(model: Any, poses: list[pose.Angles]) -> list[limbs.Leg]:
    try:
        return limbs.find_legs(model, limbs.posed(model, poses[0]))
    except InputError:
        if len(poses) == 1:
            raise
        return _find_legs(model, poses[1:])


def _poses(
    model: Any, keys: dict[str, pose.Angles], legs: list[limbs.Leg], arms: list[list[int]]
) -> Iterator[tuple[str | None, str, pose.Angles]]:
    """The poses to try in turn: each one's keyframe if any, its source, and its angles."""
    for name, angles in keys.items():
        yield name, f"From the model's keyframe {name}.", angles
    start = pose.lower_arms(model, model.qpos0[7:], arms)
    if any(limbs.sprawls(limbs.posed(model, start), leg) for leg in legs):
        yield (
            None,
            f"{GUESSED}: the pose in which the model is drawn, since its legs sprawl.",
            start,
        )
        return
    source = f"{GUESSED} from the geometry: knees bent, and the centre of mass between the feet."
    if keys:
        name, first = next(iter(keys.items()))
        source += f" The upper body is from the keyframe {name}." if arms else ""
        start = first
    angles = pose.bend_legs(model, start, legs)
    if has_linkages(model):  # The rods and their motors follow the legs.
        held = [joint for leg in legs for joint in leg.joints]
        angles = Linkages(model, held).close(angles, may_yield=True)
    yield None, source, angles


def _evened(rest: Any, angles: pose.Angles, partners: list[int]) -> pose.Angles:
    """The mean of a pose and its mirror image, over the joints that have one."""
    others = np.array(partners[1:], int) - 1
    alignment = (-rest.xaxis[1:] * REFLECTION * rest.xaxis[1:][others]).sum(axis=1)
    is_paired = (np.abs(alignment) > 0.99) & (others[others] == np.arange(len(others)))
    return np.where(is_paired, (angles + np.sign(alignment) * angles[others]) / 2, angles)


def _named(model: Any, angles: pose.Angles, motors: dict[int, DraftedMotor]) -> dict[str, float]:
    """The angles that are not zero. A passive joint's only says which way its loop closes."""
    rounded = dict(enumerate(angles.round(3).tolist(), start=1))
    return {
        pattern_of([model.joint(joint).name]): angle
        for joint, angle in rounded.items()
        if angle and (joint in motors or not model.jnt_stiffness[joint])
    }


def _entries(
    model: Any, motors: dict[int, DraftedMotor], partners: list[int]
) -> tuple[list[Motor], list[str]]:
    """One entry for all joints that are alike, and where its figures come from."""
    groups: dict[tuple[Servo, str], list[str]] = {}
    for joint, (servo, read) in motors.items():
        # Rounding must not give the two sides different gains.
        twin = motors.get(min(joint, partners[joint]), motors[joint]).servo
        is_alike = all(getattr(twin, key) == getattr(servo, key) for key in read)
        origins = [f"From the model: {', '.join(read)}."] if read else []
        if guessed := [key for key in Servo._fields if key not in read]:
            origins.append(f"{GUESSED} from the robot's weight and size: {', '.join(guessed)}.")
        key = twin if is_alike else servo, " ".join(origins)
        groups.setdefault(key, []).append(model.joint(joint).name)
    entries = [Motor(pattern_of(names), *servo) for (servo, _), names in groups.items()]
    return entries, [origin for _, origin in groups]


def _guessed(model: Any, motors: dict[int, DraftedMotor]) -> dict[Invention, list[str]]:
    """The joints whose torque or armature is a guess. Gains are a choice, which exports carry."""
    figures: tuple[Invention, ...] = ("torque", "armature")
    found = {
        figure: [model.joint(joint).name for joint in motors if figure not in motors[joint].read]
        for figure in figures
    }
    return {figure: joints for figure, joints in found.items() if joints}
