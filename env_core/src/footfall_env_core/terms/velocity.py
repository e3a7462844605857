"""A commanded base velocity (forward, sideways, yaw rate), and how well it is followed."""

import math

from footfall_env_core import mirror
from footfall_env_core.draws import between, unit, within
from footfall_env_core.settings import Fraction, NonNegative, Positive, PositiveRange
from footfall_env_core.state import Env, Values
from footfall_env_core.term import observation, role, state
from footfall_env_core.vectors import norm, put

STANDS_BELOW = 0.05  # the norm of a command to stand


@role("draws_command")
@state("command", 3)
@state("command_time_left")
def draw_command(
    env: Env,
    dt: float,
    limits: tuple[NonNegative, NonNegative, NonNegative],
    hold_s: PositiveRange,
    nonzero_chance: tuple[Fraction, Fraction, Fraction] = (1.0, 1.0, 1.0),
    standing_chance: Fraction = 0.0,
    backward_share: Fraction = 1.0,
    reversal_chance: Fraction = 0.0,
) -> None:
    """On `step`: draw a command, and hold it for a time uniform in `hold_s`.

    It is zero with `standing_chance`. Otherwise each axis is uniform within ±its limit with its
    `nonzero_chance`, and else zero. The limits are in m/s, m/s and rad/s. Backwards, it reaches
    `backward_share` of the first, and is turned into a forward one with `reversal_chance`.
    `UniformVelocityCommandCfg` in Isaac Lab, without a heading target. The chance for each axis
    follows mjbatch's Go1 example and MuJoCo Playground's.
    """
    env.command_time_left -= dt
    if env.command_time_left > 0:
        return
    env.command_time_left = between(env, hold_s)
    standing = unit(env) < standing_chance
    for axis in range(3):
        moves = not standing and unit(env) < nonzero_chance[axis]
        cut = limits[0] * (1 - backward_share) / 2 if axis == 0 else 0.0
        env.command[axis] = cut + within(env, limits[axis] - cut) if moves else 0.0
    if reversal_chance > 0 and unit(env) < reversal_chance:
        env.command[0] = abs(env.command[0])


@role("holds_command")
@state("command", 3)
@state("command_time_left")  # With the state of `draw_command`, other terms need no compiling.
def hold_command(env: Env, command: tuple[float, float, float]) -> None:
    """On `step`: set the command to this (vx, vy, yaw rate), in m/s and rad/s."""
    put(env.command, command)


@role("command")
@observation(3, mirror.signs(1, -1, -1))
def command(env: Env, out: Values) -> None:
    """The commanded (vx, vy, yaw rate), in m/s and rad/s. `velocity_commands` in Isaac Lab."""
    put(out, env.command)


def should_stand(env: Env) -> bool:
    """Whether the norm of the commanded (vx, vy, yaw rate) is below 0.05."""
    return norm(env.command) < STANDS_BELOW


def velocity_error(env: Env) -> float:
    """|commanded - actual (vx, vy)|, in the base's frame, in m/s. `error_vel_xy` in Isaac Lab."""
    forward, sideways = env.command[0] - env.lin_vel_b[0], env.command[1] - env.lin_vel_b[1]
    return math.sqrt(forward**2 + sideways**2)


def yaw_rate_error(env: Env) -> float:
    """|commanded - actual ωz|, in the base's frame, in rad/s. `error_vel_yaw` in Isaac Lab."""
    return float(abs(env.command[2] - env.ang_vel_b[2]))


def track_velocity(env: Env, std: Positive = 0.5) -> float:
    """exp(-(`velocity_error` / std)²), with `std` in m/s.

    `track_lin_vel_xy_exp` in Isaac Lab. `tracking_lin_vel` in legged_gym, whose `tracking_sigma` is
    std².
    """
    return math.exp(-((velocity_error(env) / std) ** 2))


def track_yaw_rate(env: Env, std: Positive = 0.5) -> float:
    """exp(-(`yaw_rate_error` / std)²), with `std` in rad/s.

    `track_ang_vel_z_exp` in Isaac Lab. `tracking_ang_vel` in legged_gym, whose `tracking_sigma` is
    std².
    """
    return math.exp(-((yaw_rate_error(env) / std) ** 2))
