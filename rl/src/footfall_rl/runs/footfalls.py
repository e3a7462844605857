"""A walker's cadence, step length and foot forces, over an evaluation."""

import numpy as np

from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.state import robot_constants
from footfall_env_core.terms.velocity import STANDS_BELOW
from footfall_rl.runs.outcomes import Flags

_TOUCH = 0.01  # of the robot's weight
_LEAST_SWING_S = 0.05  # A foot that is off the ground for less has only bounced.
# Forces are read once a control step, so only some footfalls show the top of their impact.
_PEAK_PERCENTILE = 95


class Footfalls:
    """Follows each foot from one landing to the next, in the envs that are told to move.

    That is a stride, and a step is half of one, on two feet or on four.
    """

    def __init__(self, env: ArrayEnv) -> None:
        self._env, self._weight = env, 9.81 * env.scene.model.body_mass.sum()
        self._bodies = robot_constants(env.scene)[0]["foot_body"]
        shape = env.records["foot_force"].shape
        self._aloft_s, self._peak = np.zeros(shape), np.zeros(shape)
        self._landed_at = np.full((*shape, 2), np.nan)
        self._strides: list[float] = []
        self._peaks: list[float] = []
        self._landings, self._foot_seconds = 0, 0.0

    @staticmethod
    def apply_to(env: ArrayEnv) -> bool:
        """Whether the env's robot has feet and a commanded velocity."""
        has_command = "command" in env.records.names and env.records["command"].shape[1:] == (3,)
        return has_command and bool(env.scene.foot_geoms)

    def record(self, counted: Flags) -> None:
        records, dt = self._env.records, self._env.spec.control_dt
        moves = (counted & (np.linalg.norm(records["command"], axis=1) >= STANDS_BELOW))[:, None]
        force, place = records["foot_force"] / self._weight, records["body_pos_w"]
        place, is_down = place[:, self._bodies, :2], force > _TOUCH
        lands = moves & is_down & (self._aloft_s > _LEAST_SWING_S)
        ends_stride = lands & ~np.isnan(self._landed_at[..., 0])
        self._strides += np.linalg.norm(place - self._landed_at, axis=2)[ends_stride].tolist()
        self._peaks += self._peak[ends_stride].tolist()
        self._landings += int(lands.sum())
        self._foot_seconds += dt * moves.sum() * force.shape[1]
        self._landed_at[lands] = place[lands]
        self._landed_at[~moves[:, 0]] = np.nan
        self._peak = np.where(lands, force, np.maximum(self._peak, force))
        self._aloft_s = np.where(is_down, 0.0, self._aloft_s + dt)

    def scores(self) -> dict[str, float | None]:
        seconds, has_strides = float(self._foot_seconds), bool(self._strides)
        return {
            "cadence": 2 * 60 * self._landings / seconds if seconds else None,
            "step_length": float(np.mean(self._strides) / 2) if has_strides else None,
            "peak_foot_force": (
                float(np.percentile(self._peaks, _PEAK_PERCENTILE)) if has_strides else None
            ),
        }
