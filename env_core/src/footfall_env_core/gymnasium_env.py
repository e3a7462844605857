"""A Footfall env as a Gymnasium `VectorEnv`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.draws import seed_streams
from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.errors import InputError, unknown_name
from footfall_env_core.registry import require_extra

require_extra("gymnasium", "the Gymnasium interface", "gymnasium")

from gymnasium.spaces import Box  # noqa: E402
from gymnasium.vector import AutoresetMode, VectorEnv  # noqa: E402
from gymnasium.vector.utils import batch_space  # noqa: E402

Array = NDArray[Any]


class GymnasiumEnv(VectorEnv[Array, Array, Array]):
    """Observations are one `group`. An env resets in the step that ends its episode."""

    def __init__(self, env: ArrayEnv, group: str = "actor") -> None:
        if group not in env.spec.observations:
            raise unknown_name("observation group", group, env.spec.observations)
        self.array_env, self._group, self.num_envs = env, group, env.num_envs
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}
        limit = np.array(env.spec.action_limit, np.float32)
        self.single_action_space = Box(-limit, limit)
        self.single_observation_space = Box(-np.inf, np.inf, (env.spec.width(group),))
        self.action_space = batch_space(self.single_action_space, env.num_envs)
        self.observation_space = batch_space(self.single_observation_space, env.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """A seed restarts the random streams. What `startup` events drew stays."""
        if options:
            raise InputError(f"reset takes no options, got {', '.join(options)}.")
        super().reset(seed=seed)
        if seed is not None:
            self.array_env.records["rng"][:] = seed_streams(seed, self.num_envs)
        return self.array_env.reset()[self._group], {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        result = self.array_env.step(actions)
        info: dict[str, Any] = {}
        if (ended := result.terminated | result.truncated).any():
            final_obs = np.full(self.num_envs, None, object)
            for env in np.flatnonzero(ended):
                final_obs[env] = result.final_obs[self._group][env]
            info = {"final_obs": final_obs, "_final_obs": ended}
            info |= {"final_info": {}, "_final_info": ended}
        return result.obs[self._group], result.reward, result.terminated, result.truncated, info

    def close_extras(self, **_: Any) -> None:
        self.array_env.close()
