"""Takes out of a model what is not the robot's physics: its surroundings and its looks."""

from pathlib import Path
from typing import Any

import mujoco

from footfall_env_core.errors import listed
from footfall_env_core.scene.urdf import Note, find_mesh


def drop_surroundings(spec: Any, note: Note) -> None:
    """Keep the body with the most joints. The scene brings its own ground."""
    world = spec.worldbody
    for sensor in spec.sensors:  # They may refer to what goes.
        spec.delete(sensor)
    if not world.bodies:
        raise ValueError("it has no bodies")
    bodies = sorted(world.bodies, key=lambda body: -len(body.find_all("joint")))
    shapes = {geom.name: geom for geom in bodies[0].find_all("geom")}
    grounded = []
    for pair in spec.pairs:
        own = [name for name in (pair.geomname1, pair.geomname2) if name in shapes]
        if len(own) < 2:
            grounded += own
            spec.delete(pair)
    for name in grounded:  # Such a pair may have been all that made it collide.
        shapes[name].contype = 1
    if grounded:
        note(f"the contact pairs of {listed(grounded)} with the world give way to our ground's.")
    props = [geom.name for geom in world.geoms if geom.type != mujoco.mjtGeom.mjGEOM_PLANE]
    props += [body.name for body in bodies[1:] if not _is_floor(body)]
    if props:
        names = f" ({listed(filter(None, props))})" if any(props) else ""
        note(f"what stands around the robot is left out: {len(props)} shapes or bodies{names}.")
    for element in (*world.geoms, *world.cameras, *spec.lights, *bodies[1:]):
        spec.delete(element)
    for hfield in spec.hfields:
        if all(geom.hfieldname != hfield.name for geom in spec.geoms):
            spec.delete(hfield)


def drop_looks(spec: Any, path: Path, note: Note) -> None:
    """Drop materials and visual shapes before compiling, so that their files need not exist."""
    for element in (*spec.geoms, *spec.sites, *spec.tendons, *spec.meshes):
        element.material = ""
    for element in (*spec.skins, *spec.materials, *spec.textures):
        spec.delete(element)
    absent = {}
    for mesh in (mesh for mesh in spec.meshes if mesh.file):
        mesh.name = mesh.name or Path(mesh.file).stem
        if found := find_mesh(path, mesh.file, mesh.compiler.meshdir):
            mesh.file = str(found)
        else:
            absent[mesh.name] = Path(mesh.file).name
    spec.strippath = False
    missing, lighter = [], []
    for geom in visual_shapes(spec):
        has_mass = _adds_mass(spec, geom)
        if geom.meshname in absent:
            missing.append(absent[geom.meshname])
            lighter += [geom.parent.name] if has_mass else []
        if geom.meshname in absent or not has_mass:
            spec.delete(geom)
    drop_unused_meshes(spec)
    if needed := [absent[mesh.name] for mesh in spec.meshes if mesh.name in absent]:
        raise ValueError(f"meshes of its collision shapes are missing: {listed(needed)}.")
    if missing:
        note(f"meshes that are only visual are missing, and left out: {listed(missing)}.")
    if lighter:
        note(f"missing meshes would have added to the mass of {listed(lighter)}.", "mass", lighter)


def visual_shapes(spec: Any) -> list[Any]:
    used = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    used |= {wrap.target.name for tendon in spec.tendons for wrap in tendon.path if wrap.target}
    return [g for g in spec.geoms if not (g.contype or g.conaffinity or g.name in used)]


def drop_unused_meshes(spec: Any) -> None:
    used = {geom.meshname for geom in spec.geoms}
    for mesh in spec.meshes:
        if mesh.name not in used:
            spec.delete(mesh)


def _is_floor(body: Any) -> bool:
    kinds = {geom.type for geom in body.find_all("geom")}
    return kinds == {mujoco.mjtGeom.mjGEOM_PLANE}


def _adds_mass(spec: Any, geom: Any) -> bool:
    source = mujoco.mjtInertiaFromGeom(spec.compiler.inertiafromgeom)
    if source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO:
        is_weighed = not geom.parent.explicitinertial
    else:
        is_weighed = source == mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_TRUE
    return is_weighed and bool(geom.mass > 0 or (geom.mass != 0 and geom.density > 0))
