"""Walking along a straight flight of stairs, which runs along x. Its landing is `top` m along."""

import math

from footfall_env_core.draws import unit, within
from footfall_env_core.physics import START_SPREAD
from footfall_env_core.settings import Fraction, NonNegative, Positive
from footfall_env_core.state import Env
from footfall_env_core.term import role, state
from footfall_env_core.vectors import from_axis_angle, put, rotate, row4

_LOOKS_AHEAD = 2.0  # in m


@state("descends", dtype=bool, reset=None)
def face_flight(
    env: Env, top: Positive, descent_share: Fraction = 0.5, heading: NonNegative = 0.1
) -> None:
    """On `reset`: face along x, within ±`heading` rad. A `descent_share` start on the landing."""
    env.descends = unit(env) < descent_share
    # The scatter varies the phase at which feet meet the first step.
    env.qpos[0] = (top if env.descends else 0.0) + within(env, START_SPREAD)
    put(env.qpos, from_axis_angle((0.0, 0.0, 1.0), within(env, heading)), 3)


@role("draws_command")
@state("command", 3)
@state("command_time_left")  # With the state of `draw_command`, other terms need no compiling.
def steer_along_flight(env: Env, limits: tuple[NonNegative, NonNegative, NonNegative]) -> None:
    """On `step`: command the forward limit, and a turn towards the flight's middle line."""
    east, north, _ = rotate(row4(env.body_quat_w, 0), (1.0, 0.0, 0.0))
    off_course = math.atan2(north, east) + math.atan2(env.qpos[1], _LOOKS_AHEAD)
    turn = min(max(-off_course, -limits[2]), limits[2])
    env.command[0], env.command[1], env.command[2] = limits[0], 0.0, turn


@state("descends", dtype=bool, reset=None)
def has_taken_flight(env: Env, top: Positive, half_width: Positive) -> bool:
    """Whether the base has come `top` m, to the landing or from it, and kept to the stairs."""
    goal = 2 * top if env.descends else top
    return bool(env.qpos[0] > goal and abs(env.qpos[1]) < half_width)
