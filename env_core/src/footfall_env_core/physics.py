"""The settings of the simulated world."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.limits import ITERATIONS, Limit, check_fields
from footfall_env_core.settings import (
    FIXED,
    Count,
    Fraction,
    Natural,
    NonNegative,
    Positive,
    PositiveRange,
    Strict,
)

# On a heightfield, in m: how far from a tile's middle robots start, and how near an edge they get.
START_SPREAD, EDGE_MARGIN = 0.25, 0.8
TILE_START = 0.5  # in m: half the width of the level patch in a tile's middle
START_PATCH = 0.3  # in m: on rough ground, a robot starts above all that is this near its base
# A motor's torque-speed line meets zero speed at this many times its torque limit. So the limit
# holds up to half the no-load speed, about as in Unitree's model of Go2's motor.
STALL_RATIO = 2.0
_STANDARD_DT, _THINNEST_BOX = 0.005, 0.001
TileKind = Literal["flat", "noise", "slopes", "stairs", "obstacles", "platforms", "gaps", "stones"]
# The fields of `Terrain` that only shape some kinds of tile, and then all that only shape tiles.
SHAPED_KINDS = {
    "slope": ("slopes",),
    "step_height": ("stairs", "obstacles"),
    "noise_height": ("noise",),
    "platform_height": ("platforms",),
    "gap_width": ("gaps", "stones"),
    "tread": ("stairs",),
}
TILE_SETTINGS = ("seed", "levels", "tile_size", "easiest", *SHAPED_KINDS)
# The columns of a table of boxes. The cosine and the sine are of the yaw.
X, Y, COS, SIN, HALF_LENGTH, HALF_WIDTH, BOTTOM, TOP = range(8)

_TIME_STEP = Limit(
    1,
    "in seconds; a shorter step is lost to float32 rounding, and no robot stands a longer one",
    1e-6,
)
_HEIGHT = Limit(10, "in metres; no robot climbs more")
_TILE = Limit(20, "in metres; a tile holds its start platform, and is crossed in an episode", 2)
_TREAD = Limit(2, "in metres; a building's is about 0.28", 0.05)
_PLACE = Limit(1000, "in metres; further out, float32 would blur an edge", -1000)
_CELL = Limit(1000, "in metres; it sets the number of cells", lowest=1e-3)


@dataclass
class Physics(Strict):
    """How the world is simulated."""

    dt: Annotated[Positive, _TIME_STEP] = 0.005
    """Seconds for each physics step. It must divide `control_dt`."""
    control_dt: Annotated[Positive, _TIME_STEP] = 0.02
    """Seconds between actions."""
    iterations: Annotated[Count, ITERATIONS] = 10
    """The contact solver's most iterations in a step."""
    collisions: Literal["feet", "ground", "all"] = "ground"
    """What collides: the feet with the ground, every shape with it, or also with each other."""
    torque_speed_limit: bool = False
    """Whether a motor's torque falls to zero at its described `speed`."""

    @property
    def substeps(self) -> int:
        substeps = round(self.control_dt / self.dt)
        if substeps < 1 or not math.isclose(substeps * self.dt, self.control_dt, rel_tol=1e-3):
            raise InputError(
                f"physics.dt ({self.dt} s) must divide physics.control_dt ({self.control_dt} s)."
            )
        return substeps

    @property
    def standard_dt(self) -> float:
        """The step nearest 5 ms that divides `control_dt`. Scoring and rough ground take it.

        At 10 ms, feet sink deep enough to catch on the sides of a heightfield's cells.
        """
        return self.control_dt / max(1, round(self.control_dt / _STANDARD_DT))


@dataclass
class Gains(Strict):
    """Servo gains that replace the description's. None keeps what the joints have."""

    joints: str
    """A regular expression that matches their whole names."""
    kp: Positive | None = None
    """The stiffness, in N m/rad."""
    kd: NonNegative | None = None
    """The damping, in N m s/rad."""
    optional: bool = field(default=False, metadata=FIXED)
    """Only warn if no joint matches."""


@dataclass
class Box(Strict):
    """An upright box in the ground, such as a step. Lengths are in m."""

    x: Annotated[float, _PLACE]
    """Its middle, along the world's x."""
    y: Annotated[float, _PLACE]
    """And along y."""
    length: Annotated[float, _PLACE]
    """Its whole size along x, before it is turned."""
    width: Annotated[float, _PLACE]
    """And along y."""
    top: Annotated[float, _PLACE]
    """The height of its upper face."""
    bottom: Annotated[float, _PLACE] = 0.0
    """The height of its lower face."""
    yaw: Annotated[float, Limit(7, "in radians, and not in degrees", -7)] = 0.0
    """Its turn about the vertical, anticlockwise in rad."""

    def check(self, name: str, *, is_on_plane: bool) -> None:
        """Refuse numbers that make no box. `name` says which box this is."""
        for key, value in vars(self).items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise InputError(f"{name}.{key} must be a finite number, got {value!r}.")
        check_fields(self, f"{name}.")
        if is_on_plane and self.top <= 0:
            raise InputError(
                f"{name} would be buried, since its top is not above the plane. Boxes only add "
                "ground: for a pit or a gap, raise what lies around it."
            )
        height = "height, from bottom to top,"
        sizes = {"length": self.length, "width": self.width, height: self.top - self.bottom}
        for key, size in sizes.items():
            if size < _THINNEST_BOX:
                raise InputError(
                    f"the {key} of {name} is {size:g} m, and must be at least {_THINNEST_BOX:g}."
                )


@dataclass
class Tile(Strict):
    """A square of ground of your own. Robots start in its middle."""

    boxes: Sequence[Box] = ()
    """Its boxes, whose `x` and `y` count from its middle."""
    heights: NDArray[np.floating] | None = None
    """Its grid, in m, with `tile_size` / `cell_size` points each way. None is level."""


@dataclass
class Terrain(Strict):
    """A plane at height zero, or a heightfield centred on the origin. Lengths are in m.

    Give its `heights`, or `kinds` or `tiles` for a grid with a column or two for each kind.
    """

    friction: Annotated[Positive, Limit(1000, "rubber on concrete has about 1")] = 1.0
    """The ground's sliding coefficient, unless an event sets `env.friction`."""
    kinds: tuple[TileKind, ...] = ()
    """The kinds of tile. A repeated one gets more room."""
    seed: Natural = 0
    """The seed of the noise, the obstacles and the treads."""
    levels: Annotated[Count, Limit(20, "each adds a row of tiles")] = 6
    """The rows of tiles, from easy to hard."""
    tile_size: Annotated[Positive, _TILE] = 5.0
    """A tile's side."""
    easiest: Fraction = 0.15
    """The first level's share of the next five figures, which are the last level's."""
    slope: Annotated[Positive, Limit(10, "it is rise over run, so 10 is a wall of 84 degrees")] = (
        0.35
    )
    """Rise over run."""
    step_height: Annotated[Positive, _HEIGHT] = 0.10
    """The height of stairs and obstacles."""
    noise_height: Annotated[Positive, _HEIGHT] = 0.06
    """The height of the noise."""
    platform_height: Annotated[Positive, _HEIGHT] = 0.2
    """The height of platforms."""
    gap_width: Annotated[Positive, Limit(2, "in metres; no robot strides further")] = 0.2
    """The width of gaps. Stepping stones are half as far apart."""
    tread: Annotated[Positive, _TREAD] | PositiveRange = 0.4
    """A step's depth, or a range from which each tile draws it."""
    ramps: bool = False
    """Make the faces of stairs and obstacles ramps, one cell wide."""
    heights: NDArray[np.float32] | None = field(default=None, metadata=FIXED)
    """A grid of your own, indexed by x and then y."""
    cell_size: Annotated[Positive, _CELL] = field(default=0.1, metadata=FIXED)
    """The distance between the grid's points."""
    boxes: Sequence[Box] = field(default=(), metadata=FIXED)
    """Boxes of your own, which may overlap."""
    tiles: Sequence[Sequence[Tile]] = field(default=(), metadata=FIXED)
    """Columns of your own, each of `levels` tiles, beside those of `kinds`."""

    def __new__(cls, *_: Any, **given: Any) -> Self:
        # Later, a value that was asked for cannot be told from a default that equals it. A copy
        # made field by field, which gives `kinds` too, has not asked for any.
        is_own_grid = given.get("heights") is not None and not given.keys() & {"kinds", "tiles"}
        asked = [name for name in TILE_SETTINGS if name in given]
        if is_own_grid and asked:
            raise unused_tile_setting(asked[0])
        return super().__new__(cls)

    def __post_init__(self) -> None:
        if isinstance(self.boxes, Iterator):  # A task is copied, and a generator cannot be.
            self.boxes = tuple(self.boxes)

    @property
    def has_boxes(self) -> bool:
        """Anything but an empty list counts, so that the scene gets to refuse it."""
        return not isinstance(self.boxes, tuple | list) or len(self.boxes) > 0

    @property
    def tread_range(self) -> tuple[float, float]:
        """The least and the greatest `tread`, which must both be within its limit."""
        least, most = np.broadcast_to(self.tread, 2).tolist()
        for each in (least, most):
            _TREAD.check("terrain.tread", each)
        return least, most

    @property
    def has_tiles(self) -> bool:
        return bool(self.kinds or self.tiles)

    @property
    def is_rough(self) -> bool:
        return self.has_tiles or self.has_boxes or self.heights is not None


@dataclass
class Flight(Strict):
    """Ten straight steps up to a landing, and ten down again. It rises along x, from 1 m."""

    riser: Annotated[Positive, Limit(1, "in metres; a building's is about 0.17", 0.005)] = 0.17
    """A step's height, in m."""
    tread: Annotated[Positive, _TREAD] = 0.28
    """Its depth, in m."""


def unused_tile_setting(name: str) -> InputError:
    return InputError(
        f"terrain.{name} would have no effect: it shapes the tiles of terrain.kinds, and a plane "
        f"or a grid of your own has none. Leave it at its default, {getattr(Terrain, name)}, or "
        "give kinds."
    )
