"""Steps any vectorised env with random actions, and times it."""

import sys
from collections.abc import Mapping
from time import perf_counter
from typing import Any

import numpy as np


class RandomStepper:
    """Steps a `VecEnv`, a Gymnasium vector env or one with `possible_agents`, at random.

    An env that has a `device` gets torch tensors there.
    """

    def __init__(self, env: Any, seed: int = 0) -> None:
        self._env, self._rng = env, np.random.default_rng(seed)
        self._device = getattr(env, "device", None)
        self._spaces = _action_spaces(env)
        for index, space in enumerate(self._spaces.values()):
            space.seed(seed + index)

    def step(self) -> tuple[Any, float]:
        """Step once, and return the result and its seconds. Drawing the actions is not timed."""
        actions = self._on_device(self._draw())
        synchronise_devices()
        started = perf_counter()
        result = self._env.step(actions)
        synchronise_devices()
        return result, perf_counter() - started

    def _draw(self) -> Any:
        count = self._env.num_envs
        if not self._spaces:
            return self._rng.uniform(-1, 1, (count, self._env.num_actions)).astype(np.float32)
        if None in self._spaces:
            return self._spaces[None].sample()
        return {
            agent: np.stack([space.sample() for _ in range(count)])
            for agent, space in self._spaces.items()
        }

    def _on_device(self, actions: Any) -> Any:
        if self._device is None:
            return actions
        if isinstance(actions, Mapping):
            return {name: self._on_device(part) for name, part in actions.items()}
        import torch

        return torch.as_tensor(actions, device=self._device)


def time_random_steps(env: Any, steps: int, warm_up: int = 10, seed: int = 0) -> list[float]:
    """Reset the env, and return the seconds of each step after the first `warm_up`."""
    stepper = RandomStepper(env, seed)
    env.reset()
    return [stepper.step()[1] for _ in range(warm_up + steps)][warm_up:]


def synchronise_devices() -> None:
    """Wait for the GPU work of whichever of torch and Warp are in use."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    if warp := sys.modules.get("warp"):
        warp.synchronize()


def _action_spaces(env: Any) -> dict[Any, Any]:
    """One env's space for each agent, the whole batch's under None, or none for a `VecEnv`."""
    if agents := getattr(env, "possible_agents", None):
        by_agent = getattr(env, "action_spaces", None)
        return {a: by_agent[a] if by_agent else env.action_space(a) for a in agents}
    if hasattr(env, "action_space"):
        return {None: env.action_space}
    if hasattr(env, "num_actions"):
        return {}
    raise TypeError(f"{type(env).__name__} has no action_space, possible_agents or num_actions")
