"""An `ArrayEnv` that takes and returns torch tensors."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from numpy.typing import NDArray

from footfall_env_core.env.transfers import upload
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
                on_host = _to_host(torch.as_tensor(actions))
            if self.device.type != "cpu":
                return self._step_for_device(on_host)
            result = self.array_env.run_stages(on_host)
            with self.perf.scope("observe"):
                obs = self._groups(result.obs)
                is_same = result.final_obs is result.obs
                final_obs = obs if is_same else self._groups(result.final_obs)
                scalars = (result.reward, result.terminated, result.truncated)
                reward, terminated, truncated = map(torch.from_numpy, scalars)
                return StepResult(obs, reward, terminated, truncated, final_obs, result.log)

    def observations(self) -> dict[str, torch.Tensor]:
        return self._groups(self.array_env.observations())

    def state_dict(self) -> dict[str, Any]:
        return self.array_env.state_dict()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.array_env.load_state_dict(state)

    def close(self) -> None:
        self.array_env.close()

    def _step_for_device(self, actions: NDArray[Any]) -> StepResult[torch.Tensor]:
        """Step, and upload all results in one copy: of `final_obs`, only the rows that differ."""
        *scalars, restarted, last, log = self.array_env._advance(actions)
        with self.perf.scope("upload"):
            views = self.array_env._observation_views()
            arrays: list[Any] = [*scalars, restarted, *views.values(), *last.values()]
            reward, terminated, truncated, ids, *groups = upload(
                list(map(torch.from_numpy, arrays)), self.device
            )
            obs = final_obs = dict(zip(views, groups, strict=False))
            if restarted.size:
                rows = zip(obs, groups[len(obs) :], strict=True)
                final_obs = {name: obs[name].index_copy(0, ids, each) for name, each in rows}
        return StepResult(obs, reward, terminated, truncated, final_obs, log)

    def _groups(self, groups: Mapping[str, NDArray[Any]]) -> dict[str, torch.Tensor]:
        return {name: torch.from_numpy(array).to(self.device) for name, array in groups.items()}


def _to_host(actions: torch.Tensor) -> NDArray[Any]:
    # Not blocking, so that it lands in pinned memory.
    on_host = actions.detach().to("cpu", torch.float32, non_blocking=actions.is_cuda)
    if actions.is_cuda:
        torch.cuda.current_stream(actions.device).synchronize()
    return on_host.numpy()
