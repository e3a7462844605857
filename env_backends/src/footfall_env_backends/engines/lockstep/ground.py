"""A heightfield, as the kernel's grids."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from footfall_env_core.scene import GROUND


def heightfield_fields(model: Any, reach: float) -> dict[str, Any]:
    """Its fields of the `Job`, for shapes whose bounding radii are at most `reach`."""
    if not model.nhfield:
        return {}
    ground = model.geom(GROUND)
    field = model.hfield(ground.dataid[0])
    heights = (ground.pos[2] + field.size[2] * field.data).astype(np.float32)
    cell_counts = np.array(heights.shape[::-1]) - 1
    cell_size = 2 * field.size[:2] / cell_counts
    return {
        "is_rough": True,
        "heights": heights,
        "ceilings": _highest_within(heights, int(reach / cell_size.min()) + 1),
        "grid_corner": ground.pos[:2] - field.size[:2],
        "cell_size": cell_size,
        "cell_counts": cell_counts,
    }


def _highest_within(heights: NDArray[np.float32], cells: int) -> NDArray[np.float32]:
    """For each cell, the highest corner of any cell this near."""
    highest = np.pad(heights, (cells, cells + 1), mode="edge")
    for axis in (0, 1):
        highest = sliding_window_view(highest, 2 * cells + 2, axis).max(axis=-1)
    return np.ascontiguousarray(highest)
