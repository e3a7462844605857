"""Where the robot's weight is, and where it is going, against its feet."""

import math

from footfall_env_core.settings import NonNegative, Positive
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import role
from footfall_env_core.terms.gait import clock_lift
from footfall_env_core.terms.terrain import foot_centre
from footfall_env_core.vectors import (
    Vector,
    add,
    rotate_back,
    row3,
    row4,
    scale,
    subtract,
    yaw_part,
)


def off_feet(
    env: Env, robot: RobotConstants, lead_s: NonNegative = 0.0, free: Positive = 0.1
) -> float:
    """The mean horizontal distance from a foot to the bodies' mean position, in m.

    That position is weighted by mass, and is carried on at its velocity for `lead_s`. A foot that
    is nearer than `free` counts as that far, so that the feet are not drawn together.
    """
    weight, total = _weight_ahead(env, robot, lead_s), 0.0
    for foot in range(len(robot.foot_body)):
        gap = subtract(weight, foot_centre(env, robot, foot))
        total += math.sqrt(max(gap[0] ** 2 + gap[1] ** 2, free**2))
    return total / len(robot.foot_body)


@role("places_feet")
def foothold_error(
    env: Env,
    robot: RobotConstants,
    offsets: Values,
    half_width: NonNegative = 0.1,
    reach_s: NonNegative = 0.23,
    lead_s: NonNegative = 0.33,
    slack: Positive = 0.08,
) -> float:
    """Σ over a biped's swinging feet of how far each is from the step that keeps its balance, in m.

    That step is `half_width` to the side of the base. It sweeps from `reach_s` times the command
    behind it to as far ahead, and moves by `lead_s` times the base's velocity error, as in
    Raibert's rule. A miss of under `slack` costs little. A foot that has far to go also pays for
    being under `slack` off the ground, where it would trip.
    """
    excess, total = _excess_velocity(env), 0.0
    for foot in range(len(offsets)):
        sweep = -reach_s * math.cos(2 * math.pi * (env.gait_phase + offsets[foot]))
        place = _from_base(env, robot.foot_body[foot])
        ahead = place[0] - sweep * env.command[0] - lead_s * excess[0]
        aside = place[1] - sweep * env.command[1] - lead_s * excess[1]
        aside -= half_width * _side(offsets[foot])
        in_swing = min(max(0.5 + 2 * clock_lift(env, offsets[foot]), 0.0), 1.0)
        miss = math.sqrt(ahead**2 + aside**2 + slack**2) - slack
        lowness = max(1.0 - env.foot_height[foot] / slack, 0.0)
        total += in_swing * (miss + 1.5 * lowness * min(max(miss - slack, 0.0), 2 * slack))
    return total


def toppling_sideways(
    env: Env,
    robot: RobotConstants,
    offsets: Values,
    lead_s: NonNegative = 0.25,
    length: Positive = 0.08,
    weight_n: Positive = 200.0,
) -> float:
    """Σ over a biped's feet of how far the capture point lies outside each, in m.

    That point is `lead_s` times the sideways velocity error from the base. Once it is `length`
    outside a foot, that foot also pays for being low and for carrying `weight_n` N. So a robot that
    is pushed over its stance foot steps out with it, and does not wait for the clock.
    """
    capture, total = lead_s * _excess_velocity(env)[1], 0.0
    for foot in range(len(offsets)):
        gap = capture - _from_base(env, robot.foot_body[foot])[1]
        outside = max(_side(offsets[foot]) * gap / length - 0.25, 0.0)
        load = env.foot_force[foot] / (env.foot_force[foot] + weight_n)
        lowness = max(1.0 - 2 * env.foot_height[foot] / length, 0.0)
        total += length * (min(outside, 5.0) + 2.5 * min(outside, 1.0) * (load + lowness))
    return total


def toppling_lengthways(env: Env, robot: RobotConstants, lead_s: NonNegative = 0.28) -> float:
    """How far the capture point lies ahead of all the feet, or behind them all, in m.

    That point is `lead_s` times the forward velocity error from the base.
    """
    capture, front, back = lead_s * _excess_velocity(env)[0], -1e3, 1e3
    for body in robot.foot_body:
        place = _from_base(env, body)[0]
        front, back = max(front, place), min(back, place)
    return max(capture - front, 0.0) + max(back - capture, 0.0)


def _side(offset: float) -> float:
    """1 for the left foot of `gait.alternating_feet`, and -1 for the right."""
    return 4 * offset - 1


def _from_base(env: Env, body: int) -> Vector:
    gap = subtract(row3(env.body_pos_w, body), row3(env.body_pos_w, 0))
    return rotate_back(yaw_part(row4(env.body_quat_w, 0)), gap)


def _excess_velocity(env: Env) -> tuple[float, float]:
    velocity = rotate_back(yaw_part(row4(env.body_quat_w, 0)), row3(env.body_lin_vel_w, 0))
    return velocity[0] - env.command[0], velocity[1] - env.command[1]


def _weight_ahead(env: Env, robot: RobotConstants, lead_s: float) -> Vector:
    total, mass = (0.0, 0.0, 0.0), robot.body_mass.sum()
    for body in range(len(robot.body_mass)):
        ahead = add(row3(env.body_pos_w, body), scale(row3(env.body_lin_vel_w, body), lead_s))
        total = add(total, scale(ahead, float(robot.body_mass[body] / mass)))
    return total
