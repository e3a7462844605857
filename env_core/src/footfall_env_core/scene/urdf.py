"""Reads a URDF as a floating robot, mending and reporting what MuJoCo would misread."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

import mujoco
import numpy as np

from footfall_env_core.errors import listed

_TENSOR = {"ixx": (0, 0), "iyy": (1, 1), "izz": (2, 2), "ixy": (0, 1), "ixz": (0, 2), "iyz": (1, 2)}
_LEAST_SPREAD = 1e-3  # m: a repaired link's mass is spread at least this far along each axis


class Note(Protocol):
    def __call__(self, message: str, invented: str = "", parts: Sequence[str] = ()) -> None:
        """Tell the user something. `invented` names a figure that was made up for these parts."""


def read_urdf(path: Path, text: str, note: Note, *, keep_visuals: bool) -> Any:
    """An `MjSpec` with a floating base, whose fixed links merge when it is compiled."""
    root = _parse(text)
    compiler = _compiler_of(root)
    for link in root.findall("link"):
        for visual in [] if keep_visuals else link.findall("visual"):
            link.remove(visual)
    for mesh in root.findall("link//mesh"):
        found = find_mesh(path, mesh.get("filename", ""), compiler.get("meshdir", ""))
        if found is None:
            raise ValueError(f"its mesh {mesh.get('filename')} is missing.")
        if not keep_visuals and found.suffix.lower() not in (".stl", ".obj", ".msh"):
            raise ValueError(f"its collision mesh {found.name} must be converted to STL or OBJ.")
        mesh.set("filename", str(found))
    compiler.attrib |= {"discardvisual": "false", "strippath": "false", "fusestatic": "false"}
    for joint in root.findall("joint[@type='fixed'][mimic]"):  # It has no angle to follow with.
        joint[:] = [child for child in joint if child.tag != "mimic"]
    hinges = {joint.get("name") for joint in root.findall("joint") if joint.get("type") != "fixed"}
    for mimic in root.findall("joint/mimic"):
        if mimic.get("joint") not in hinges:
            raise ValueError(f"a <mimic> follows {mimic.get('joint')!r}, which is no moving joint.")
    for joint in root.findall("joint[@type='floating']"):  # The base gets its free joint below.
        joint.set("type", "fixed")
    if compiler.get("balanceinertia") != "true":
        _repair_inertias(root, note)
    _repair_limits(root, note)

    spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, encoding="unicode"))
    if not spec.worldbody.bodies:
        raise ValueError("it has no links")
    base = spec.worldbody.bodies[0]
    if not base.joints:
        base.add_freejoint()
    for joint in spec.joints:  # The description's motors set the torque limits.
        joint.actfrclimited, joint.actfrcrange = mujoco.mjtLimited.mjLIMITED_FALSE, (0, 0)
    _assign_masses(spec, {link.get("name") for link in root.findall("link[inertial]")}, note)
    mimics = [joint.attrib["name"] for joint in root.findall("joint[mimic]")]
    if mimics and not spec.equalities:
        note(f"<mimic> is left out, so {listed(mimics)} move on their own.")
    spec.compiler.fusestatic = True
    return spec


def efforts(text: str) -> dict[str, float]:
    """The torque limits that the file states, by joint."""
    return {
        joint.attrib["name"]: float(limit.attrib["effort"])
        for joint in _parse(text).findall("joint")
        for limit in joint.findall("limit[@effort]")
    }


def find_mesh(model: Path, name: str, meshdir: str) -> Path | None:
    """Find a mesh's file. `package://` is tried in each folder above the model, and as ROS does."""
    folder, name = model.absolute().parent, name.removeprefix("file://").replace("\\", "/")
    candidates = [folder / meshdir / name, folder / name]
    if name.startswith("package://"):
        package, _, rest = name.removeprefix("package://").partition("/")
        sources = filter(None, os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep))
        places = (folder, *folder.parents, *map(Path, sources))
        candidates = [place / start / rest for place in places for start in (package, "")]
    candidates.append(folder / meshdir / Path(name).name)  # where MuJoCo's `strippath` looks
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _parse(text: str) -> Element:
    # Without namespaces, as MuJoCo reads it: Gazebo's tags often use undeclared prefixes.
    builder, parser = ElementTree.TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    root = builder.close()
    if any(element.tag.startswith("xacro:") for element in root.iter()):
        raise ValueError("it holds xacro macros. Expand them first: xacro FILE > robot.urdf")
    return root


def _compiler_of(root: Element) -> Element:
    for tag in ("mujoco", "compiler"):
        child = root.find(tag)
        root = ElementTree.SubElement(root, tag) if child is None else child
    return root


def _repair_inertias(root: Element, note: Note) -> None:
    repaired = []
    for link in root.findall("link"):
        mass, inertia = link.find("inertial/mass"), link.find("inertial/inertia")
        if mass is None or inertia is None:
            continue
        kilograms, tensor = float(mass.get("value", 0)), np.zeros((3, 3))
        for key, (i, j) in _TENSOR.items():
            tensor[i, j] = tensor[j, i] = float(inertia.get(key, 0))
        moments, axes = np.linalg.eigh(tensor)
        # The mass's second moments along its axes. No real body has a negative one.
        spreads = moments.sum() / 2 - moments
        if (spreads.min() >= 0 and moments.min() > 0) or not (kilograms or tensor.any()):
            continue
        spreads = spreads.clip(min=max(kilograms * _LEAST_SPREAD**2, 1e-12))
        mended = axes @ np.diag(spreads.sum() - spreads) @ axes.T
        inertia.attrib |= {key: repr(float(mended[place])) for key, place in _TENSOR.items()}
        repaired.append((np.abs(mended - tensor).max(), link.get("name", "")))
    if repaired:
        changes, names = zip(*sorted(repaired, reverse=True), strict=True)
        note(
            f"the inertias of {listed(names)} are impossible for a real body. They are raised "
            f"until they are possible, by at most {changes[0]:.2g} kg m²."
        )


def _repair_limits(root: Element, note: Note) -> None:
    """Mend, refuse or report the joint limits that MuJoCo would silently take for none."""
    backwards, one_sided, unlimited = [], [], []
    for joint in root.findall("joint[@type='revolute']"):
        name, limit = joint.get("name", ""), joint.find("limit")
        ends = {} if limit is None else limit.attrib
        lower, upper = (float(ends.get(end, 0)) for end in ("lower", "upper"))
        if lower == upper == 0:
            unlimited.append(name)
        elif lower >= upper:
            backwards.append(name)
        elif not {"lower", "upper"} <= ends.keys():
            one_sided.append(name)
            ends |= {"lower": repr(lower), "upper": repr(upper)}
    if backwards:
        raise ValueError(f"the lower limits of {listed(backwards)} are not below their upper ones.")
    if one_sided:
        note(f"only one limit is stated for {listed(one_sided)}. The other is 0, as URDF defines.")
    if unlimited:
        note(
            f"no range is stated for {listed(unlimited)}, so they are unlimited.",
            "range",
            unlimited,
        )


def _assign_masses(spec: Any, stated: set[str | None], note: Note) -> None:
    """A link without an inertial has no mass, unless that would leave a moving part with none."""
    parts: dict[str, list[Any]] = {}
    for link in spec.bodies[1:]:
        moving = link
        while not moving.joints and moving.parent.name != "world":
            moving = moving.parent
        parts.setdefault(moving.name, []).append(link)
    weighed = [name for name, part in parts.items() if all(b.name not in stated for b in part)]
    for name in parts.keys() - weighed:
        for link in parts[name]:
            for geom in link.geoms:
                geom.mass = 0
    if weighed:
        cause = f"no inertial is stated for {listed(weighed)}, whose shapes are weighed as water."
        note(cause, "mass", weighed)
