"""Reads MJCF and URDF files into models that refer to no other file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import mujoco
import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.system.text_files import read_text


def load_robot_model(path: Path) -> Any:
    """The robot alone, as an `MjSpec` in which every collision shape has a name."""
    with _explained(path):
        spec = mujoco.MjSpec.from_string(self_contained_mjcf(path))
        for geom in spec.worldbody.geoms:
            if geom.type == mujoco.mjtGeom.mjGEOM_PLANE:  # The scene brings its own ground.
                spec.delete(geom)
        _name_shapes(spec)
        spec.compile()
    return spec


def self_contained_mjcf(path: Path) -> str:
    """The physics of a robot's file. Text that is self-contained already stays as it is."""
    with _explained(path):
        text = read_text(path)
        root = ElementTree.fromstring(text)
        if root.tag == "mujoco" and root.find(".//*[@file]") is None:
            return text
        spec = open_model(path, keep_visuals=False)
        model = spec.compile()
        _drop_visuals(spec, model)
        _embed_assets(spec, model)
        spec.compile()
        return str(spec.to_xml())


def load_any_model(path: Path) -> Any:
    """Whatever the file describes, as an `MjSpec`."""
    with _explained(path):
        spec = mujoco.MjSpec.from_file(str(path))
        _embed_assets(spec, spec.compile())
    return spec


def open_model(path: Path, *, keep_visuals: bool) -> Any:
    """An MJCF file as it is, or a URDF with a floating base and its fixed links merged."""
    root = ElementTree.fromstring(read_text(path))
    if root.tag != "robot":
        return mujoco.MjSpec.from_file(str(path))
    for link in root.iter("link"):
        for visual in [] if keep_visuals else link.findall("visual"):
            link.remove(visual)
    for mesh in root.iter("mesh"):
        mesh.set("filename", str(_find_mesh(path, mesh.get("filename", ""))))
    for options in root.findall("mujoco"):
        root.remove(options)
    options = ElementTree.SubElement(root, "mujoco")
    ElementTree.SubElement(options, "compiler", discardvisual="false", strippath="false")
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    if not spec.worldbody.bodies:
        raise ValueError("it has no links")
    base = spec.worldbody.bodies[0]
    if not base.joints:
        base.add_freejoint()
    for joint in spec.joints:  # The description's motors set the torque limits.
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_FALSE, (0, 0)
    _name_shapes(spec)
    spec.compiler.fusestatic = True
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
    except (ValueError, ElementTree.ParseError) as error:
        cause = " ".join(str(error).removeprefix("Error: ").split())
        raise InputError(f"cannot load the model {path}: {cause}") from None


def _find_mesh(urdf: Path, name: str) -> Path:
    """A `package://` address is looked for from each folder above the file."""
    folder = urdf.absolute().parent
    candidates = [folder / name.removeprefix("file://")]
    if name.startswith("package://"):
        package, _, rest = name.removeprefix("package://").partition("/")
        above = (folder, *folder.parents)
        candidates = [place / start / rest for place in above for start in (package, "")]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise ValueError(f"its mesh {name} is missing.")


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


def _drop_visuals(spec: Any, model: Any) -> None:
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    pin_inertias(spec, model)
    for geom in spec.geoms:
        if not (geom.contype or geom.conaffinity or geom.name in paired):
            spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in spec.meshes:
        if mesh.name not in used:
            spec.delete(mesh)


def _embed_assets(spec: Any, model: Any) -> None:
    """Replace references to files, which the MJCF text could not find by itself."""
    for mesh in (mesh for mesh in spec.meshes if mesh.file):
        compiled = model.mesh(mesh.name)
        vertices, faces = mesh_arrays(model, compiled.id)
        # The compiler has scaled the vertices, and moved them to their principal frame.
        rotation = np.empty(9)
        mujoco.mju_quat2Mat(rotation, model.mesh_quat[compiled.id])
        mesh.uservert = (vertices @ rotation.reshape(3, 3).T + model.mesh_pos[compiled.id]).ravel()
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
