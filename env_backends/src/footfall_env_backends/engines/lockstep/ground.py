"""The ground, as the kernel needs it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from footfall_env_backends.engines.lockstep.layout import Kind
from footfall_env_core.scene import GROUND
from footfall_env_core.scene.boxes import box_grid

_BOX_CORNERS = 8
# Of a solid with one box, besides its vertices: four on each face, and two on each edge.
_ON_FACES_AND_EDGES = 4 * 6 + 2 * 12


def heightfield_fields(model: Any, reach: float) -> dict[str, Any]:
    """The `Job`'s heightfield fields, for shapes whose bounding radii are at most `reach`."""
    if not model.nhfield:
        return {}
    ground = model.geom(GROUND)
    field = model.hfield(ground.dataid[0])
    heights = (ground.pos[2] + field.size[2] * field.data).astype(np.float32)
    cell_counts = np.array(heights.shape[::-1]) - 1  # along x and y
    cell_size = 2 * field.size[:2] / cell_counts
    return {
        "is_rough": True,
        "heights": heights,
        "ceilings": _highest_within(heights, int(reach / cell_size.min()) + 1),
        "grid_corner": ground.pos[:2] - field.size[:2],
        "cell_size": cell_size,
        "cell_counts": cell_counts,
    }


def box_fields(model: Any, reach: float) -> dict[str, Any]:
    """The `Job`'s fields for boxes, and for shapes whose bounding radii are at most `reach`."""
    boxes, cells, cell_size = box_grid(model, reach)
    if not cells.size:
        return {}
    return {
        "has_boxes": True,
        "boxes": boxes,
        # Each list ends in no box.
        "box_cells": np.pad(cells.reshape(-1, cells.shape[2]), ((0, 0), (0, 1))),
        "box_cell_size": cell_size,
        "box_cell_counts": cells.shape[:2],
    }


def most_contacts(fields: Mapping[str, Any]) -> int:
    """How many contacts with the ground the shapes can have, given the `Job`'s fields."""
    return _most_with_surface(fields) + _most_with_boxes(fields)


def _most_with_boxes(fields: Mapping[str, Any]) -> int:
    if not fields.get("has_boxes"):
        return 0
    shapes = fields["shapes"]
    solid = np.diff(shapes["vertices"]).ravel() + _ON_FACES_AND_EDGES
    with_each = np.where(shapes["kind"] > Kind.CAPSULE, solid, 2)
    return int(with_each.sum() * (fields["box_cells"].shape[1] - 1))


def _most_with_surface(fields: Mapping[str, Any]) -> int:
    reaches = fields["shapes"]["reach"]
    if not fields.get("is_rough"):
        return _BOX_CORNERS * len(reaches)
    # A turned bounding box is at most √3 bounding spheres wide.
    spanned = 2 * np.sqrt(3) * reaches[:, None] // fields["cell_size"] + 2
    return int(2 * np.minimum(spanned, fields["cell_counts"]).prod(axis=1).sum())


def _highest_within(heights: NDArray[np.float32], cells: int) -> NDArray[np.float32]:
    """For each cell, the highest corner of any cell this near."""
    highest = np.pad(heights, (cells, cells + 1), mode="edge")
    for axis in (0, 1):
        highest = sliding_window_view(highest, 2 * cells + 2, axis).max(axis=-1)
    return np.ascontiguousarray(highest)
