"""Hooks that start a task easy. Each ends at the value that the task itself gives a setting."""

import numpy as np

from footfall_env_core.batch import Batch
from footfall_env_core.errors import InputError
from footfall_env_core.settings import Count, Fraction, Natural, NonNegative, Positive
from footfall_env_core.term import hook_state, role

_ERROR_MEMORY_S = 2.0


@role("ramp")
def ramp(
    batch: Batch,
    settings: tuple[str, ...],
    over_steps: Count,
    after_steps: Natural = 0,
    first_share: NonNegative = 0.0,
) -> float:
    """Raise reward weights or terms' parameters from `first_share` of their values to all of them.

    `settings` are paths such as "rewards.torque.weight". The share holds for `after_steps` control
    steps, then grows evenly for `over_steps`. It is logged. `reward_curriculum` in mjlab.
    """
    end = after_steps + over_steps
    share = float(np.interp(batch.steps, (after_steps, end), (first_share, 1.0)))
    if batch.steps == 1 or after_steps < batch.steps <= end:
        for path in settings:
            _set_share(batch, path, share)
    return share


@hook_state(gained=0.0, error=1.0)
def widen_commands(
    batch: Batch,
    dt: float,
    first_share: Fraction = 0.5,
    share_per_s: Positive = 0.02,
    tolerance: Positive = 0.25,
    event: str = "command",
) -> float:
    """Grow the `limits` of a `draw_command` event from `first_share` of them to all of them.

    They gain `share_per_s` for each simulated second in which the envs' recent mean
    `velocity_error` is under `tolerance`, in m/s. The share is logged. `commands.curriculum` in
    legged_gym.
    """
    state, envs = batch.state, batch.envs
    if batch.steps == 1:  # The first commands were drawn before any hook had run.
        envs.command *= first_share
        state.error = 2 * tolerance
    error = np.hypot(*(envs.command - envs.lin_vel_b)[:, :2].T).mean()
    state.error += (error - state.error) * dt / _ERROR_MEMORY_S
    grows = state.error < tolerance and first_share + state.gained < 1
    state.gained += share_per_s * dt * grows
    share = min(first_share + float(state.gained), 1.0)
    if batch.steps == 1 or grows:
        _set_share(batch, f"events.{event}.limits", share)
    return share


def _set_share(batch: Batch, path: str, share: float) -> None:
    whole = np.asarray(batch.initial(path))
    if whole.dtype.kind not in "if":
        raise InputError(f"{path} is not a number, so a curriculum cannot scale it.")
    batch.set(path, (share * whole).tolist())
