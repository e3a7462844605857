"""A MuJoCo model's colliding shapes, and the pairs of them that can touch."""

import itertools
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.engines.lockstep import layout
from footfall_env_backends.engines.lockstep.layout import Kind
from footfall_env_backends.engines.lockstep.softness import Softnesses
from footfall_env_backends.engines.lockstep.tree import Pose, Tree
from footfall_env_backends.features import bodies_can_touch
from footfall_env_core.scene import GROUND
from footfall_env_core.scene.model_files import mesh_arrays

_KINDS = {int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind.name}")): kind for kind in Kind}
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))
_Rows = list[tuple[Any, ...]]  # each with a value for every field of its record


def shape_tables(
    tree: Tree, links: NDArray[Any], softnesses: Softnesses, feet: list[list[int]]
) -> dict[str, NDArray[Any]]:
    """The `Job`'s tables of shapes and pairs. Shapes that meet the ground come first, by link.

    Each of `links` is given its span of those.
    """
    model, ground = tree.model, tree.model.geom(GROUND).id
    touching, link_of_geom = _colliding_pairs(model), tree.link_of_body[model.geom_bodyid]
    by_link = np.argsort(link_of_geom, kind="stable")
    grounded = [geom for geom in by_link if _masks_match(model, geom, ground)]
    geoms = [*grounded, *sorted({geom for pair in touching for geom in pair} - set(grounded))]
    links["shapes"] = tree.spans(link_of_geom[grounded])

    shapes, vertices, faces = layout.Shape.zeros(len(geoms)), _Rows(), _Rows()
    for shape, geom in zip(shapes, geoms, strict=True):
        body, kind = model.geom_bodyid[geom], _KINDS[model.geom_type[geom]]
        shape["kind"], shape["body"], shape["link"] = kind, body - 1, link_of_geom[geom]
        pose = Pose(tree.rest.geom_xpos[geom], tree.rest.geom_xmat[geom].reshape(3, 3))
        shape["position"], shape["rotation"] = pose.within(tree.poses[shape["link"]])
        # A sphere is a capsule of no length, whatever sizes its default class left behind.
        shape["size"] = model.geom_size[geom] * ((1, 0, 0) if kind == Kind.SPHERE else 1)
        shape["softness"] = softnesses.between(geom, ground)
        shape["reach"] = model.geom_rbound[geom]
        shape["bounds"] = np.abs(model.geom_aabb[geom, :3]) + model.geom_aabb[geom, 3:]
        first_vertex, first_face = len(vertices), len(faces)
        if kind == Kind.BOX:
            vertices += [(corner,) for corner in _CORNERS * shape["size"]]
        elif kind == Kind.MESH:
            _add_hull(model, model.geom_dataid[geom], vertices, faces)
        shape["vertices"], shape["faces"] = (first_vertex, len(vertices)), (first_face, len(faces))
    pairs = [
        (*map(geoms.index, pair), softnesses.between(*pair), model.geom_rbound[list(pair)].sum())
        for pair in touching
    ]
    parts = [(f, s) for f, foot in enumerate(feet) for s, g in enumerate(grounded) if g in foot]
    return {
        "shapes": shapes,
        "vertices": np.array(vertices, layout.Vertex.dtype()),
        "faces": np.array(faces, layout.Face.dtype()),
        "pairs": np.array(pairs, layout.Pair.dtype()),
        "foot_shapes": np.array(parts, layout.FootShape.dtype()),
    }


def _add_hull(model: Any, mesh: int, vertices: _Rows, faces: _Rows) -> None:
    points, _ = mesh_arrays(model, mesh)
    on_hull = set()
    for polygon in model.mesh_polyadr[mesh] + np.arange(model.mesh_polynum[mesh]):
        start, normal = model.mesh_polyvertadr[polygon], model.mesh_polynormal[polygon]
        on_hull.update(model.mesh_polyvert[start : start + model.mesh_polyvertnum[polygon]])
        faces.append((normal, (points @ normal).max()))
    vertices += [(point,) for point in points[sorted(on_hull)]]


def _colliding_pairs(model: Any) -> list[tuple[int, int]]:
    """The robot's pairs of shapes that pass MuJoCo's filters. Of each, the rounder comes first."""
    shapes = [int(geom) for geom in np.flatnonzero(model.geom_bodyid > 0)]
    shapes.sort(key=lambda geom: _KINDS.get(model.geom_type[geom], len(Kind)))
    return [
        pair
        for pair in itertools.combinations(shapes, 2)
        if _masks_match(model, *pair) and bodies_can_touch(model, *model.geom_bodyid[list(pair)])
    ]


def _masks_match(model: Any, first: int, second: int) -> bool:
    types, affinities = model.geom_contype, model.geom_conaffinity
    return bool(types[first] & affinities[second] or types[second] & affinities[first])
