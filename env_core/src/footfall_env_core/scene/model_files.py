"""Reads MJCF and URDF files into models that refer to no other file."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from footfall_env_core.errors import InputError, InventionWarning
from footfall_env_core.rotations import to_matrix
from footfall_env_core.scene import trimming, urdf
from footfall_env_core.scene.ball_joints import split_ball_joints
from footfall_env_core.system.text_files import read_text


def load_robot_model(path: Path) -> Any:
    """The robot alone, as an `MjSpec` in which every collision shape has a name."""
    with _explained(path):
        spec = mujoco.MjSpec.from_string(_without_materials(self_contained_mjcf(path)))
        trimming.drop_surroundings(spec, _noting(path))
        _name_shapes(spec)
        _name_bodies(spec)
        split_ball_joints(spec)
        spec.compile()
    return spec


def self_contained_mjcf(path: Path) -> str:
    """The physics of a robot's file. Text that is self-contained already stays as it is."""
    with _explained(path):
        markup = _markup(path)
        if not _is_urdf(markup) and not re.search(r"\sfile\s*=", markup):
            return read_text(path)
        spec = open_model(path, keep_visuals=False)
        trimming.drop_surroundings(spec, _noting(path))
        trimming.drop_looks(spec, path, _noting(path))
        model = spec.compile()
        pin_inertias(spec, model)
        for geom in trimming.visual_shapes(spec):
            spec.delete(geom)
        trimming.drop_unused_meshes(spec)
        _embed_assets(spec, model, as_hulls=True)
        spec.compile()
        return _without_materials(spec.to_xml())


def urdf_efforts(path: Path) -> dict[str, float]:
    """A URDF's torque limits by joint, which its `MjSpec` leaves out. Empty for MJCF."""
    with _explained(path):
        markup = _markup(path)
        return urdf.efforts(markup) if _is_urdf(markup) else {}


def load_any_model(path: Path) -> Any:
    """Whatever the file describes, as an `MjSpec`."""
    with _explained(path):
        spec = mujoco.MjSpec.from_file(str(path))
        _embed_assets(spec, spec.compile(), as_hulls=False)
    return spec


def open_model(path: Path, *, keep_visuals: bool) -> Any:
    """An MJCF file as it is, or a URDF with a floating base and its fixed links merged."""
    markup = _markup(path)
    if not _is_urdf(markup):
        if path.suffix in (".xml", ".urdf"):
            return mujoco.MjSpec.from_file(str(path))
        # MuJoCo goes by the suffix, so it gets the text under another name in the same folder.
        alias = f"{path.absolute()}.xml"
        return mujoco.MjSpec.from_file(alias, include={alias: read_text(path).encode()})
    note = (lambda *_: None) if keep_visuals else _noting(path)  # Notes are about the physics.
    spec = urdf.read_urdf(path, markup, note, keep_visuals=keep_visuals)
    _name_shapes(spec)
    return spec


def pin_inertias(spec: Any, model: Any) -> None:
    """Spell out the compiled `model`'s inertias, which may have come from shapes."""
    for body in spec.bodies[1:]:
        body.explicitinertial, body.fullinertia = True, [np.nan] * 6
        body.mass, body.inertia = model.body_mass[body.id], model.body_inertia[body.id]
        body.ipos, body.iquat = model.body_ipos[body.id], model.body_iquat[body.id]
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO


def mesh_arrays(model: Any, mesh: int) -> tuple[Any, Any]:
    """A compiled mesh's vertices, in its shape's frame, and its faces."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices, model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        cause = " ".join(str(error).removeprefix("Error: ").split())
        if unknown := re.search(r"unrecognized attribute: '(\w+)'", cause):
            cause += f". This version of MuJoCo has no `{unknown[1]}`: delete it, or correct it."
        raise InputError(f"cannot load the model {path}: {cause}") from None


def _noting(path: Path) -> urdf.Note:
    def note(message: str, invented: str = "", parts: Sequence[str] = ()) -> None:
        text = f"{path.name}: {message}"
        warnings.warn(InventionWarning(text, invented, parts) if invented else text, stacklevel=2)

    return note


def _markup(path: Path) -> str:
    """A file's XML without comments and declaration, in which MuJoCo allows more than XML does."""
    asides = re.compile(r"<!--.*?-->|<\?.*?\?>", re.DOTALL)
    return asides.sub(lambda found: "\n" * found[0].count("\n"), read_text(path))


def _is_urdf(markup: str) -> bool:
    root = re.search(r"<(\w+)", markup)
    return root is not None and root[1] == "robot"


def _without_materials(mjcf: str) -> str:
    """Strip materials: MuJoCo's writer drops a `material=""`, reviving the one it overrode."""
    return re.sub(r"""[ \t]*\bmaterial\s*=\s*("[^"]*"|'[^']*')""", "", mjcf)


def _name_shapes(spec: Any) -> None:
    """A shape without a name takes its body's, with a number if it is not the only one."""
    taken = {geom.name for geom in spec.geoms}
    for place, body in enumerate(spec.bodies):
        shapes = [geom for geom in body.geoms if geom.contype or geom.conaffinity]
        stem = body.name or f"body{place}"
        for index, geom in enumerate(shapes):
            name = stem if len(shapes) == 1 and stem not in taken else f"{stem}_{index}"
            if not geom.name and name not in taken:
                geom.name = name
                taken.add(name)


def _name_bodies(spec: Any) -> None:
    """A body without a name takes its joint's, so that a mirror map applies to it too."""
    taken = {body.name for body in spec.bodies}
    for body in spec.bodies:
        if not body.name and body.joints and body.joints[0].name not in taken:
            body.name = body.joints[0].name


def _hull_arrays(model: Any, mesh: int) -> tuple[Any, Any]:
    """A mesh's convex hull, which is all that collides, and often a hundredth of its size."""
    vertices, _ = mesh_arrays(model, mesh)
    graph = model.mesh_graph[model.mesh_graphadr[mesh] :]
    corners, faces = graph[:2]
    # The faces follow two counts, two lists over the corners, and the edges.
    triangles = graph[2 + 3 * corners + 3 * faces :][: 3 * faces]
    used, renumbered = np.unique(triangles, return_inverse=True)
    return vertices[used], renumbered


def _embed_assets(spec: Any, model: Any, *, as_hulls: bool) -> None:
    """Replace references to files, which the MJCF text could not find by itself."""
    fitted = {geom.meshname for geom in spec.geoms if geom.type != mujoco.mjtGeom.mjGEOM_MESH}
    for mesh in [mesh for mesh in spec.meshes if mesh.file]:
        compiled = model.mesh(mesh.name)
        is_hull = as_hulls and mesh.name not in fitted and model.mesh_graphadr[compiled.id] >= 0
        vertices, faces = (_hull_arrays if is_hull else mesh_arrays)(model, compiled.id)
        if is_hull:  # A mesh that has been compiled keeps the normals of its old faces.
            spec.delete(mesh)
            mesh = spec.add_mesh(name=compiled.name)
        # The compiler has scaled the vertices, and moved them to their principal frame.
        turned = vertices @ to_matrix(model.mesh_quat[compiled.id]).T
        mesh.uservert = (turned + model.mesh_pos[compiled.id]).ravel()
        mesh.userface = faces.ravel()
        mesh.file, mesh.content_type = "", ""
        mesh.scale, mesh.refpos, mesh.refquat = (1, 1, 1), (0, 0, 0), (1, 0, 0, 0)
    for hfield in (hfield for hfield in spec.hfields if hfield.file):
        heights = model.hfield(hfield.name).data
        hfield.nrow, hfield.ncol = heights.shape
        hfield.file, hfield.content_type, hfield.userdata = "", "", heights.ravel()
    for texture in (texture for texture in spec.textures if texture.file or any(texture.cubefiles)):
        texture.file, texture.content_type, texture.cubefiles = "", "", [""] * 6
        texture.builtin, texture.width, texture.height = mujoco.mjtBuiltin.mjBUILTIN_FLAT, 1, 1
