"""A MuJoCo model's colliding shapes, and the pairs of them that can touch."""

import itertools
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.common.collisions import bodies_can_touch
from footfall_env_backends.engines.lockstep import layout
from footfall_env_backends.engines.lockstep.layout import Kind
from footfall_env_backends.engines.lockstep.softness import Softnesses
from footfall_env_backends.engines.lockstep.tree import Pose, Tree
from footfall_env_core.scene import GROUND
from footfall_env_core.scene.model_files import mesh_arrays

KINDS = {int(getattr(mujoco.mjtGeom, f"mjGEOM_{kind.name}")): kind for kind in Kind}

_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Shapes:
    """The kernel's tables of shapes and pairs. Shapes that meet the ground come first, by link."""

    def __init__(self, tree: Tree, softnesses: Softnesses, feet: list[list[int]]) -> None:
        self._tree, model = tree, tree.model
        ground, touching = model.geom(GROUND).id, colliding_pairs(model)
        links = tree.link_of_body[model.geom_bodyid]
        grounded = [
            geom for geom in np.argsort(links, kind="stable") if _masks_match(model, geom, ground)
        ]
        geoms = [*grounded, *sorted({geom for pair in touching for geom in pair} - set(grounded))]
        self.of_links = tree.spans(links[grounded])
        parts = [(f, s) for f, foot in enumerate(feet) for s, g in enumerate(grounded) if g in foot]
        self.of_feet = np.array(parts, layout.FootShape.dtype())

        self._vertices: list[NDArray[Any]] = []
        self._faces: list[tuple[NDArray[Any], float]] = []
        self.table = layout.Shape.zeros(len(geoms))
        for shape, geom in zip(self.table, geoms, strict=True):
            self._describe(shape, geom)
            shape["softness"] = softnesses.between(geom, ground)
        self.vertices = np.array([(vertex,) for vertex in self._vertices], layout.Vertex.dtype())
        self.faces = np.array(self._faces, layout.Face.dtype())
        self.pairs = layout.Pair.zeros(len(touching))
        for row, pair in zip(self.pairs, touching, strict=True):
            row["first"], row["second"] = map(geoms.index, pair)
            row["softness"] = softnesses.between(*pair)
            row["reach"] = model.geom_rbound[list(pair)].sum()

    def _describe(self, shape: Any, geom: int) -> None:
        tree, model = self._tree, self._tree.model
        body, kind = model.geom_bodyid[geom], KINDS[model.geom_type[geom]]
        shape["kind"], shape["body"], shape["link"] = kind, body - 1, tree.link_of_body[body]
        pose = Pose(tree.rest.geom_xpos[geom], tree.rest.geom_xmat[geom].reshape(3, 3))
        shape["position"], shape["rotation"] = pose.within(tree.poses[shape["link"]])
        # A sphere is a capsule of no length, whatever sizes its default class left behind.
        shape["size"] = model.geom_size[geom] * ((1, 0, 0) if kind == Kind.SPHERE else 1)
        shape["reach"] = model.geom_rbound[geom]
        shape["bounds"] = np.abs(model.geom_aabb[geom, :3]) + model.geom_aabb[geom, 3:]
        first_vertex, first_face = len(self._vertices), len(self._faces)
        if kind == Kind.BOX:
            self._vertices += list(_CORNERS * shape["size"])
        elif kind == Kind.MESH:
            self._add_hull(model.geom_dataid[geom])
        shape["vertices"] = first_vertex, len(self._vertices)
        shape["faces"] = first_face, len(self._faces)

    def _add_hull(self, mesh: int) -> None:
        model = self._tree.model
        vertices, _ = mesh_arrays(model, mesh)
        on_hull = set()
        for polygon in model.mesh_polyadr[mesh] + np.arange(model.mesh_polynum[mesh]):
            start, normal = model.mesh_polyvertadr[polygon], model.mesh_polynormal[polygon]
            corners = model.mesh_polyvert[start : start + model.mesh_polyvertnum[polygon]]
            on_hull.update(corners.tolist())
            self._faces.append((normal, (vertices @ normal).max()))
        self._vertices += list(vertices[sorted(on_hull)])


def colliding_pairs(model: Any) -> list[tuple[int, int]]:
    """The robot's pairs of shapes that pass MuJoCo's filters. Of each, the rounder comes first."""
    shapes = [int(geom) for geom in np.flatnonzero(model.geom_bodyid > 0)]
    shapes.sort(key=lambda geom: KINDS.get(model.geom_type[geom], len(Kind)))
    pairs = itertools.combinations(shapes, 2)
    return [
        pair
        for pair in pairs
        if _masks_match(model, *pair) and bodies_can_touch(model, *model.geom_bodyid[list(pair)])
    ]


def _masks_match(model: Any, first: int, second: int) -> bool:
    types, affinities = model.geom_contype, model.geom_conaffinity
    return bool(types[first] & affinities[second] or types[second] & affinities[first])
