"""The algorithms. Each is a module with an `Actor`, an `Explorer` and a `Learner`."""

from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from footfall_rl.algorithms.base import Algorithm


def load_algorithm(name: str) -> "Algorithm":
    return cast("Algorithm", import_module(f"{__name__}.{name}"))
