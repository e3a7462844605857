"""Calls actors with and without memory alike.

An actor without memory maps `obs` to mean actions. One with memory has a `memory_size`, and maps
`(obs, memory)` to `(actions, memory)`. Memory is one row for each env, zero as an episode begins.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from footfall_env_core.errors import InputError
from footfall_env_core.vec_env import EnvSpec

Actor = Callable[..., Any]


def memory_size(actor: Actor) -> int:
    return int(getattr(actor, "memory_size", 0))


def actor_tensors(actor: nn.Module) -> list[Tensor]:
    """All that acting depends on: weights, running statistics and counts."""
    return [value for value in actor.state_dict().values() if isinstance(value, Tensor)]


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


def unroll(step: Actor, inputs: Tensor, recorded: Tensor, ended: Tensor) -> tuple[Tensor, Tensor]:
    """Apply `step(input, memory)` along tensors shaped (steps, envs, ...).

    Memory is the `recorded` one at first and after an episode has `ended`, so no gradient crosses
    those points. Returns every step's output, and the memory that the last one gave.
    """
    memory, outputs = recorded[0], []
    for index, values in enumerate(inputs.unbind()):
        if index:
            memory = torch.where(ended[index - 1, :, None], recorded[index], memory)
        output, memory = step(values, memory)
        outputs.append(output)
    return torch.stack(outputs), memory


@torch.no_grad()
def check_actor(actor: nn.Module, spec: EnvSpec, device: torch.device) -> None:
    """Call an actor once, so that a mistake shows now and not when the trained policy is used."""
    name, size = type(actor).__name__, memory_size(actor)
    arguments = ("obs", "memory") if size else ("obs",)
    try:
        if type(actor).forward is nn.Module.forward:
            raise TypeError
        inspect.signature(actor.forward).bind(*arguments)
    except TypeError:
        raise InputError(
            f"{name} has {'a' if size else 'no'} memory_size, so it must define "
            f"forward(self, {', '.join(arguments)})."
        ) from None
    obs, memory = (torch.zeros(2, width, device=device) for width in (spec.width("actor"), size))
    modes = {module: module.training for module in actor.modules()}
    action, _ = mean_action(actor.eval(), obs, memory)  # so that no running statistic moves
    for module, mode in modes.items():
        module.training = mode
    found = tuple(action.shape) if isinstance(action, Tensor) else f"a {type(action).__name__}"
    if found != (2, spec.num_actions):
        raise InputError(
            f"{name}.forward must return mean actions of shape (envs, {spec.num_actions}). "
            f"For 2 envs it returned {found}."
        )
