"""Rough ground. Heights come from the scene, never from an engine, so they are the same on all."""

import numpy as np

from footfall_env_core.draws import unit, within
from footfall_env_core.mirror import MirrorRule, permutation
from footfall_env_core.physics import (
    COS,
    EDGE_MARGIN,
    HALF_LENGTH,
    HALF_WIDTH,
    SIN,
    START_SPREAD,
    TOP,
    X,
    Y,
)
from footfall_env_core.settings import Fraction, NonNegative
from footfall_env_core.state import Env, Ground, RobotConstants, Values
from footfall_env_core.term import Observation, state
from footfall_env_core.vectors import Vector, add, rotate, row3, row4, yaw_part


def height_at(ground: Ground, x: float, y: float) -> float:
    """The ground's height in m: the grid's, or the top of the highest box there.

    The grid's is bilinear between its points, and the nearest edge's outside.
    """
    height = _grid_height(ground, x, y)
    return height if ground.box_cells.shape[2] == 0 else max(height, box_top(ground, x, y))


def box_top(ground: Ground, x: float, y: float) -> float:
    """The top of the highest box at a point, in m, or far below any ground if there is none."""
    boxes, cells = ground.boxes, ground.box_cells
    i = int(min(max(x / ground.box_cell_size + cells.shape[0] / 2, 0.0), cells.shape[0] - 1))
    j = int(min(max(y / ground.box_cell_size + cells.shape[1] / 2, 0.0), cells.shape[1] - 1))
    for k in range(cells.shape[2]):
        box = int(cells[i, j, k])
        east, north = x - boxes[box, X], y - boxes[box, Y]
        cos, sin = boxes[box, COS], boxes[box, SIN]
        along, across = abs(cos * east + sin * north), abs(cos * north - sin * east)
        if along <= boxes[box, HALF_LENGTH] and across <= boxes[box, HALF_WIDTH]:
            return float(boxes[box, TOP])
    return float(boxes[0, TOP])


def _grid_height(ground: Ground, x: float, y: float) -> float:
    heights = ground.heights
    last_i, last_j = heights.shape[0] - 1, heights.shape[1] - 1
    per_metre = 1.0 / ground.cell_size
    u = min(max(x * per_metre + last_i / 2, 0.0), last_i)
    v = min(max(y * per_metre + last_j / 2, 0.0), last_j)
    i, j = min(int(u), last_i - 1), min(int(v), last_j - 1)
    near = heights[i, j] + (v - j) * (heights[i, j + 1] - heights[i, j])
    far = heights[i + 1, j] + (v - j) * (heights[i + 1, j + 1] - heights[i + 1, j])
    return float(near + (u - i) * (far - near))


def foot_centre(env: Env, robot: RobotConstants, foot: int) -> Vector:
    """Where a foot's centre is, in the world's frame, in m."""
    body = robot.foot_body[foot]
    arm = rotate(row4(env.body_quat_w, body), row3(robot.foot_pos, foot))
    return add(row3(env.body_pos_w, body), arm)


def height_scan(
    rows: int = 7, columns: int = 5, spacing: float = 0.15, noise: float = 0.02
) -> Observation:
    """The observation `scan`, on a grid of points `spacing` m apart and centred on the base.

    Rows run forwards. `measure_heights` in legged_gym and `height_scan` in Isaac Lab, which have
    the opposite sign.
    """
    x, y = (spacing * (np.arange(count) - (count - 1) / 2) for count in (rows, columns))
    points, rule = grid_of_points(x, y)
    return Observation(scan, noise, width=len(points), mirror=rule, points=points)


def grid_of_points(forward: Values, left: Values) -> tuple[Values, MirrorRule]:
    """The `points` of a scan, row by row, and their mirror rule. `left` must be symmetric."""
    points = np.array([(x, y, 0.0) for x in forward for y in left])
    opposite = np.arange(len(points)).reshape(len(forward), len(left))[:, ::-1]
    return points, permutation(*opposite.ravel().tolist())


def scan(env: Env, robot: RobotConstants, ground: Ground, points: Values, out: Values) -> None:
    """clip(ground height - (base z - standing height), -1, 1) at each point, in m.

    The points turn with the base's heading. A robot that stands on level ground sees zeros.
    """
    level = env.qpos[2] - robot.standing_height
    scan_around(env, ground, (env.qpos[0], env.qpos[1], level), points, out)


def scan_around(env: Env, ground: Ground, origin: Vector, points: Values, out: Values) -> None:
    """Fill `out` with the ground's height over `origin` at each point, within ±1 m."""
    cos, sin, _ = rotate(yaw_part(row4(env.body_quat_w, 0)), (1.0, 0.0, 0.0))
    base_x, base_y, level = origin
    for k in range(len(points)):
        forward, left = points[k, 0], points[k, 1]
        x, y = base_x + cos * forward - sin * left, base_y + sin * forward + cos * left
        out[k] = min(max(height_at(ground, x, y) - level, -1.0), 1.0)


@state("distance_covered", reset=None)
@state("distance_commanded", reset=None)
@state("has_started", dtype=bool, reset=None)
def climb_levels(
    env: Env, ground: Ground, promote_at: Fraction = 0.7, demote_at: Fraction = 0.4
) -> None:
    """On `reset`: a level up or down, by the share of the commanded distance that was covered.

    Up above `promote_at`, and down below `demote_at` or after a fall. Past the top, the level is
    drawn at random, so that none is forgotten. The terrain curriculum of legged_gym, and
    `terrain_levels_vel` in Isaac Lab.
    """
    if env.step > 0:  # moved within an episode
        return
    if not env.has_started:
        env.terrain_level, env.has_started = 0, True
    elif env.terminated or env.distance_covered < demote_at * env.distance_commanded:
        env.terrain_level = max(env.terrain_level - 1, 0)
    elif env.distance_covered > promote_at * env.distance_commanded:
        env.terrain_level += 1
        if env.terrain_level >= ground.levels:
            draw_level(env, ground)
    env.distance_covered = env.distance_commanded = 0.0


def measure_progress(env: Env, dt: float) -> None:
    """On `step`: sum the distance commanded and that covered along it, in m, for `climb_levels`."""
    speed = (env.command[0] ** 2 + env.command[1] ** 2) ** 0.5
    if speed > 0 and env.step > 0:
        along = env.command[0] * env.lin_vel_b[0] + env.command[1] * env.lin_vel_b[1]
        env.distance_covered += dt * along / speed
        env.distance_commanded += dt * speed


def terrain_level(env: Env) -> float:
    """The env's row of tiles, from 0 for the easiest. `terrain_levels` in Isaac Lab."""
    return float(env.terrain_level)


# Every env on rough ground runs the rest around its task's own terms.


@state("terrain_level", dtype=np.int32, reset=None)
def draw_level(env: Env, ground: Ground) -> None:
    """Choose the env's level uniformly."""
    env.terrain_level = int(unit(env) * ground.levels)


def start_on_tile(env: Env, ground: Ground, spread: NonNegative = START_SPREAD) -> None:
    """Move the robot to the middle of a tile of its level, above all the ground under it."""
    column = int(unit(env) * ground.columns)
    env.qpos[0] += (env.terrain_level - (ground.levels - 1) / 2) * ground.tile_size
    env.qpos[1] += (column - (ground.columns - 1) / 2) * ground.tile_size
    for axis in range(2):
        env.qpos[axis] += within(env, spread)
    highest = -np.inf
    for i in range(-3, 4):
        for j in range(-3, 4):
            highest = max(highest, height_at(ground, env.qpos[0] + i / 10, env.qpos[1] + j / 10))
    env.qpos[2] += highest


def measure_from_ground(env: Env, robot: RobotConstants, ground: Ground) -> None:
    """Subtract the ground's height from `base_height` and `foot_height`, in m."""
    env.base_height -= height_at(ground, env.qpos[0], env.qpos[1])
    for foot in range(len(robot.foot_body)):
        x, y, _ = foot_centre(env, robot, foot)
        env.foot_height[foot] -= height_at(ground, x, y)


def stay_within_edge(env: Env, ground: Ground) -> None:
    """A robot about to walk off the world is put back, and its episode goes on."""
    for axis in range(2):
        edge = (ground.heights.shape[axis] - 1) * ground.cell_size / 2
        if env.step > 0 and abs(env.qpos[axis]) > edge - EDGE_MARGIN:
            env.teleport = True
