"""What an adapter must refuse if it rebuilds one hinged robot and its ground from the model."""

from collections.abc import Callable, Mapping
from typing import Any

import mujoco
import numpy as np

from footfall_env_backends.features import colliding, refused_features, robot_geoms
from footfall_env_core.backend import Capabilities
from footfall_env_core.scene import GROUND, Scene
from footfall_env_core.scene.boxes import box_geoms

Detectors = Mapping[str, Callable[[Any], object]]

_ROOT_DOFS = 6
_SHAPES = ("SPHERE", "CAPSULE", "BOX", "CYLINDER", "ELLIPSOID", "MESH")


def unsupported_features(
    scene: Scene, capabilities: Capabilities, others: Detectors | None = None
) -> list[str]:
    """The names of what the scene uses and the adapter lacks. `others` are its own gaps."""
    model = scene.model
    if not _is_robot_on_ground(model):
        return [f"models other than one hinged robot on one shape named {GROUND!r}"]
    lacking = [name for name, is_used in {**_LACKING, **(others or {})}.items() if is_used(model)]
    return [*refused_features(scene, capabilities), *lacking]


def _is_robot_on_ground(model: Any) -> bool:
    joints = [mujoco.mjtJoint.mjJNT_FREE] + [mujoco.mjtJoint.mjJNT_HINGE] * (model.njnt - 1)
    others = np.setdiff1d(np.flatnonzero(model.geom_bodyid == 0), box_geoms(model))
    world = [model.geom(geom).name for geom in others]
    return (
        model.jnt_type.tolist() == list(map(int, joints))
        and bool((model.body_rootid[1:] == 1).all())
        and world == [GROUND]
    )


def _has_other_ground(model: Any) -> bool:
    ground = model.geom(GROUND)
    is_plane = ground.type[0] == int(mujoco.mjtGeom.mjGEOM_PLANE) and ground.pos[2] == 0
    is_heightfield = ground.type[0] == int(mujoco.mjtGeom.mjGEOM_HFIELD)
    return bool(ground.quat[1:].any()) or not (is_plane or is_heightfield)


def _has_other_actuators(model: Any) -> bool:
    if model.actuator_trnid[:, 0].tolist() != list(range(1, model.njnt)):
        return True
    gains, biases = model.actuator_gainprm, model.actuator_biasprm
    departures = (
        model.actuator_trntype != int(mujoco.mjtTrn.mjTRN_JOINT),
        model.actuator_dyntype != int(mujoco.mjtDyn.mjDYN_NONE),
        model.actuator_gaintype != int(mujoco.mjtGain.mjGAIN_FIXED),
        model.actuator_biastype != int(mujoco.mjtBias.mjBIAS_AFFINE),
        model.actuator_gear[:, 0] != 1,
        biases[:, 0],
        biases[:, 1] + gains[:, 0],
        model.actuator_ctrllimited,
        model.actuator_delay,
        model.actuator_armature,
        model.actuator_damping,
        model.actuator_dampingpoly,
        model.opt.disableactuator,
    )
    return any(map(np.any, departures))


def _has_held_root(model: Any) -> bool:
    springs = model.jnt_stiffness[0], model.jnt_stiffnesspoly[0]
    drags = model.dof_frictionloss[:_ROOT_DOFS], model.dof_dampingpoly[:_ROOT_DOFS]
    return any(map(np.any, (*springs, *drags)))


def _has_other_shapes(model: Any) -> bool:
    kinds = model.geom_type[robot_geoms(model)]
    return not set(kinds.tolist()) <= {int(getattr(mujoco.mjtGeom, f"mjGEOM_{s}")) for s in _SHAPES}


def _has_unequal_contacts(model: Any) -> bool:
    """The robot's shapes may all have a `condim` of 1, which the ground's 3 outranks."""
    shapes, condims = colliding(model), model.geom_condim[robot_geoms(model)]
    settings = (condims, model.geom_priority[shapes], model.geom_friction[shapes, 0])
    is_mixed = any(len(set(values.tolist())) > 1 for values in settings)
    return is_mixed or not set(condims) <= {1, 3} or model.geom(GROUND).condim[0] != 3


_LACKING: Detectors = {
    "ground other than a level plane or heightfield": _has_other_ground,
    "actuators other than one plain position servo for each hinge": _has_other_actuators,
    "springs, friction or nonlinear damping on the free joint": _has_held_root,
    "signed distance field shapes": _has_other_shapes,
    "shapes with a condim, priority or friction of their own": _has_unequal_contacts,
    "yielding springs": lambda model: model.jnt_springyield.any(),
    "adhesion": lambda model: model.geom_adhesion.any(),
    "surface velocities": lambda model: model.geom_surfacevel.any(),
    'solmix="series"': lambda model: model.opt.solmix,
}
