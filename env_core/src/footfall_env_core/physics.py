"""The settings of the simulated world."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.errors import InputError
from footfall_env_core.settings import FIXED, Count, Positive


@dataclass
class Physics:
    dt: Positive = 0.005
    control_dt: Positive = 0.02
    iterations: Count = 10
    # What collides: the feet with the ground, every shape with the ground, or also with each other.
    collisions: Literal["feet", "ground", "all"] = "ground"

    @property
    def substeps(self) -> int:
        substeps = round(self.control_dt / self.dt)
        if substeps < 1 or not math.isclose(substeps * self.dt, self.control_dt, rel_tol=1e-3):
            raise InputError(
                f"physics.dt ({self.dt} s) must divide physics.control_dt ({self.control_dt} s)."
            )
        return substeps


@dataclass
class Terrain:
    """A plane at height zero or, with `heights`, a heightfield centred on the origin."""

    friction: Positive = 1.0
    heights: NDArray[np.float32] | None = field(default=None, metadata=FIXED)  # [x, y], in metres
    cell_size: Positive = field(default=0.1, metadata=FIXED)
