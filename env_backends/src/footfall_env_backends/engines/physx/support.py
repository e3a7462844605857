"""What the PhysX adapter cannot carry over, beyond the scene features of every backend."""

from typing import Any

import numpy as np

from footfall_env_backends.catalogue import PHYSX
from footfall_env_backends.common.plain_scenes import Detectors, unsupported_features
from footfall_env_core.scene import Scene


def unsupported(scene: Scene) -> list[str]:
    return unsupported_features(scene, PHYSX, _LACKING)


def _has_lopsided_force_limits(model: Any) -> bool:
    return bool(model.jnt_actfrcrange[model.jnt_actfrclimited].sum(axis=1).any())


_LACKING: Detectors = {
    "nonlinear joint springs or damping": lambda model: (
        np.any(model.jnt_stiffnesspoly) or np.any(model.dof_dampingpoly)
    ),
    "joint force limits that differ by direction": _has_lopsided_force_limits,
}
