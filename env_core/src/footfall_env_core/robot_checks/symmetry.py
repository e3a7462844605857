"""Checks that a description's mirror map is a left-right reflection of its model."""

import warnings

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.errors import InputError, listed
from footfall_env_core.scene.building import Scene
from footfall_env_core.scene.joint_tree import joint_ranges

REFLECTION = np.array([1, -1, 1])
_MOST_OFFSET = 0.05  # of the standing height
_MOST_DIFFERENCE = 0.05  # as a share of a mass or a motor's figure, and in rad for a limit


def check_mirror(scene: Scene) -> None:
    """Refuse a map that is no reflection, and warn where the two sides differ."""
    if not scene.robot.mirror:
        return
    joints, data, hinges = mirror.motors(scene), scene.standing, 1 + scene.motor_joints
    partners, anchors = list(joints.source), data.xanchor[hinges]
    # A hinge may be anchored anywhere along its axis.
    joint_gaps = np.cross(anchors - anchors[partners] * REFLECTION, data.xaxis[hinges])
    feet = np.array([data.geom_xpos[foot].mean(axis=0) for foot in scene.foot_geoms])
    foot_partners = list(mirror.feet(scene).source)
    for kind, names, others, gaps in (
        ("joint", scene.motor_names, partners, joint_gaps),
        ("foot", scene.robot.feet, foot_partners, feet - feet[foot_partners] * REFLECTION),
    ):
        distances = np.linalg.norm(gaps, axis=1)
        if distances.max(initial=0) > max(_MOST_OFFSET * data.qpos[2], 0.01):
            worst = int(distances.argmax())
            other = "itself" if others[worst] == worst else repr(names[others[worst]])
            raise InputError(
                f"`mirror` is not a left-right reflection of the model: it swaps {kind} "
                f"{names[worst]!r} with {other}, which is {100 * distances[worst]:.0f} cm from its "
                "mirror image. Correct `mirror` in the robot's description."
            )
    every_name = (*scene.joint_names, *scene.body_names)
    for left, right in scene.robot.mirror:
        if not any(left in name or right in name for name in every_name):
            warnings.warn(f"`mirror`: no name holds {left!r} or {right!r}.", stacklevel=2)
    if differences := _differences(scene, partners, np.array(joints.sign)):
        warnings.warn(
            f"the robot's sides differ in {'; and in '.join(differences)}. Training takes them "
            "to be alike, unless you give --learner.symmetry false.",
            stacklevel=2,
        )


def _differences(scene: Scene, partners: list[int], signs: np.ndarray) -> list[str]:
    model, driven = scene.model, scene.motor_joints
    bodies = model.body_weldid[model.jnt_bodyid[1 + driven]]
    masses = np.bincount(model.body_weldid, model.body_mass)[bodies]
    limits = joint_ranges(model, 1e3)[driven]
    mirrored_limits = np.sort(limits[partners] * signs[:, None])
    motors = np.c_[model.actuator_forcerange[:, 1], model.actuator_biasprm[:, 1:3]]
    if scene.no_load_speed is not None:
        motors = np.c_[motors, scene.no_load_speed]
    motors = motors[driven]
    is_alike = {
        "the masses moved by": np.isclose(masses, masses[partners], _MOST_DIFFERENCE, 0.01),
        "the limits of": np.isclose(limits, mirrored_limits, 0, _MOST_DIFFERENCE).all(axis=1),
        "the motors of": np.isclose(motors, motors[partners], _MOST_DIFFERENCE).all(axis=1),
    }
    return [
        f"{what} {listed(scene.motor_names[joint] for joint in np.flatnonzero(~alike))}"
        for what, alike in is_alike.items()
        if not alike.all()
    ]
