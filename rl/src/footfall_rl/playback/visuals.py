"""The scene as drawn: with the user's meshes, a built-in robot's shapes, or collision shapes."""

import os
import warnings
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from footfall_env_core.errors import InputError, first_line
from footfall_env_core.robots.menagerie import PREFIX, is_downloaded, model_path
from footfall_env_core.scene import Scene
from footfall_env_core.scene.boxes import box_geoms
from footfall_env_core.scene.model_files import mesh_arrays, open_model
from footfall_rl.playback.visual_shapes import is_built_in, visual_shapes

_BOX_RGBS = ((0.76, 0.72, 0.64), (0.64, 0.6, 0.53))
HIDDEN_GROUP = 3  # which MuJoCo does not draw
GHOST_RGBA = (0.2, 0.75, 0.45, 0.35)
_BODY_RGBA, _FOOT_RGBA = (0.68, 0.7, 0.75, 1.0), (0.95, 0.45, 0.15, 1.0)


def drawn_spec(scene: Scene, robot: str, meshes: Path | None) -> Any:
    """An `MjSpec` with the scene's bodies and joints.

    `meshes` is a model, a Menagerie checkout, or `menagerie:NAME`, which is downloaded.
    """
    robot = Path(robot).stem  # A run's copy of a built-in robot keeps its name.
    if str(meshes).startswith(PREFIX):
        return _with_meshes(scene, model_path(str(meshes), Path()))
    if meshes is not None:
        return _with_meshes(scene, _model_in(meshes, robot))
    built_in = is_built_in(scene, robot)
    try:
        spec = _with_meshes(scene, Path(scene.robot.visuals or scene.robot.model))
        if not built_in or spec.meshes:
            return spec
        if found := _in_menagerie(robot):
            return _with_meshes(scene, found)
    except InputError as error:
        instead = "Built-in" if built_in else "Collision"
        warnings.warn(f"{error} {instead} shapes are shown instead.", stacklevel=2)
    return _with_visual_shapes(scene, robot) if built_in else _plain_spec(scene)


def _in_menagerie(robot: str) -> Path | None:
    """A robot's Menagerie model: from a checkout, or else one that is downloaded already."""
    if checkout := os.environ.get("MENAGERIE_ROOT"):
        return _model_in(Path(checkout), robot)
    name = f"{PREFIX}unitree_{robot}"
    return model_path(name, Path()) if is_downloaded(name) else None


def _model_in(path: Path, robot: str) -> Path:
    return path / f"unitree_{robot}" / f"{robot}.xml" if path.is_dir() else path


def box_colours(model: Any) -> dict[int, tuple[float, ...]]:
    """An RGB for each of the ground's boxes. Heights alternate, so that steps show from above."""
    geoms = box_geoms(model)
    tops = (model.geom_pos[geoms, 2] + model.geom_size[geoms, 2]).round(3)
    ranks = np.unique(tops, return_inverse=True)[1]
    return {int(geom): _BOX_RGBS[rank % 2] for geom, rank in zip(geoms, ranks, strict=True)}


def _plain_spec(scene: Scene) -> Any:
    spec = mujoco.MjSpec.from_string(scene.xml)
    spec.compile()
    feet = {geom for foot in scene.foot_geoms for geom in foot}
    for geom in spec.geoms:
        geom.group, geom.material = 0, ""
        geom.rgba = _FOOT_RGBA if geom.id in feet else _BODY_RGBA
    for geom, rgb in box_colours(scene.model).items():
        spec.geom(scene.model.geom(geom).name).rgba = (*rgb, 1.0)
    return spec


def _with_visual_shapes(scene: Scene, robot: str) -> Any:
    spec = _plain_spec(scene)
    for geom in spec.geoms:
        geom.group = 0 if geom.parent == spec.worldbody else HIDDEN_GROUP
    for body, rgb, vertices, faces in visual_shapes(robot, scene.body_names):
        _add_mesh(spec, body, vertices, faces, (*rgb, 1.0)).smoothnormal = True
    return spec


def _with_meshes(scene: Scene, path: Path) -> Any:
    """Each mesh goes on the body of the same name, or on the nearest such above its own."""
    try:
        source = open_model(path, keep_visuals=True).compile()
    except ValueError as error:
        cause = first_line(error).rstrip(".")
        raise InputError(f"cannot take meshes from {path}: {cause}.") from None
    posed = mujoco.MjData(source)
    mujoco.mj_kinematics(source, posed)
    is_mesh = (source.geom_type == mujoco.mjtGeom.mjGEOM_MESH.value) & (source.geom_bodyid > 0)
    only_seen = is_mesh & (source.geom_contype == 0) & (source.geom_conaffinity == 0)
    spec = _plain_spec(scene)
    shapes, dressed = [(geom, geom.parent.name) for geom in spec.geoms], set()
    for geom in np.flatnonzero(only_seen if only_seen.any() else is_mesh).tolist():
        body = source.geom_bodyid[geom]
        while source.body_parentid[body] and source.body(body).name not in scene.body_names:
            body = source.body_parentid[body]
        name = source.body(body).name if source.body_parentid[body] else scene.body_names[0]
        vertices, faces = mesh_arrays(source, source.geom_dataid[geom])
        in_world = vertices @ posed.geom_xmat[geom].reshape(3, 3).T + posed.geom_xpos[geom]
        in_body = (in_world - posed.xpos[body]) @ posed.xmat[body].reshape(3, 3)
        if name == scene.body_names[0] and scene.robot.base_origin:
            in_body -= scene.robot.base_origin
        material = source.geom_matid[geom]
        rgba = source.geom_rgba[geom] if material < 0 else source.mat_rgba[material]
        _add_mesh(spec, name, in_body, faces, rgba)
        dressed.add(name)
    for shape, name in shapes:
        shape.group = HIDDEN_GROUP if name in dressed else 0
    return spec


def _add_mesh(spec: Any, body: str, vertices: Any, faces: Any, rgba: Any) -> Any:
    name = f"drawn_{len(spec.meshes)}"
    mesh = spec.add_mesh(name=name, uservert=vertices.ravel(), userface=faces.ravel())
    mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It need not be watertight.
    spec.body(body).add_geom(
        type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, rgba=rgba, contype=0, conaffinity=0, group=0
    )
    return mesh
