"""What a scene uses beyond plain hinged bodies, and which of its shapes can touch.

Each feature has a name, so that an adapter refuses it and never drops it silently.
"""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np

from footfall_env_core.backend import TORQUE_SPEED_LIMIT, Capabilities, Ids
from footfall_env_core.errors import UnsupportedError
from footfall_env_core.scene import Scene
from footfall_env_core.scene.boxes import box_geoms

_SOLREF, _SOLIMP = (0.02, 1.0), (0.9, 0.95, 0.001, 0.5, 2.0)


def colliding(model: Any) -> Any:
    """A mask of the shapes that can touch something."""
    mask = (model.geom_contype | model.geom_conaffinity) != 0
    mask[model.pair_geom1] = mask[model.pair_geom2] = True
    return mask


def robot_geoms(model: Any) -> list[int]:
    """The robot's shapes that can touch something."""
    return np.flatnonzero(colliding(model) & (model.geom_bodyid > 0)).tolist()


def solid_bodies(model: Any) -> Ids:
    """The robot's bodies that have a shape which can touch something."""
    return np.unique(model.geom_bodyid[robot_geoms(model)])


def bodies_can_touch(model: Any, first: int, second: int) -> bool:
    """Whether two bodies may collide: not if welded, parent and child, or excluded by the model."""
    low, high = sorted((int(first), int(second)))
    welds = model.body_weldid[[low, high]]
    parents = model.body_weldid[model.body_parentid[welds]]
    adjoin = welds[0] in (welds[1], parents[1]) or parents[0] == welds[1]
    return not adjoin and (low << 16) + high not in model.exclude_signature


def has_self_collision(model: Any) -> bool:
    return _can_meet(model, model.geom_bodyid > 0)


def has_frictionless_self_contacts(model: Any) -> bool:
    return _can_meet(model, (model.geom_bodyid > 0) & (model.geom_condim == 1))


def has_closed_chains(model: Any) -> bool:
    kinds = (mujoco.mjtEq.mjEQ_CONNECT, mujoco.mjtEq.mjEQ_WELD)
    return any(int(kind) in model.eq_type for kind in kinds)


def _can_meet(model: Any, shapes: Any) -> bool:
    return bool((model.geom_contype[shapes, None] & model.geom_conaffinity[shapes]).any())


def _has_shape(kind: Any) -> Callable[[Any], bool]:
    return lambda model: int(kind) in model.geom_type[colliding(model)]


def _has_custom_softness(model: Any) -> bool:
    shapes = colliding(model)
    references = np.vstack((model.geom_solref[shapes], model.jnt_solref))
    impedances = np.vstack((model.geom_solimp[shapes], model.jnt_solimp))
    return not (np.allclose(references, _SOLREF) and np.allclose(impedances, _SOLIMP))


def _has_reference_angles(model: Any) -> bool:
    hinges = model.jnt_type == int(mujoco.mjtJoint.mjJNT_HINGE)
    return bool(model.qpos0[model.jnt_qposadr[hinges]].any())


FEATURES: dict[str, Callable[[Any], object]] = {
    "heightfields": _has_shape(mujoco.mjtGeom.mjGEOM_HFIELD),
    "boxes in the ground": lambda model: len(box_geoms(model)),
    "mesh shapes": _has_shape(mujoco.mjtGeom.mjGEOM_MESH),
    "cylinder shapes": _has_shape(mujoco.mjtGeom.mjGEOM_CYLINDER),
    "ellipsoid shapes": _has_shape(mujoco.mjtGeom.mjGEOM_ELLIPSOID),
    "self-collision": has_self_collision,
    "frictionless self-contacts": has_frictionless_self_contacts,
    "explicit contact pairs": lambda model: model.npair,
    "custom solref or solimp": _has_custom_softness,
    "contact margins": lambda model: (
        (model.geom_margin + model.geom_gap)[colliding(model)].any() or model.jnt_margin.any()
    ),
    "welded bodies": lambda model: (model.body_jntnum[1:] == 0).any(),
    "several joints on a body": lambda model: (model.body_jntnum > 1).any(),
    "joint damping": lambda model: model.dof_damping.any(),
    "joint friction": lambda model: model.dof_frictionloss.any(),
    "joint springs": lambda model: model.jnt_stiffness.any(),
    "joint reference angles": _has_reference_angles,
    "joint force limits": lambda model: model.jnt_actfrclimited.any(),
    "tendons": lambda model: model.ntendon,
    "equality constraints": lambda model: model.neq,
    "closed chains": has_closed_chains,
    "custom gravity": lambda model: not np.allclose(model.opt.gravity, (0, 0, -9.81)),
    "gravity compensation": lambda model: model.body_gravcomp.any(),
    "fluid forces": lambda model: model.opt.density or model.opt.viscosity,
    "flexes and plugins": lambda model: model.nflex or model.nplugin,
    "MuJoCo option flags": lambda model: (
        model.opt.disableflags & ~int(mujoco.mjtDisableBit.mjDSBL_EULERDAMP)
        or model.opt.enableflags
        or model.opt.noslip_iterations
    ),
}


def refused_features(scene: Scene, capabilities: Capabilities) -> list[str]:
    used = [name for name, detect in FEATURES.items() if detect(scene.model)]
    if scene.physics.torque_speed_limit:
        used.append(TORQUE_SPEED_LIMIT)
    return [name for name in used if name not in capabilities.features]


def refuse_unsupported(scene: Scene, capabilities: Capabilities) -> None:
    """Raise UnsupportedError if the scene uses a feature that `capabilities` does not declare."""
    refuse(refused_features(scene, capabilities), capabilities)


def refuse(refused: list[str], capabilities: Capabilities) -> None:
    if refused:
        raise UnsupportedError(
            f"{capabilities.engine} does not support {', '.join(refused)}, which this scene uses. "
            "Change the model, or choose another backend: see docs/support.md."
        )
