"""The algorithms. Each is a module with an `Actor`, an `Explorer` and a `Learner`."""

import copy
from importlib import import_module
from typing import TYPE_CHECKING, cast

from footfall_env_core.errors import unknown_name

if TYPE_CHECKING:
    from footfall_rl.algorithms.base import Algorithm
    from footfall_rl.algorithms.settings import Preset


def algorithm_names() -> list[str]:
    from footfall_rl.algorithms.settings import PRESETS

    return list(PRESETS)


def load_preset(name: str, preset: str) -> "Preset":
    """A fresh copy of an algorithm's defaults for "cpu" or "gpu"."""
    from footfall_rl.algorithms.settings import PRESETS

    if name not in PRESETS:
        raise unknown_name("algorithm", name, PRESETS)
    return copy.deepcopy(PRESETS[name][preset])


def load_algorithm(name: str) -> "Algorithm":
    return cast("Algorithm", import_module(f"{__name__}.{name}"))
