"""`terrain.box_top` as one operation. Traced, it would take hundreds for each point of a scan."""

from collections.abc import Callable

import numpy as np

from footfall_env_core.lanes import Index, Lanes, Variable, clip, floor, repeat, where
from footfall_env_core.physics import COS, HALF_LENGTH, HALF_WIDTH, SIN, TOP, X, Y
from footfall_env_core.state import Ground, Values

# Reads a table, at each lane's own start times a stride, plus one offset for all.
Read = Callable[[Lanes | float, Lanes | float, Index | int], Lanes]

_HEADER = 5  # the cells along x and y, their depth, their number per metre, and row 0's place


def pack_boxes(ground: Ground) -> Values:
    """One table: a header, each cell's list of boxes, which ends in no box, and then the boxes.

    A list holds their rows in the table, if that is read as rows of one box's length.
    """
    cells, length = np.pad(ground.box_cells, ((0, 0), (0, 0), (0, 1))), TOP + 1
    first, padding = -((_HEADER + cells.size) // -length), -(_HEADER + cells.size) % length
    header = (*cells.shape, 1 / ground.box_cell_size, first)
    parts = (header, cells.ravel() + first, np.zeros(padding), ground.boxes.ravel())
    return np.concatenate(parts, dtype=np.float32)


def box_top(read: Read, x: Lanes, y: Lanes) -> Lanes:
    """The top of the highest box at each lane's point, from a table of `pack_boxes`."""
    along_x, along_y, depth, per_metre, no_box = (read(0.0, 0.0, k) for k in range(5))
    i = floor(clip(x * per_metre + along_x * 0.5, 0.0, along_x - 1))
    j = floor(clip(y * per_metre + along_y * 0.5, 0.0, along_y - 1))
    top, place = Variable(read(no_box, TOP + 1.0, TOP)), Variable(Index(_HEADER))
    with repeat() as only_while:
        row = read(i * along_y + j, depth, place.value)
        only_while((row > no_box).any())
        box = [read(row, TOP + 1.0, column) for column in range(TOP + 1)]
        east, north = x - box[X], y - box[Y]
        along = abs(box[COS] * east + box[SIN] * north)
        across = abs(box[COS] * north - box[SIN] * east)
        is_under = (along <= box[HALF_LENGTH]) & (across <= box[HALF_WIDTH])
        top.value = where(is_under & (box[TOP] > top.value), box[TOP], top.value)
        place.value += 1
    return top.value
