"""The ground's boxes: adding them to a model, reading them back, and finding those near a point."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_core import limits
from footfall_env_core.errors import InputError
from footfall_env_core.physics import BOTTOM, COS, HALF_LENGTH, HALF_WIDTH, SIN, TOP, Box, Terrain
from footfall_env_core.scene.inheritance import clear_shape

_PREFIX = "ground_box_"
_NO_BOX = (0, 0, 1, 0, -1, -1, -1e9, -1e9)  # It covers nothing, and is below everything.
_CELL_SIZE, _MOST_CELLS = 0.25, 512  # in m, and along a side


class BoxGrid(NamedTuple):
    """Square cells, centred on the origin. The outermost are empty."""

    boxes: NDArray[np.float32]  # a table, whose row 0 stands for no box
    cells: NDArray[np.float32]  # (x, y, depth): each cell's rows, from the highest top down
    cell_size: float


def check_boxes(boxes: Sequence[Box], name: str, *, is_on_plane: bool) -> None:
    """Refuse what is not a list of proper boxes. `name` says which list this is."""
    if not isinstance(boxes, tuple | list):
        raise InputError(f"{name} must be a list of Box(x, y, length, width, top).")
    limits.GROUND_BOXES.check(f"the number of {name}", len(boxes))
    for index, box in enumerate(boxes):
        if not isinstance(box, Box):
            raise InputError(f"{name}[{index}] must be a Box(x, y, length, width, top).")
        box.check(f"{name}[{index}]", is_on_plane=is_on_plane)


def add_boxes(spec: Any, terrain: Terrain) -> None:
    boxes, friction = terrain.boxes, terrain.friction
    limits.GROUND_BOXES.check("the number of boxes, in terrain.boxes and the tiles,", len(boxes))
    for index, box in enumerate(boxes):
        geom = spec.worldbody.add_geom(name=f"{_PREFIX}{index}", contype=0, conaffinity=1)
        clear_shape(geom)
        geom.type, geom.condim, geom.friction[0] = mujoco.mjtGeom.mjGEOM_BOX, 3, friction
        geom.size = np.array((box.length, box.width, box.top - box.bottom)) / 2
        geom.pos = (box.x, box.y, (box.top + box.bottom) / 2)
        geom.quat = (math.cos(box.yaw / 2), 0, 0, math.sin(box.yaw / 2))


def box_geoms(model: Any) -> NDArray[np.intp]:
    """The shapes that `add_boxes` added."""
    names = (model.geom(geom).name for geom in range(model.body_geomnum[0]))
    return np.flatnonzero([name.startswith(_PREFIX) for name in names])


def box_grid(model: Any, reach: float | None = None) -> BoxGrid:
    """List the boxes within `reach` m of each cell, or by default those that show from above."""
    boxes = _table(model)
    turned = np.abs(boxes[:, [[COS, SIN], [SIN, COS]]])
    extents = np.einsum("nij,nj->ni", turned, boxes[:, HALF_LENGTH:BOTTOM] + (reach or 0))
    half = (np.abs(boxes[:, :COS]) + extents)[1:].max(axis=0, initial=0)
    cell_size = max(_CELL_SIZE, 2 * float(half.max()) / _MOST_CELLS)
    middle = np.floor(half / cell_size).astype(int) + 2
    depths, is_hidden = np.zeros(2 * middle, int), np.zeros(2 * middle, bool)
    entries = []
    for row in 1 + np.argsort(-boxes[1:, TOP], kind="stable"):
        box, ends = boxes[row], boxes[row, :COS] + np.outer((-1, 1), extents[row])
        first, last = np.floor(ends / cell_size).astype(int) + middle
        i, j = np.indices(last - first + 1).reshape(2, -1) + first[:, None]
        x, y = (np.array((i, j)) + 0.5 - middle[:, None]) * cell_size - box[:COS, None]
        along, across = box[COS] * x + box[SIN] * y, box[COS] * y - box[SIN] * x
        beyond = np.maximum(abs(along) - box[HALF_LENGTH], abs(across) - box[HALF_WIDTH])
        slack = turned[row, 0].sum() * cell_size / 2  # from a cell's middle, along the box's axes
        is_near = (beyond <= slack + (reach or 0)) & ~is_hidden[i, j]
        is_hidden[i, j] |= (beyond < -slack) & (reach is None)
        i, j = i[is_near], j[is_near]
        entries.append((row, (i, j, depths[i, j])))
        depths[i, j] += 1
        if reach is None:
            name = f"the number of boxes in a {cell_size:.2g} m square at terrain.boxes[{row - 1}]"
            limits.CROWDED_BOXES.check(name, depths[i, j].max(initial=0))
    cells = np.zeros((*depths.shape, depths.max()), np.float32)
    for row, places in entries:
        cells[places] = row
    return BoxGrid(boxes.astype(np.float32), cells, cell_size)


def _table(model: Any) -> NDArray[np.float64]:
    geoms = box_geoms(model)
    (x, y, z), (w, _, _, s) = model.geom_pos[geoms].T, model.geom_quat[geoms].T
    half_length, half_width, half_height = model.geom_size[geoms].T
    turn, heights = (w * w - s * s, 2 * w * s), (z - half_height, z + half_height)
    return np.vstack((_NO_BOX, np.column_stack((x, y, *turn, half_length, half_width, *heights))))
