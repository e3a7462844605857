"""An `ArrayEnv` that takes and returns torch tensors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray

from footfall_env_core.vec_env import StepResult

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv


class TorchEnv:
    """Tensors live on `device`. On the CPU they share memory with the arrays: nothing is copied."""

    def __init__(self, env: "ArrayEnv", device: str | torch.device = "cpu") -> None:
        self.array_env, self.device = env, torch.device(device)
        self.num_envs, self.num_actions = env.num_envs, env.num_actions
        self.spec, self.perf = env.spec, env.perf

    def reset(self) -> dict[str, torch.Tensor]:
        return self._groups(self.array_env.reset())

    def step(self, actions: torch.Tensor) -> StepResult[torch.Tensor]:
        with self.perf.scope("env_step"):
            with self.perf.scope("apply_action"):
                on_host = torch.as_tensor(actions).detach().to("cpu", torch.float32).numpy()
            result = self.array_env.run_stages(on_host)
            with self.perf.scope("observe"):
                obs = self._groups(result.obs)
                return StepResult(
                    obs,
                    self._tensor(result.reward),
                    self._tensor(result.terminated),
                    self._tensor(result.truncated),
                    obs if result.final_obs is result.obs else self._groups(result.final_obs),
                    result.log,
                )

    def observations(self) -> dict[str, torch.Tensor]:
        return self._groups(self.array_env.observations())

    def state_dict(self) -> dict[str, Any]:
        return self.array_env.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.array_env.load_state_dict(state)

    def close(self) -> None:
        self.array_env.close()

    def _tensor(self, array: NDArray[Any]) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def _groups(self, groups: Mapping[str, NDArray[Any]]) -> dict[str, torch.Tensor]:
        return {name: self._tensor(array) for name, array in groups.items()}
