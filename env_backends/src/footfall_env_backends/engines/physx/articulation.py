"""A robot as a PhysX articulation, with a link for each body.

After each step, PhysX shifts a floating base to conserve momentum, which no other engine does. So
the base hangs from three slides and a ball, whose coordinates are those of MuJoCo's free joint.
"""

import itertools
import math
from typing import Any

import mujoco
import numpy as np

from footfall_env_backends.engines.physx import paths, shapes
from footfall_env_backends.engines.physx.servos import drive_columns
from footfall_env_backends.engines.physx.usda import IDENTITY, ORIGIN, Schemas, prim, targets
from footfall_env_backends.features import (
    bodies_can_touch,
    has_self_collision,
    robot_geoms,
    solid_bodies,
)
from footfall_env_core import vectors
from footfall_env_core.scene import Scene

# PhysX needs a mass and an inertia for every link. These are lost in float32 beside a real one.
LEAST_MASS, LEAST_INERTIA = 1e-7, 1e-10
_MOST_ITERATIONS = 255
# PhysX wraps the angle of a hinge without limits, and refuses its targets beyond a turn.
_NO_LIMIT = 1e9

Frame = tuple[Any, Any]  # a position and a quaternion
_SAME: Frame = (ORIGIN, IDENTITY)


def robot(scene: Scene) -> list[str]:
    """The prims of the first env, which the others are cloned from."""
    prims = _free_joint(scene.model)
    for body in range(1, scene.model.nbody):
        prims += [_body(scene, body), *_joints(scene.model, body)]
    return prims


def _free_joint(model: Any) -> list[str]:
    iterations = min(model.opt.iterations, _MOST_ITERATIONS)
    settings = {
        "int physxArticulation:solverPositionIterationCount": iterations,
        "int physxArticulation:solverVelocityIterationCount": 4,
        "bool physxArticulation:enabledSelfCollisions": has_self_collision(model),
    }
    root: Schemas = {"PhysicsArticulationRootAPI": {}, "PhysxArticulationAPI": settings}
    carriers = [f"carrier_{index}" for index in range(4)]
    prims = [*map(_link, carriers), _joint("Fixed", "anchor", None, carriers[0], schemas=root)]
    for dof, ends in enumerate(itertools.pairwise(carriers)):
        name, axis = paths.SLIDES[dof], {"uniform token physics:axis": f'"{"XYZ"[dof]}"'}
        prims.append(_joint("Prismatic", name, *ends, axis, _passive(model, dof, "linear")))
    turns = _passive(model, 3, "rotX") | _passive(model, 4, "rotY") | _passive(model, 5, "rotZ")
    return [*prims, _joint("Spherical", paths.BALL, carriers[-1], paths.body(1), schemas=turns)]


def _body(scene: Scene, body: int) -> str:
    model, feet = scene.model, set(itertools.chain(*scene.foot_geoms))
    geoms = [geom for geom in robot_geoms(model) if model.geom_bodyid[geom] == body]
    frame = (model.body_ipos[body], model.body_iquat[body])
    schemas = {"PhysicsMassAPI": _mass(model.body_mass[body], model.body_inertia[body], frame)}
    if geoms:
        schemas["PhysxContactReportAPI"] = {"float physxContactReport:threshold": 0}
        later = (other for other in solid_bodies(model) if other > body)
        if excluded := [paths.body(b) for b in later if not bodies_can_touch(model, body, b)]:
            schemas["PhysicsFilteredPairsAPI"] = {"rel physics:filteredPairs": _links(*excluded)}
    children = [shapes.robot_shape(model, geom, geom in feet) for geom in geoms]
    return _link(paths.body(body), schemas, children)


def _joints(model: Any, body: int) -> list[str]:
    """The prims that join a body to its parent, with a link between each two of its hinges."""
    if body == 1:
        return []
    parent, child = paths.body(model.body_parentid[body]), paths.body(body)
    placement: Frame = (model.body_pos[body], model.body_quat[body])
    joints = model.body_jntadr[body] + np.arange(model.body_jntnum[body])
    if not joints.size:
        return [_joint("Fixed", f"weld_{body}", parent, child, frames=(placement, _SAME))]
    between = [f"between_{joint}" for joint in joints[:-1]]
    ends = itertools.pairwise([parent, *between, child])
    hinges = (
        _hinge(model, joint, *pair, placement if joint == joints[0] else _SAME)
        for joint, pair in zip(joints, ends, strict=True)
    )
    return [*map(_link, between), *hinges]


def _hinge(model: Any, joint: int, parent: str, child: str, placement: Frame) -> str:
    (position, quat), pivot, axis = placement, model.jnt_pos[joint], np.zeros(4)
    mujoco.mju_quatZ2Vec(axis, model.jnt_axis[joint])
    in_parent = (np.add(position, vectors.rotate(quat, pivot)), vectors.multiply(quat, axis))
    is_limited = model.jnt_limited[joint]
    lower, upper = np.degrees(model.jnt_range[joint]) if is_limited else (-_NO_LIMIT, _NO_LIMIT)
    properties = {
        "uniform token physics:axis": '"Z"',
        "float physics:lowerLimit": lower,
        "float physics:upperLimit": upper,
    }
    kp, kd = -model.actuator_biasprm[joint - 1, 1:3]
    gains = drive_columns(kp, kd, model.opt.timestep)
    drive = {
        "float drive:angular:physics:stiffness": gains["jointStiffness"],
        "float drive:angular:physics:damping": gains["jointDamping"],
        "float drive:angular:physics:maxForce": model.actuator_forcerange[joint - 1, 1],
    }
    passive = _passive(model, model.jnt_dofadr[joint], "angular")
    schemas = {"PhysicsDriveAPI:angular": drive, **passive}
    frames = (in_parent, (pivot, axis))
    return _joint("Revolute", paths.hinge(joint), parent, child, properties, schemas, frames)


def _passive(model: Any, dof: int, axis: str) -> dict[str, Any]:
    per_unit = 1.0 if axis == "linear" else math.radians(1)
    values = {
        "armature": model.dof_armature[dof],
        "maxJointVelocity": _NO_LIMIT,
        "staticFrictionEffort": model.dof_frictionloss[dof],
        "dynamicFrictionEffort": model.dof_frictionloss[dof],
        "viscousFrictionCoefficient": model.dof_damping[dof] * per_unit,
    }
    named = {f"float physxJointAxis:{axis}:{name}": value for name, value in values.items()}
    return {f"PhysxJointAxisAPI:{axis}": named}


def _mass(mass: float = 0.0, inertia: Any = ORIGIN, frame: Frame = _SAME) -> dict[str, Any]:
    return {
        "float physics:mass": max(mass, LEAST_MASS),
        "float3 physics:diagonalInertia": np.maximum(inertia, LEAST_INERTIA),
        "point3f physics:centerOfMass": frame[0],
        "quatf physics:principalAxes": frame[1],
    }


def _link(name: str, schemas: Schemas | None = None, children: Any = ()) -> str:
    """A rigid body's prim. It needs no pose, since the joints give it one."""
    settings = {
        # By default, PhysX damps and caps every link's spin.
        "float physxRigidBody:angularDamping": 0,
        "float physxRigidBody:maxAngularVelocity": _NO_LIMIT,
        # In m/s, about as MuJoCo does it. At the default of 3, an overlap throws the robot.
        "float physxRigidBody:maxDepenetrationVelocity": 0.5,
    }
    rigid = {"PhysicsRigidBodyAPI": {}, "PhysxRigidBodyAPI": settings, "PhysicsMassAPI": _mass()}
    return prim("Xform", name, schemas={**rigid, **(schemas or {})}, children=children)


def _joint(
    kind: str,
    name: str,
    parent: str | None,
    child: str,
    properties: dict[str, Any] | None = None,
    schemas: Schemas | None = None,
    frames: tuple[Frame, Frame] = (_SAME, _SAME),
) -> str:
    properties = dict(properties or {})
    for side, (link, (position, quat)) in enumerate(zip((parent, child), frames, strict=True)):
        properties[f"point3f physics:localPos{side}"] = position
        properties[f"quatf physics:localRot{side}"] = quat
        if link is not None:
            properties[f"rel physics:body{side}"] = _links(link)
    return prim(f"Physics{kind}Joint", name, properties, schemas)


def _links(*names: str) -> str:
    """The first env's links of these names, as a relationship's targets."""
    return targets(f"{paths.env(0)}/{name}" for name in names)
