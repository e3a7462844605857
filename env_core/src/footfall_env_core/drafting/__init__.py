"""Drafts a robot's description from its model."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from footfall_env_core.drafting import motors, pose, sides
from footfall_env_core.drafting.text import GUESSED, Draft
from footfall_env_core.errors import InputError
from footfall_env_core.physics import Physics
from footfall_env_core.robot_checks import refuse_wheels
from footfall_env_core.robot_checks.stance import stance_fault
from footfall_env_core.robot_checks.symmetry import REFLECTION, check_mirror
from footfall_env_core.robots import Motor, Robot, Servo, pattern_of
from footfall_env_core.scene import limbs
from footfall_env_core.scene.building import Scene, check_structure, scene_of_spec
from footfall_env_core.scene.model_files import load_robot_model, urdf_efforts


def draft_robot(path: Path) -> Draft:
    spec = load_robot_model(path)
    model = spec.compile()
    check_structure(model)
    keys = _keyframes(model)
    rest = limbs.posed(model, model.qpos0[7:])
    legs = _find_legs(model, [rest.qpos[7:], *keys.values()])
    refuse_wheels(model, rest, [leg.shapes for leg in legs])
    arms, partners = limbs.find_arms(model, rest, legs), sides.joint_partners(model, rest)
    entries, motor_origins = _motors(model, rest, legs, partners, urdf_efforts(path))
    robot = Robot(
        str(path),
        [pattern_of([model.geom(geom).name for geom in leg.shapes]) for leg in legs],
        entries,
        foot_contact="shapes",
        tracking=limbs.tracked_bodies(model, rest, legs, arms) if len(legs) == 2 else None,
    )
    feet = [int(model.geom_bodyid[leg.shapes[0]]) for leg in legs]
    swaps = sides.mirror_map(model, rest, partners, feet)
    for origin, angles in _poses(model, keys, legs, arms).items():
        pose_origin = origin
        robot = replace(robot, default_pose=_named(model, _evened(rest, angles, partners)))
        if stance_fault(_quiet_scene(spec, robot)) is None:
            break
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
    return Draft(robot, mirror_origin, pose_origin, motor_origins)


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
) -> dict[str, pose.Angles]:
    """The poses to try in turn, by where they come from."""
    poses = {
        f"From the model's keyframe {name}.": angles
        for name, angles in keys.items()
        if pose.has_bent_knees(model, angles, legs)
    }
    origin = f"{GUESSED} from the geometry: knees bent, and the centre of mass between the feet."
    start = pose.lower_arms(model, model.qpos0[7:], arms)
    if keys and arms:
        name, start = next(iter(keys.items()))
        origin += f" The upper body is from the keyframe {name}."
    return poses | {origin: pose.bend_legs(model, start, legs)}


def _evened(rest: Any, angles: pose.Angles, partners: list[int]) -> pose.Angles:
    """The mean of a pose and its mirror image, over the joints that have one."""
    others = np.array(partners[1:], int) - 1
    alignment = (-rest.xaxis[1:] * REFLECTION * rest.xaxis[1:][others]).sum(axis=1)
    is_paired = (np.abs(alignment) > 0.99) & (others[others] == np.arange(len(others)))
    return np.where(is_paired, (angles + np.sign(alignment) * angles[others]) / 2, angles)


def _named(model: Any, angles: pose.Angles) -> dict[str, float]:
    rounded = enumerate(angles.round(3).tolist(), start=1)
    return {pattern_of([model.joint(joint).name]): angle for joint, angle in rounded if angle}


def _motors(
    model: Any, rest: Any, legs: list[limbs.Leg], partners: list[int], efforts: dict[str, float]
) -> tuple[list[Motor], list[str]]:
    """One entry for all joints that are alike, and where its figures come from."""
    torques = motors.stated_torques(model, efforts)
    servos = dict(enumerate(motors.guess_servos(model, rest, legs, torques), start=1))
    groups: dict[tuple[Servo, str], list[str]] = {}
    for joint, servo in servos.items():
        # Rounding must not give the two sides different gains.
        twin = servos[min(joint, partners[joint])]
        stated = {"torque": joint in torques, "armature": model.dof_armature[joint + 5] > 0}
        read = [key for key in stated if stated[key]]
        is_alike = all(getattr(twin, key) == getattr(servo, key) for key in read)
        guessed = [key for key in Servo._fields if key not in read]
        origin = f"From the model: {', '.join(read)}. " if read else ""
        origin += f"{GUESSED} from the robot's weight and size: {', '.join(guessed)}."
        groups.setdefault((twin if is_alike else servo, origin), []).append(model.joint(joint).name)
    entries = [Motor(pattern_of(names), *servo) for (servo, _), names in groups.items()]
    return entries, [origin for _, origin in groups]
