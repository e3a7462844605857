"""The ground's heights as a robot's own map gives them: in the wrong place, and late."""

import numpy as np

from footfall_env_core.draws import within
from footfall_env_core.settings import NonNegative
from footfall_env_core.state import Env, Ground, RobotConstants, Values
from footfall_env_core.term import Observation, state
from footfall_env_core.terms.terrain import grid_of_points, scan_around


def height_map(behind: int = 5, ahead: int = 12, spacing: float = 0.06) -> Observation:
    """The observation `read_map`, on three lines along the heading, with points `spacing` m apart.

    The outer lines are three spacings to each side. It has 2 cm of noise, and is up to three
    control steps late.
    """
    points, rule = grid_of_points(
        spacing * np.arange(-behind, ahead + 1), 3 * spacing * np.arange(-1, 2)
    )
    return Observation(read_map, 0.02, width=len(points), mirror=rule, delay=(0, 3), points=points)


@state("map_offset", 3, reset=None)
def read_map(env: Env, robot: RobotConstants, ground: Ground, points: Values, out: Values) -> None:
    """`terrain.scan`, as if the base were `env.map_offset` from where it is, in m."""
    x, y = env.qpos[0] + env.map_offset[0], env.qpos[1] + env.map_offset[1]
    level = env.qpos[2] + env.map_offset[2] - robot.standing_height
    scan_around(env, ground, (x, y, level), points, out)


@state("map_offset", 3, reset=None)
def shift_map(env: Env, offset: tuple[NonNegative, NonNegative, NonNegative]) -> None:
    """On `reset`: draw the error of the robot's odometry, within ±`offset` m along each axis."""
    for axis in range(3):
        env.map_offset[axis] = within(env, offset[axis])
