"""What a window keeps of each of its steps."""

import numpy as np
from numpy.typing import NDArray

from footfall_env_core.env.plan import Plan
from footfall_env_core.gradients.kernel.routines import Flag
from footfall_env_core.state import Values


class Rollout:
    """A window's results, with the axes (steps, envs, ...). The next window overwrites them."""

    def __init__(self, plan: Plan, steps: int, num_envs: int) -> None:
        def zeros(width: int, dtype: type = np.float32, length: int = steps) -> Values:
            return np.zeros((length, num_envs, width), dtype)

        self._plan = plan
        widths = {name: plan.spec.width(name) for name in plan.spec.observations}
        # There is one more of these, since each step has one before it and one after.
        self.obs = {name: zeros(width, length=steps + 1) for name, width in widths.items()}
        # The table's columns from the first reward to whether the floor applied.
        self.columns = slice(plan.values.start, plan.floored_at + 1)
        self.scores, self.flags = zeros(self.columns.stop - self.columns.start), zeros(len(Flag))
        # These hold only where an episode has ended.
        self.last_obs = {name: zeros(width) for name, width in widths.items()}
        self.episode_return, self.episode_length = zeros(1, np.float64), zeros(1, np.int32)
        self.frame = zeros(1, np.int64)
        # Each env's row of the table when it last went non-finite, which tells what did.
        self.diverged_rows = np.zeros((num_envs, plan.table.width), np.float32)

    @property
    def reward(self) -> Values:
        return self.scores[..., self._plan.reward_at - self.columns.start]

    @property
    def is_floored(self) -> NDArray[np.bool_]:
        return np.asarray(self.scores[..., -1] != 0)

    @property
    def diverged(self) -> NDArray[np.bool_]:
        is_bad = self.has(Flag.BAD_OBSERVATION) | self.has(Flag.BAD_FINAL_OBSERVATION)
        return self.has(Flag.DIVERGED) | is_bad

    @property
    def terminated(self) -> NDArray[np.bool_]:
        return self.has(Flag.TERMINATED) | self.diverged

    @property
    def truncated(self) -> NDArray[np.bool_]:
        return self.has(Flag.ENDED) & ~self.terminated

    def has(self, flag: Flag) -> NDArray[np.bool_]:
        return np.asarray(self.flags[..., flag] != 0)

    def log(self, steps: slice) -> dict[str, float]:
        """The keys of `StepResult.log`: means over these steps, and totals for the two counts."""
        plan, ended = self._plan, self.has(Flag.ENDED)[steps]
        scores = self.scores[steps]
        means = np.einsum("ijk->k", scores) / ended.size
        log = dict(zip(plan.value_names, means.tolist(), strict=False))
        if plan.has_floor:
            log["metric/reward_floor_share"] = float(means[-1])
        log["episode/count"] = float(ended.sum())
        if ended.any():
            log["episode/return"] = float(self.episode_return[steps][ended].mean())
            log["episode/length"] = float(self.episode_length[steps][ended].mean())
        return log | {"nonfinite_resets": float(self.diverged[steps].sum())}
