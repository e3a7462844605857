"""A push, in MuJoCo's velocity convention."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core import vectors
from footfall_env_core.backend import Floats, Ids


def add_root_velocity(qpos: NDArray[Any], qvel: NDArray[Any], ids: Ids, velocity_w: Floats) -> None:
    with np.errstate(invalid="ignore"):  # the env reports divergence itself
        qvel[ids, :3] += velocity_w[:, :3]
        if (spins := velocity_w[:, 3:]).any():
            qvel[ids, 3:6] += np.transpose(vectors.rotate_back(qpos[ids, 3:7].T, spins.T))
