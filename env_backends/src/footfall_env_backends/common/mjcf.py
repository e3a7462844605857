"""Prepares a scene's MJCF for the engines that parse it themselves."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from footfall_env_backends.features import colliding
from footfall_env_core import vectors
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.scene import Scene
from footfall_env_core.scene.model_files import pin_inertias
from footfall_env_core.scene.trimming import drop_unused_meshes

_GROUND_BIT, _ROBOT_BIT = 1, 2
_CONTACT_SETTINGS = ("friction", "solref", "solimp", "condim", "priority", "margin", "gap")


def body_labels(scene: Scene) -> tuple[str, ...]:
    """The bodies' names in `physical_spec`, where none is left unnamed."""
    return tuple(name or f"unnamed_{index}" for index, name in enumerate(scene.body_names))


def require_order(engine: str, ours: Sequence[str], theirs: Sequence[str]) -> None:
    if tuple(ours) != tuple(theirs):
        raise UnsupportedError(f"{engine} imported {', '.join(ours)} as {', '.join(theirs)}.")


def physical_spec(scene: Scene) -> Any:
    """The scene without visual shapes, and with explicit inertias and torque limits.

    Engines spend time on shapes that cannot collide, and derive inertias from shapes differently.
    """
    model = scene.model
    spec = mujoco.MjSpec.from_string(scene.xml)
    spec.compile()
    labels = body_labels(scene)
    for body in spec.bodies[1:]:
        body.name = labels[body.id - 1]
    pin_inertias(spec, model)
    for actuator in spec.actuators:
        _fold_joint_force_limit(model, actuator)
    solid = colliding(model)
    solid[model.wrap_objid[model.wrap_type >= int(mujoco.mjtWrap.mjWRAP_SPHERE)]] = True
    unseen = [geom for geom in spec.geoms if not solid[geom.id]]
    for element in (*spec.keys, *spec.sensors, *unseen):
        spec.delete(element)
    drop_unused_meshes(spec)
    return spec


def tip_capsules_with_spheres(spec: Any, on_plane: bool) -> None:
    """Let a sphere at each end of a capsule meet the ground, as in MuJoCo's own contacts.

    An engine that finds only the deeper end leaves a foot of capsules rocking from heel to toe.
    """
    spec.compile()
    for geom in [geom for geom in spec.geoms if geom.parent.id > 0]:
        geom.conaffinity = _ROBOT_BIT if geom.conaffinity else 0
        geom.contype = _GROUND_BIT | geom.conaffinity
        if geom.type != mujoco.mjtGeom.mjGEOM_CAPSULE:
            continue
        radius, half_length = geom.size[:2]
        for end in (-half_length, half_length):
            geom.parent.add_geom(
                type=mujoco.mjtGeom.mjGEOM_SPHERE,
                size=(radius, 0, 0),
                pos=geom.pos + vectors.rotate(geom.quat, (0, 0, end)),
                contype=_GROUND_BIT,
                conaffinity=0,
                **{name: getattr(geom, name) for name in _CONTACT_SETTINGS},
            )
        if on_plane:  # which the middle of a capsule never touches first
            geom.contype = geom.conaffinity


def _fold_joint_force_limit(model: Any, actuator: Any) -> None:
    """Move a joint's `actuatorfrcrange`, which some engines ignore, to the joint's actuator."""
    joint = model.actuator_trnid[actuator.id, 0]
    if actuator.trntype != mujoco.mjtTrn.mjTRN_JOINT or not model.jnt_actfrclimited[joint]:
        return
    limit = np.sort(model.jnt_actfrcrange[joint] / actuator.gear[0])
    if model.actuator_forcelimited[actuator.id]:
        limit = np.clip(limit, *actuator.forcerange)
    actuator.forcerange, actuator.forcelimited = limit, mujoco.mjtLimited.mjLIMITED_TRUE
