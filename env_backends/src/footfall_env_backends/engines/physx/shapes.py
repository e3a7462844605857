"""The colliders of the robot and the ground."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.engines.physx import paths
from footfall_env_backends.engines.physx.usda import Schemas, placed, prim, targets
from footfall_env_backends.features import has_frictionless_self_contacts
from footfall_env_core.scene import GROUND
from footfall_env_core.scene.boxes import box_geoms
from footfall_env_core.scene.model_files import mesh_arrays

_ROBOT_MATERIAL, _GROUND_MATERIAL = "robot_material", "ground_material"
_SLIPPERY = 1e4


def ground_friction(model: Any) -> float:
    """A contact with the ground has this times the friction of the robot's shape.

    Where the robot slips on itself, its shapes have next to none, and the ground makes up for it.
    """
    return _SLIPPERY if has_frictionless_self_contacts(model) else 1.0


def materials(model: Any) -> list[str]:
    factor = ground_friction(model)
    return [
        _material(_ROBOT_MATERIAL, model.geom(GROUND).friction[0] / factor, "average"),
        _material(_GROUND_MATERIAL, factor, "multiply"),  # which outranks "average"
    ]


def robot_shape(model: Any, geom: int, is_sensor: bool) -> str:
    size, scale = model.geom_size[geom], (1, 1, 1)
    schemas = _collider(_ROBOT_MATERIAL)
    if is_sensor:
        schemas["PhysxContactReportAPI"] = {}
    match mujoco.mjtGeom(model.geom_type[geom]):
        case mujoco.mjtGeom.mjGEOM_SPHERE:
            kind, geometry = "Sphere", {"double radius": size[0]}
        case mujoco.mjtGeom.mjGEOM_CAPSULE:
            kind, geometry = "Capsule", {"double radius": size[0], "double height": 2 * size[1]}
        case mujoco.mjtGeom.mjGEOM_CYLINDER:
            # PhysX's own cylinder reports only part of the force that a mesh puts on it.
            kind, geometry = "Mesh", _lathe(np.ones(2), np.array([-1, 1]), 32, size[[0, 0, 1]])
        case mujoco.mjtGeom.mjGEOM_BOX:
            kind, geometry, scale = "Cube", {"double size": 2}, size
        case mujoco.mjtGeom.mjGEOM_ELLIPSOID:
            latitudes = np.radians(np.arange(-90, 91, 30))
            kind, geometry = "Mesh", _lathe(np.cos(latitudes), np.sin(latitudes), 12, size)
        case _:
            kind, geometry = "Mesh", _mesh(*mesh_arrays(model, model.geom_dataid[geom]))
    if kind == "Mesh":
        schemas["PhysicsMeshCollisionAPI"] = {"uniform token physics:approximation": '"convexHull"'}
    pose = placed(model.geom_pos[geom], model.geom_quat[geom], scale)
    return prim(kind, paths.shape(model, geom), geometry | pose, schemas)


def ground(model: Any) -> str:
    """With boxes, it is one kinematic body, so that a sensor's filter can name all of it."""
    if not len(boxes := box_geoms(model)):
        return _surface(model, paths.GROUND)
    parts = [_surface(model, "surface"), *(_box(model, geom) for geom in boxes)]
    body = {"PhysicsRigidBodyAPI": {"bool physics:kinematicEnabled": True}}
    return prim("Xform", paths.GROUND, schemas=body, children=parts)


def _box(model: Any, geom: int) -> str:
    pose = placed(model.geom_pos[geom], model.geom_quat[geom], model.geom_size[geom])
    return prim("Cube", f"box_{geom}", {"double size": 2} | pose, _collider(_GROUND_MATERIAL))


def _surface(model: Any, path: str) -> str:
    """USD has no heightfield, so one becomes a mesh of the triangles that MuJoCo collides with."""
    geom, schemas = model.geom(GROUND), _collider(_GROUND_MATERIAL)
    if geom.type[0] == int(mujoco.mjtGeom.mjGEOM_PLANE):
        return prim("Plane", path, schemas=schemas)
    field = model.hfield(geom.dataid[0])
    (rows, columns), (half_x, half_y, span, _) = field.data.shape, field.size
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    vertices = np.stack((x, y, span * field.data), axis=-1) + geom.pos
    return prim("Mesh", path, _mesh(vertices, _grid_faces(rows, columns)), schemas)


def _collider(material: str) -> dict[str, Any]:
    binding = {"rel material:binding:physics": targets([f"{paths.WORLD}/{material}"])}
    return {"PhysicsCollisionAPI": {}, "MaterialBindingAPI": binding}


def _material(name: str, friction: float, mode: str) -> str:
    schemas: Schemas = {
        "PhysicsMaterialAPI": {
            "float physics:staticFriction": friction,
            "float physics:dynamicFriction": friction,
        },
        "PhysxMaterialAPI": {"uniform token physxMaterial:frictionCombineMode": f'"{mode}"'},
    }
    return prim("Material", name, schemas=schemas)


def _mesh(vertices: NDArray[Any], faces: NDArray[Any]) -> dict[str, Any]:
    return {
        "point3f[] points": list(map(tuple, vertices.reshape(-1, 3).tolist())),
        "int[] faceVertexCounts": str([3] * len(faces)),
        "int[] faceVertexIndices": str(faces.ravel().tolist()),
    }


def _grid_faces(rows: int, columns: int) -> NDArray[np.intp]:
    """Two triangles for each cell, which meet along the diagonal from its first corner."""
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.reshape(first + np.array([0, 1, columns + 1, 0, columns + 1, columns]), (-1, 3))


def _lathe(radii: Any, heights: Any, sides: int, scale: Any) -> dict[str, Any]:
    """Rings about the z axis. A hull keeps at most 64 distinct points."""
    turn, radius = np.meshgrid(np.linspace(0, 2 * np.pi, sides + 1), radii)
    axes = np.broadcast_arrays(radius * np.cos(turn), radius * np.sin(turn), heights[:, None])
    return _mesh(np.stack(axes, axis=-1).round(9) * scale, _grid_faces(*turn.shape))
