"""A Footfall env for rsl_rl's runners."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from footfall_env_core import settings
from footfall_env_core.env.torch_env import TorchEnv
from footfall_env_core.registry import require_extra

require_extra("rsl-rl", "the rsl_rl interface", "rsl-rl-lib")

from rsl_rl.env import VecEnv  # noqa: E402
from tensordict import TensorDict  # noqa: E402

if TYPE_CHECKING:
    from footfall_env_core.env.array_env import ArrayEnv


class RslRlEnv(VecEnv):  # type: ignore[misc]
    """Wraps `env`, and resets it as runners expect. The groups are "actor" and "critic"."""

    def __init__(self, env: "ArrayEnv", device: str | torch.device = "cpu") -> None:
        self.array_env, self._env = env, TorchEnv(env, device)
        self.num_envs, self.num_actions = env.num_envs, env.num_actions
        self.max_episode_length = env.spec.max_episode_steps
        self.device, self.cfg = self._env.device, settings.flatten(env.task)
        env.reset()

    @property
    def episode_length_buf(self) -> Tensor:
        return torch.tensor(self.array_env.records["step"], dtype=torch.long, device=self.device)

    @episode_length_buf.setter
    def episode_length_buf(self, steps: Tensor) -> None:
        self.array_env.records["step"][:] = steps.cpu().numpy()

    def get_observations(self) -> Any:
        return self._grouped(self._env.observations())

    def step(self, actions: Tensor) -> tuple[Any, Tensor, Tensor, dict[str, Any]]:
        result = self._env.step(actions)
        extras = {
            "time_outs": result.truncated,
            "final_obs": self._grouped(result.final_obs),
            "log": {key: value for key, value in result.log.items() if "episode/" not in key},
        }
        ended = result.terminated | result.truncated
        return self._grouped(result.obs), result.reward, ended, extras

    def close(self) -> None:
        self._env.close()

    def _grouped(self, obs: Mapping[str, Tensor]) -> Any:
        return TensorDict(dict(obs), batch_size=[self.num_envs], device=self.device)
