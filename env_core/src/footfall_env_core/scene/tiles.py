"""Lays a terrain's tiles side by side, as one heightfield and one list of boxes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Box, Terrain, Tile
from footfall_env_core.scene.boxes import check_boxes
from footfall_env_core.scene.tile_kinds import COLUMNS, TileMaker

_BORDER = 2.0


def tile_grid(terrain: Terrain) -> tuple[float, int, int]:
    """A tile's side in m, and the rows and columns of tiles. Without tiles, it is 0, 1, 1."""
    if not terrain.has_tiles:
        return 0.0, 1, 1
    columns = sum(len(COLUMNS[kind]) for kind in terrain.kinds) + len(terrain.tiles)
    return _cells_per_tile(terrain) * terrain.cell_size, terrain.levels, columns


def lay_tiles(terrain: Terrain) -> Terrain:
    """The same terrain, with the `heights` and the further `boxes` that its tiles stand for."""
    if not terrain.has_tiles:
        return terrain
    if terrain.heights is not None:
        raise InputError(
            f"give terrain.{'kinds' if terrain.kinds else 'tiles'} or terrain.heights, not both."
        )
    cells, rng = _cells_per_tile(terrain), np.random.default_rng(terrain.seed)
    _check_own_tiles(terrain, cells)
    side, levels, columns = tile_grid(terrain)
    grids, boxes = [], []
    for level, difficulty in enumerate(np.linspace(1.0, terrain.easiest, levels)[::-1]):
        maker = TileMaker(terrain, cells, float(difficulty), rng)
        row = [make(maker) for kind in terrain.kinds for make in COLUMNS[kind]]
        row += [column[level] for column in terrain.tiles]
        grids.append([_heights_of(tile, cells) for tile in row])
        for column, tile in enumerate(row):
            x, y = side * (level - (levels - 1) / 2), side * (column - (columns - 1) / 2)
            boxes += [replace(box, x=box.x + x, y=box.y + y) for box in tile.boxes]
    border = round(_BORDER / terrain.cell_size)
    heights = np.pad(np.block(grids), (border, border + 1)).astype("f4")
    return replace(terrain, heights=heights, boxes=(*terrain.boxes, *boxes))


def _check_own_tiles(terrain: Terrain, cells: int) -> None:
    if not isinstance(terrain.tiles, tuple | list) or not all(
        isinstance(column, tuple | list) and all(isinstance(tile, Tile) for tile in column)
        for column in terrain.tiles
    ):
        raise InputError(
            "terrain.tiles must be a list of columns, and each a list of Tile from easy to hard."
        )
    for index, column in enumerate(terrain.tiles):
        if len(column) != terrain.levels:
            raise InputError(
                f"terrain.tiles[{index}] has {len(column)} tiles, and terrain.levels is "
                f"{terrain.levels}. A column needs one tile for each level."
            )
        for level, tile in enumerate(column):
            name = f"terrain.tiles[{index}][{level}]"
            heights = _heights_of(tile, cells)
            if not np.isfinite(heights).all():
                raise InputError(f"{name}.heights has values that are not finite.")
            if heights.shape != (cells, cells):
                raise InputError(
                    f"{name}.heights must be a grid of {cells} by {cells} points, which is "
                    f"terrain.tile_size over terrain.cell_size. Its shape is {heights.shape}."
                )
            check_boxes(tile.boxes, f"{name}.boxes", is_on_plane=tile.heights is None)
            for number, box in enumerate(tile.boxes):
                _check_within(box, cells * terrain.cell_size / 2, f"{name}.boxes[{number}]")


def _check_within(box: Box, half: float, name: str) -> None:
    """A box that reached into the next tile would change that tile's difficulty."""
    cos, sin = abs(np.cos(box.yaw)), abs(np.sin(box.yaw))
    along_x = abs(box.x) + (cos * box.length + sin * box.width) / 2
    along_y = abs(box.y) + (sin * box.length + cos * box.width) / 2
    if (reach := max(along_x, along_y)) > half + 1e-3:
        raise InputError(
            f"{name} reaches {reach:.3g} m from its tile's middle, and the tile ends at {half:g} "
            "m. Its x and y count from that middle. Move it, or raise terrain.tile_size."
        )


def _heights_of(tile: Tile, cells: int) -> NDArray[np.floating]:
    return np.zeros((cells, cells)) if tile.heights is None else np.asarray(tile.heights)


def _cells_per_tile(terrain: Terrain) -> int:
    return round(terrain.tile_size / terrain.cell_size)
