"""Contacts told apart: a foot from its shin, and the ground from the robot itself."""

from footfall_env_core import mirror
from footfall_env_core.settings import Positive
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import contact_sensor, observation
from footfall_env_core.vectors import norm, row3, subtract


@contact_sensor
@observation("feet", mirror.feet)
def feet_on_ground(env: Env, out: Values, threshold: Positive = 1.0) -> None:
    """1 for each foot whose own shapes press on the ground with over `threshold` N, or else 0.

    Usually `foot_contact`. A shin on the ground, or one foot on another, does not count.
    """
    for foot in range(len(out)):
        out[foot] = norm(row3(env.foot_ground_force_w, foot)) > threshold


@contact_sensor
def ground_contacts(
    env: Env, robot: RobotConstants, bodies: Values, threshold: Positive = 1.0
) -> float:
    """How many of these bodies press on the ground with over `threshold` N, feet aside.

    Usually `undesired_contacts`. A body that carries a foot counts when its other shapes touch.
    """
    count = 0.0
    for body in bodies:
        force = row3(env.ground_force_w, body)
        for foot in range(len(robot.foot_body)):
            if robot.foot_body[foot] == body:
                force = subtract(force, row3(env.foot_ground_force_w, foot))
        count += norm(force) > threshold
    return count


@contact_sensor
def self_collisions(env: Env, threshold: Positive = 1.0) -> float:
    """How many bodies have a net force of over `threshold` N from the rest of the robot.

    Usually `self_collisions`. It needs `physics.collisions` to be "all".
    """
    count = 0.0
    for body in range(len(env.contact_force_w)):
        force = subtract(row3(env.contact_force_w, body), row3(env.ground_force_w, body))
        count += norm(force) > threshold
    return count
