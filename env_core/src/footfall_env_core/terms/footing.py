"""Rewards for ground with steps.

A step's height has no slope to follow. So these measure the robot against targets that they read
off the ground, and the distance to a target has one.
"""

import math

from footfall_env_core.settings import Fraction, NonNegative, Positive
from footfall_env_core.state import Env, Ground, RobotConstants, Values
from footfall_env_core.term import role
from footfall_env_core.terms.gait import clock_lift
from footfall_env_core.terms.terrain import foot_centre, height_at
from footfall_env_core.vectors import Vector, add, rotate, row3, row4, yaw_part


def lean(env: Env, ground: Ground, span: Positive = 0.3, share: Fraction = 0.7) -> float:
    """`costs.tilt`, from a direction that leans with the ground by `share` of its slope.

    The slope is that of the ground within `span` m of the base.
    """
    _, ahead, left = _plane_under(env, ground, span)
    length = math.sqrt(1.0 + share**2 * (ahead**2 + left**2))
    forward, sideways = -share * ahead / length, -share * left / length
    return float((env.gravity_b[0] - forward) ** 2 + (env.gravity_b[1] - sideways) ** 2)


def ride_height(
    env: Env,
    robot: RobotConstants,
    ground: Ground,
    span: Positive = 0.3,
    height_share: Positive = 1.0,
) -> float:
    """(base's height - `height_share` * standing height)², in m².

    The height is over the mean ground within `span` m of the base, which changes little at an edge.
    """
    level, _, _ = _plane_under(env, ground, span)
    return float((env.qpos[2] - level - height_share * robot.standing_height) ** 2)


def trunk_too_low(
    env: Env,
    ground: Ground,
    ends: tuple[float, float],
    height: Positive = 0.17,
    reach: Positive = 0.15,
) -> float:
    """Σ over the trunk's two ends of how far each is under `height` above the ground ahead, in m.

    `ends` are on the base's x axis, in m, and the ground is the highest within `reach` m beyond
    each. It keeps a head from ramming the next riser.
    """
    turn, total = row4(env.body_quat_w, 0), 0.0
    cos, sin, _ = rotate(yaw_part(turn), (1.0, 0.0, 0.0))
    for end in ends:
        x, y, z = add(row3(env.body_pos_w, 0), rotate(turn, (end, 0.0, 0.0)))
        beyond = math.copysign(reach, end)
        highest = max(
            height_at(ground, x, y), height_at(ground, x + beyond * cos, y + beyond * sin)
        )
        total += max(highest + height - z, 0.0)
    return total


@role("gait")
def step_over(
    env: Env,
    robot: RobotConstants,
    ground: Ground,
    offsets: Values,
    swing_height: Positive = 0.08,
    reach: Positive = 0.15,
    excess: NonNegative = 0.2,
    half_length: NonNegative = 0.0,
) -> float:
    """Σ over feet of how far each is below the path that clears the ground ahead, in m.

    The path is `swing_height` * lift over the highest ground within `reach` m of the foot, in the
    commanded direction. A long foot's toe and heel are `half_length` m from its middle. `lift` is
    `gait.step_in_time`'s. Being above the path costs `excess` as much, or as much in mid-stance.
    """
    heading = yaw_part(row4(env.body_quat_w, 0))
    pace = reach / math.sqrt(env.command[0] ** 2 + env.command[1] ** 2 + 0.04)
    east, north, _ = rotate(heading, (pace * env.command[0], pace * env.command[1], 0.0))
    (toe_x, toe_y, _), total = rotate(heading, (half_length, 0.0, 0.0)), 0.0
    for foot in range(len(offsets)):
        x, y, z = foot_centre(env, robot, foot)
        under = highest = -1e3
        for end in (-1.0, 1.0):
            end_x, end_y = x + end * toe_x, y + end * toe_y
            under = max(under, height_at(ground, end_x, end_y))
            highest = max(highest, under, height_at(ground, end_x + east, end_y + north))
        lift = clock_lift(env, offsets[foot])
        path = swing_height * max(lift, 0.0) + (highest - under) * min(max(1.5 * lift, 0.0), 1.0)
        miss = z - robot.foot_radius[foot] - under - path
        total += max(-miss, 0.0) + max(miss, 0.0) * max(excess, -lift)
    return total


def short_strides(env: Env, offsets: Values, pace: Positive = 3.0) -> float:
    """Σ over swinging feet of how much too slowly each moves in the commanded direction, in m/s.

    A foot should move at `pace` * lift times the command, and with π it just keeps up. Without
    this, a robot that stalls on stairs marks time.
    """
    speed = math.sqrt(env.command[0] ** 2 + env.command[1] ** 2 + 1e-6)
    way = (env.command[0] / speed, env.command[1] / speed, 0.0)
    (east, north, _), total = rotate(yaw_part(row4(env.body_quat_w, 0)), way), 0.0
    for foot in range(len(offsets)):
        lift = max(clock_lift(env, offsets[foot]), 0.0)
        along = east * env.foot_vel_w[foot, 0] + north * env.foot_vel_w[foot, 1]
        total += lift * max(pace * lift * speed - along, 0.0)
    return total


def near_edges(
    env: Env,
    robot: RobotConstants,
    ground: Ground,
    offsets: Values,
    from_riser: Positive = 0.15,
    from_drop: Positive = 0.08,
    rise: Positive = 0.025,
) -> float:
    """Σ over feet in their stance of how much too near each is to an edge ahead or behind, in m.

    A foot's middle should keep `from_riser` m from higher ground, and `from_drop` m from lower. An
    edge is a change of over `rise` m between two points a fifth of `from_riser` apart.
    """
    cos, sin, _ = rotate(yaw_part(row4(env.body_quat_w, 0)), (1.0, 0.0, 0.0))
    spacing, total = from_riser / 5, 0.0
    for foot in range(len(offsets)):
        x, y, _ = foot_centre(env, robot, foot)
        # The points keep to a fine lattice, so that an edge stays put as the foot nears it.
        fixed_x, fixed_y = math.floor(x * 200 + 0.5) / 200, math.floor(y * 200 + 0.5) / 200
        ahead = (x - fixed_x) * cos + (y - fixed_y) * sin
        under, miss = height_at(ground, fixed_x, fixed_y), 0.0
        for way in (-1.0, 1.0):
            before = under
            for k in range(1, 6):
                along = way * k * spacing
                height = height_at(ground, fixed_x + along * cos, fixed_y + along * sin)
                if abs(height - before) > rise:
                    distance = (k - 0.5) * spacing - way * ahead
                    miss += max((from_riser if height > before else from_drop) - distance, 0.0)
                before = height
        total += miss * min(max(1.0 - 2 * clock_lift(env, offsets[foot]), 0.0), 1.0)
    return total


def _plane_under(env: Env, ground: Ground, span: float) -> Vector:
    """The plane that fits the ground at the base: its height, and its rise ahead and leftwards."""
    cos, sin, _ = rotate(yaw_part(row4(env.body_quat_w, 0)), (1.0, 0.0, 0.0))
    level = ahead = left = 0.0
    for k in range(12):
        # Two hexagons, so that an edge in any direction passes their points a few at a time.
        radius = span * math.sqrt(0.25 + k % 2 / 2)
        u, v = radius * math.cos(k * math.pi / 6), radius * math.sin(k * math.pi / 6)
        x, y = env.qpos[0] + cos * u - sin * v, env.qpos[1] + sin * u + cos * v
        height = height_at(ground, x, y)
        level, ahead, left = level + height, ahead + u * height, left + v * height
    return level / 12, ahead / (3 * span**2), left / (3 * span**2)
