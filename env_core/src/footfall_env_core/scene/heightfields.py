"""Generates heightfields as a grid of tiles."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Terrain

Heights = NDArray[np.floating]

_BORDER = 2.0
_PLATFORM = 0.5  # half the width of the level patch in a tile's middle
_TREAD = 0.4
_OBSTACLES_PER_M2 = 0.8
# Slopes and stairs come as a hill and as a hollow.
_SIGNS = {"noise": (1,), "slopes": (1, -1), "stairs": (1, -1), "obstacles": (1,)}


def tile_grid(terrain: Terrain) -> tuple[float, int, int]:
    """A tile's side in m, and the rows and columns of tiles. Without tiles, it is 0, 1, 1."""
    if not terrain.kinds:
        return 0.0, 1, 1
    return _cells_per_tile(terrain) * terrain.cell_size, terrain.levels, len(_columns(terrain))


def with_heights(terrain: Terrain) -> Terrain:
    """The same terrain, with the `heights` that its `kinds` and `seed` stand for."""
    if not terrain.kinds:
        return terrain
    if terrain.heights is not None:
        raise InputError("give terrain.kinds or terrain.heights, not both.")
    rng, cells = np.random.default_rng(terrain.seed), _cells_per_tile(terrain)
    inwards = terrain.cell_size * np.minimum(np.arange(cells), cells - np.arange(cells))
    from_edge = np.minimum.outer(inwards, inwards).clip(max=terrain.tile_size / 2 - _PLATFORM)
    tiles = [
        [sign * _tile(kind, from_edge, level, terrain, rng) for kind, sign in _columns(terrain)]
        for level in np.linspace(1.0, terrain.easiest, terrain.levels)[::-1]
    ]
    border = round(_BORDER / terrain.cell_size)
    return replace(terrain, heights=np.pad(np.block(tiles), (border, border + 1)).astype("f4"))


def _tile(
    kind: str, from_edge: Heights, difficulty: float, terrain: Terrain, rng: np.random.Generator
) -> Heights:
    """One tile's heights, from each point's distance to the tile's edge."""
    if kind == "noise":
        return difficulty * terrain.noise_height * rng.uniform(-0.5, 0.5, from_edge.shape)
    if kind == "slopes":
        return difficulty * terrain.slope * from_edge
    if kind == "stairs":
        return difficulty * terrain.step_height * np.floor(from_edge / _TREAD + 1e-6)
    heights = np.zeros_like(from_edge)
    for _ in range(round(_OBSTACLES_PER_M2 * terrain.tile_size**2)):
        x, y = rng.integers(len(heights), size=2)
        length, width = np.ceil(rng.uniform(0.4, 1.2, 2) / terrain.cell_size).astype(int)
        # Blocks and pits are half a step high, so that a pit beside a block makes one step.
        heights[x : x + length, y : y + width] = rng.choice((-0.5, 0.5))
    return difficulty * terrain.step_height * heights


def _columns(terrain: Terrain) -> list[tuple[str, int]]:
    """The kind and the sign of each column of tiles."""
    return [(kind, sign) for kind in terrain.kinds for sign in _SIGNS[kind]]


def _cells_per_tile(terrain: Terrain) -> int:
    return round(terrain.tile_size / terrain.cell_size)
