"""The kinds of tile. Each is level with its neighbours at its edge."""

import itertools
import math
from collections.abc import Callable
from functools import partial

import numpy as np

from footfall_env_core.errors import InputError
from footfall_env_core.physics import TILE_START, Box, Terrain, Tile

_OBSTACLES_PER_M2, _OBSTACLE_SIDES = 0.8, (0.4, 1.2)
_PIT_DEPTH = 0.4  # in m, under gaps and stepping stones
_LEAST_RISE = 0.002  # in m: a lower box would be too thin to collide
# A box reaches this far below the ground around it, in m. A thin one would let a hard landing
# sink past its middle, and then push the foot out through its underside.
_FOOTING = 0.3


class TileMaker:
    """Makes the tiles of one level, whose `difficulty` is its share of the terrain's figures."""

    def __init__(
        self, terrain: Terrain, cells: int, difficulty: float, rng: np.random.Generator
    ) -> None:
        self._terrain, self._difficulty, self._rng = terrain, difficulty, rng
        self._half = cells * terrain.cell_size / 2
        self._run = terrain.tile_size / 2 - TILE_START
        inwards = terrain.cell_size * np.minimum(np.arange(cells), cells - np.arange(cells))
        self._from_edge = np.minimum.outer(inwards, inwards).clip(max=self._run)

    def flat(self) -> Tile:
        return Tile()

    def noise(self) -> Tile:
        draws = self._rng.uniform(-0.5, 0.5, self._from_edge.shape)
        return Tile(heights=self._difficulty * self._terrain.noise_height * draws)

    def slope(self, sign: int) -> Tile:
        return Tile(heights=sign * self._difficulty * self._terrain.slope * self._from_edge)

    def stairs(self, sign: int) -> Tile:
        shortest, longest = self._terrain.tread_range
        tread = shortest if shortest == longest else self._rng.uniform(shortest, longest)
        riser = sign * self._difficulty * self._terrain.step_height
        if self._terrain.ramps:
            return Tile(heights=riser * np.floor(self._from_edge / tread + 1e-6))
        self._check_room("tread", longest, self._run)
        return self._terraces(riser, tread)

    def platform(self, sign: int) -> Tile:
        rise = sign * self._difficulty * self._terrain.platform_height
        return self._terraces(rise, 0.7 * self._run)

    def obstacles(self) -> Tile:
        terrain, rng = self._terrain, self._rng
        count = round(_OBSTACLES_PER_M2 * terrain.tile_size**2)
        step = self._difficulty * terrain.step_height
        if terrain.ramps:
            return self._obstacles_with_ramps(count, step)
        boxes = []
        for _ in range(count if step >= 2 * _LEAST_RISE else 0):
            sides = rng.uniform(*_OBSTACLE_SIDES, 2)
            x, y = rng.uniform(-1, 1, 2) * (self._half - sides / 2)
            if max(abs(x) - sides[0] / 2, abs(y) - sides[1] / 2) > TILE_START:
                top = step * rng.uniform(0.5, 1.0)
                boxes.append(Box(x, y, sides[0], sides[1], top, -_FOOTING))
        return Tile(boxes)

    def gap(self) -> Tile:
        """A trench around the start."""
        self._check_room("gap_width", self._terrain.gap_width, 0.5 * self._run)
        width = self._difficulty * self._terrain.gap_width
        island = 2 * (TILE_START + 0.3 * self._run)
        rim = self._frame(self._half - island / 2 - width, 0.0, -_PIT_DEPTH)
        return self._pit(_PIT_DEPTH, [*rim, Box(0, 0, island, island, 0.0, -_PIT_DEPTH - _FOOTING)])

    def stones(self) -> Tile:
        """Square stepping stones, about 0.6 m from middle to middle and half a gap apart."""
        rim = 2 * self._terrain.cell_size
        across = 2 * round((self._half - rim) / 0.6)
        pitch = 2 * (self._half - rim) / across
        if self._terrain.gap_width > pitch:
            raise InputError(
                f"terrain.gap_width cannot be over {pitch:.2g} m with stepping stones, or they "
                "would be narrower than the gaps between them."
            )
        side = pitch - self._difficulty * self._terrain.gap_width / 2
        places, bottom = pitch * (np.arange(across) - (across - 1) / 2), -_PIT_DEPTH - _FOOTING
        stones = [
            Box(x, y, side, side, 0.0, bottom)
            for x, y in itertools.product(places, repeat=2)
            if max(abs(x), abs(y)) > pitch
        ]
        start = Box(0, 0, pitch + side, pitch + side, 0.0, bottom)
        return self._pit(_PIT_DEPTH, [*self._frame(rim, 0.0, -_PIT_DEPTH), start, *stones])

    def _check_room(self, name: str, size: float, room: float) -> None:
        if size > room + 1e-6:
            raise InputError(
                f"terrain.{name} cannot be {size:g} m, since a tile of {self._terrain.tile_size:g} "
                f"m has room for {room:.3g}. Lower it, or raise terrain.tile_size."
            )

    def _terraces(self, rise: float, tread: float) -> Tile:
        """Square steps that go up or down by `rise`, from the edge to the middle."""
        if abs(rise) < _LEAST_RISE:
            return Tile()
        count = math.floor(self._run / tread + 1e-6)
        # Each step runs on under the higher ones, so that no seam lies where feet go.
        if rise > 0:
            sides = {k: 2 * (self._half - k * tread) for k in range(1, count + 1)}
            return Tile([Box(0, 0, side, side, k * rise, -_FOOTING) for k, side in sides.items()])
        frames = [self._frame((k + 1) * tread, k * rise, count * rise) for k in range(count)]
        return self._pit(-count * rise, [box for frame in frames for box in frame])

    def _frame(self, width: float, top: float, floor: float) -> list[Box]:
        """Four boxes along the tile's edges."""
        middle, side, bottom = self._half - width / 2, 2 * self._half, floor - _FOOTING
        return [
            *(Box(sign * middle, 0, width, side, top, bottom) for sign in (-1, 1)),
            *(Box(0, sign * middle, side, width, top, bottom) for sign in (-1, 1)),
        ]

    def _pit(self, depth: float, boxes: list[Box]) -> Tile:
        """Sink all of the tile but its edge. The boxes must hide the bank that this leaves."""
        return Tile(boxes, np.where(self._from_edge > 0, -depth, 0.0))

    def _obstacles_with_ramps(self, count: int, step: float) -> Tile:
        heights, rng = np.zeros_like(self._from_edge), self._rng
        for _ in range(count):
            x, y = rng.integers(len(heights), size=2)
            sides = rng.uniform(*_OBSTACLE_SIDES, 2)
            length, width = np.ceil(sides / self._terrain.cell_size).astype(int)
            # Blocks and pits are half a step high, so that a pit beside a block makes one step.
            heights[x : x + length, y : y + width] = rng.choice((-0.5, 0.5))
        return Tile(heights=step * heights)


def _hill_and_hollow(make: Callable[..., Tile]) -> tuple[Callable[[TileMaker], Tile], ...]:
    return partial(make, sign=1), partial(make, sign=-1)


# What makes each of a kind's columns.
COLUMNS: dict[str, tuple[Callable[[TileMaker], Tile], ...]] = {
    "flat": (TileMaker.flat,),
    "noise": (TileMaker.noise,),
    "slopes": _hill_and_hollow(TileMaker.slope),
    "stairs": _hill_and_hollow(TileMaker.stairs),
    "obstacles": (TileMaker.obstacles,),
    "platforms": _hill_and_hollow(TileMaker.platform),
    "gaps": (TileMaker.gap,),
    "stones": (TileMaker.stones,),
}
