"""Calls actors with and without memory alike.

An actor without memory maps `obs` to mean actions. One with memory has a `memory_size`, and maps
`(obs, memory)` to `(actions, memory)`. Memory is one row for each env, zero as an episode begins.
"""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from footfall_env_core.errors import InputError

Actor = Callable[..., Any]


def memory_size(actor: Actor) -> int:
    return int(getattr(actor, "memory_size", 0))


def mean_action(actor: Actor, obs: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The actor's mean action, and its memory for the next step."""
    if not memory_size(actor):
        return actor(obs), memory
    result = actor(obs, memory)
    if not (isinstance(result, tuple) and len(result) == 2 and result[1].shape == memory.shape):
        raise InputError(
            f"{type(actor).__name__} has a memory_size, so its forward must return (actions, "
            f"memory), with memory of shape {tuple(memory.shape)}."
        )
    return result
