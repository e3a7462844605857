"""An env whose steps torch's autograd can differentiate."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.errors import InputError
from footfall_env_core.gradients.window import Window
from footfall_env_core.state import Values
from footfall_env_core.vec_env import StepResult


class DifferentiableEnv:
    """An env whose rewards and observations have gradients to all actions since `detach`.

    There may be at most `window` such steps. Tensors are on the CPU. No gradient crosses a reset,
    so `final_obs` has none where an episode ended.
    """

    def __init__(self, env: ArrayEnv, window: int = 32) -> None:
        if window < 1:
            raise InputError(f"window must be at least 1, got {window}.")
        self.array_env, self.spec = env, env.spec
        self.num_envs, self.num_actions = env.num_envs, env.num_actions
        self._window = Window(env, window)
        self.detach()

    def reset(self) -> dict[str, Tensor]:
        self.array_env.reset()
        return self.detach()

    def detach(self) -> dict[str, Tensor]:
        """Start a new window where the envs are, and return their observations."""
        self._steps, self._identity = 0, object()
        # This tensor stands for all of the envs' state, so its gradient is the window's adjoints.
        self._state = torch.zeros(()).expand(self._window.adjoints.shape)
        return {name: torch.from_numpy(obs) for name, obs in self.array_env.observations().items()}

    def step(self, actions: Tensor) -> StepResult[Tensor]:
        window, step = self._window, self._steps
        if step == window.steps:
            raise InputError(
                f"the window of {step} steps is full. Call backward() and then detach(), or make "
                "the env with a longer window."
            )
        window.begin()
        self.array_env._take_actions(actions.detach().cpu().numpy())
        log = window.step(step)
        self._steps += 1
        self._state, reward, *groups = _Step.apply(self, step, self._state, actions.float().cpu())
        rollout = window.rollout
        terminated = torch.from_numpy(rollout.terminated[step])
        truncated = torch.from_numpy(rollout.truncated[step])
        has_last = (terminated | truncated) & torch.from_numpy(~rollout.diverged[step])
        obs = dict(zip(rollout.obs, groups, strict=True))
        final_obs = {
            name: torch.where(has_last[:, None], torch.from_numpy(last[step]), obs[name])
            for name, last in rollout.last_obs.items()
        }
        return StepResult(obs, reward, terminated, truncated, final_obs, log)

    def close(self) -> None:
        self.array_env.close()


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, env: DifferentiableEnv, step: int, state: Tensor, _: Tensor) -> Any:
        ctx.env, ctx.step, ctx.identity = env, step, env._identity
        rollout = env._window.rollout
        groups = (torch.tensor(obs[step + 1]) for obs in rollout.obs.values())
        return torch.zeros(()).expand(state.shape), torch.tensor(rollout.reward[step]), *groups

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, state: Tensor, reward: Tensor, *groups: Tensor) -> Any:
        window, step, envs = ctx.env._window, ctx.step, ctx.env.num_envs
        if ctx.identity is not ctx.env._identity:
            raise InputError(
                "these steps are of an earlier window. Call backward() before detach()."
            )
        window.adjoints[:] = state.numpy()
        window.reward_adjoints[step] = np.where(window.rollout.is_floored[step], 0, reward.numpy())
        for cells, adjoint in zip(window.observation_adjoints.values(), groups, strict=True):
            cells += _by_group(adjoint.numpy(), cells.shape)
        window.pull_back(step)
        by_action = window.action_adjoints.swapaxes(1, 2)
        actions = torch.tensor(by_action.reshape(-1, by_action.shape[-1])[:envs])
        window.action_adjoints[:] = 0
        return None, None, torch.tensor(window.adjoints), actions


def _by_group(rows: Values, shape: tuple[int, ...]) -> Values:
    groups, columns, lanes = shape
    padded = np.pad(rows, ((0, groups * lanes - len(rows)), (0, 0)))
    return padded.reshape(groups, lanes, columns).swapaxes(1, 2)
