"""How the built-in robots look. Only playback reads this, so no engine ever sees these shapes.

Each robot has a file of parts, for its left side and its middle. The right side is their mirror
image. They are our own approximations, and take nothing from the maker's meshes.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from footfall_env_core.physics import Physics
from footfall_env_core.robots import load_robot, match_names, mirrored_name, robot_names
from footfall_env_core.scene import Scene, build_scene
from footfall_env_core.system.text_files import read_toml
from footfall_rl.playback.visual_shapes.loft import Loft, Mesh

_FOLDER = Path(__file__).parent
_LINK_FIELDS = ("body_parentid", "body_pos", "body_quat", "jnt_axis", "jnt_pos")
_SHAPE_FIELDS = ("geom_bodyid", "geom_type", "geom_size", "geom_pos", "geom_quat")


class _Part(Loft, kw_only=True):
    bodies: str  # a regular expression over body names
    colour: str


class _File(msgspec.Struct, forbid_unknown_fields=True):
    colours: dict[str, tuple[float, float, float]]
    parts: list[_Part]


class VisualShape(NamedTuple):
    """All of one body's parts that share a colour, in that body's frame."""

    body: str
    rgb: tuple[float, float, float]
    vertices: NDArray[np.float64]
    faces: NDArray[np.intp]


def is_built_in(scene: Scene, name: str) -> bool:
    """Whether the scene's robot has the links and shapes of the built-in robot of this name.

    A run holds its own copy of the model, and a user's robot may have any name, so neither the
    path nor the name settles it.
    """
    if name not in robot_names():
        return False
    ours = build_scene(load_robot(name), Physics())
    found, wanted = _geometry(scene.model), _geometry(ours.model)
    is_comparable = scene.body_names == ours.body_names and found.shape == wanted.shape
    return is_comparable and np.allclose(found, wanted, atol=1e-4)  # MJCF keeps six digits.


def visual_shapes(name: str, body_names: tuple[str, ...]) -> list[VisualShape]:
    file = msgspec.convert(read_toml(_FOLDER / f"{name}.toml"), _File)
    swaps = load_robot(name).mirror
    meshes: dict[tuple[str, str], list[Mesh]] = defaultdict(list)
    for part in file.parts:
        mesh, is_centred = part.mesh(), all(section[1] == 0 for section in part.sections)
        for body in (body_names[i] for i in match_names(part.bodies, body_names, "body")):
            meshes[body, part.colour].append(mesh)
            if (other := mirrored_name(body, swaps)) != body or not is_centred:
                meshes[other, part.colour].append(mesh.mirrored())
    return [
        VisualShape(body, file.colours[colour], *Mesh.joined(parts))
        for (body, colour), parts in meshes.items()
    ]


def _geometry(model: Any) -> NDArray[np.float64]:
    """The numbers that place a robot's links and shapes, end to end."""
    shapes = [getattr(model, field)[model.geom_bodyid > 0] for field in _SHAPE_FIELDS]
    return np.concatenate([*(getattr(model, field) for field in _LINK_FIELDS), *shapes], axis=None)
