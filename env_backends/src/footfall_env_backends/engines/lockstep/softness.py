"""Converts MuJoCo's `solref` and `solimp` to the kernel's table of constraint parameters."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from footfall_env_backends.engines.lockstep import layout

Floats = NDArray[np.float64]


class Softnesses:
    """Collects the distinct rows of `layout.Softness` that joints and contacts need."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._indices: dict[tuple[Any, ...], int] = {}

    def add(self, solref: Floats, solimp: Floats) -> int:
        """The table index of this `solref` and `solimp`. Equal settings share a row."""
        least, most, midpoint = np.clip(solimp[[0, 1, 3]], mujoco.mjMINIMP, mujoco.mjMAXIMP)
        width, power = solimp[2], max(solimp[4], 1.0)
        if solref[0] > 0:
            # A faster spring than two time steps would be unstable.
            time_constant = max(solref[0], 2 * self._model.opt.timestep)
            stiffness = 1 / max((most * time_constant * solref[1]) ** 2, mujoco.mjMINVAL)
            damping = 2 / (most * time_constant)
        else:
            stiffness, damping = -solref[0] / most**2, -solref[1] / most
        if width <= mujoco.mjMINVAL:
            least = most = (least + most) / 2
            width = 1.0
        row = (stiffness, damping, (least, most), 1 / width, midpoint, power)
        return self._indices.setdefault(row, len(self._indices))

    def between(self, first: int, second: int) -> int:
        """The table index for a contact of two shapes, whose settings mix as in MuJoCo."""
        solrefs, solimps = self._model.geom_solref[[first, second]], self._model.geom_solimp
        solref = solrefs.mean(axis=0) if (solrefs[:, 0] > 0).all() else solrefs.min(axis=0)
        return self.add(solref, (solimps[first] + solimps[second]) / 2)

    def table(self) -> NDArray[Any]:
        return np.array(list(self._indices), layout.Softness.dtype())
