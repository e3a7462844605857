"""The ground, as the kernel needs it."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from footfall_env_core.scene import GROUND

_BOX_CORNERS = 8


def heightfield_fields(model: Any, reach: float) -> dict[str, Any]:
    """The `Job`'s heightfield fields, for shapes whose bounding radii are at most `reach`."""
    if not model.nhfield:
        return {}
    ground = model.geom(GROUND)
    field = model.hfield(ground.dataid[0])
    heights = (ground.pos[2] + field.size[2] * field.data).astype(np.float32)
    cell_counts, cell_size = _cells(model)
    return {
        "is_rough": True,
        "heights": heights,
        "ceilings": _highest_within(heights, int(reach / cell_size.min()) + 1),
        "grid_corner": ground.pos[:2] - field.size[:2],
        "cell_size": cell_size,
        "cell_counts": cell_counts,
    }


def most_contacts(model: Any, reaches: NDArray[np.float32]) -> int:
    """How many contacts shapes of these bounding radii can have with the ground."""
    if not model.nhfield:
        return _BOX_CORNERS * len(reaches)
    cell_counts, cell_size = _cells(model)
    # A turned bounding box is at most √3 bounding spheres wide.
    spanned = np.minimum(2 * np.sqrt(3) * reaches[:, None] // cell_size + 2, cell_counts)
    return int(2 * spanned.prod(axis=1).sum())


def _cells(model: Any) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The grid's cell counts and cell size, along x and y."""
    field = model.hfield(model.geom(GROUND).dataid[0])
    counts = np.array(field.data.shape[::-1]) - 1
    return counts, 2 * field.size[:2] / counts


def _highest_within(heights: NDArray[np.float32], cells: int) -> NDArray[np.float32]:
    """For each cell, the highest corner of any cell this near."""
    highest = np.pad(heights, (cells, cells + 1), mode="edge")
    for axis in (0, 1):
        highest = sliding_window_view(highest, 2 * cells + 2, axis).max(axis=-1)
    return np.ascontiguousarray(highest)
