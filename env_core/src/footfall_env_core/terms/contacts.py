"""Contacts told apart: a foot from its shin, and the ground from the robot itself."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.settings import NonNegative, Positive
from footfall_env_core.state import Env, Ground, RobotConstants, Values
from footfall_env_core.term import contact_sensor, observation, role
from footfall_env_core.terms.terrain import height_at
from footfall_env_core.vectors import add, norm, rotate, row3, row4, subtract

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


@contact_sensor
@observation("feet", mirror.feet)
def feet_on_ground(env: Env, out: Values, threshold: Positive = 1.0) -> None:
    """1 for each foot whose own shapes press on the ground with over `threshold` N, or else 0.

    `foot_contact` elsewhere. A shin on the ground, or one foot on another, does not count.
    """
    for foot in range(len(out)):
        out[foot] = norm(row3(env.foot_ground_force_w, foot)) > threshold


@role("ground_contact")
@contact_sensor
def ground_contacts(
    env: Env, robot: RobotConstants, bodies: Values, threshold: Positive = 1.0
) -> float:
    """How many of these bodies press on the ground with over `threshold` N, feet aside.

    `undesired_contacts` elsewhere. A body that carries a foot counts when its other shapes touch.
    """
    count = 0.0
    for body in bodies:
        force = row3(env.ground_force_w, body)
        for foot in range(len(robot.foot_body)):
            if robot.foot_body[foot] == body:
                force = subtract(force, row3(env.foot_ground_force_w, foot))
        count += norm(force) > threshold
    return count


@role("self_contact")
@contact_sensor
def self_collisions(env: Env, threshold: Positive = 1.0) -> float:
    """How many bodies have a net force of over `threshold` N from the rest of the robot.

    `self_collisions` elsewhere. It needs `physics.collisions` to be "all".
    """
    count = 0.0
    for body in range(len(env.contact_force_w)):
        force = subtract(row3(env.contact_force_w, body), row3(env.ground_force_w, body))
        count += norm(force) > threshold
    return count


def touches_itself(
    env: Env,
    ground: Ground,
    outline: Values,
    threshold: Positive = 10.0,
    clearance: NonNegative = 0.02,
) -> bool:
    """Whether a body that is `clearance` m off the ground has a net force of over `threshold` N.

    Only the robot itself can then be pressing on it, so this needs no contact sensor. It misses two
    bodies that meet while both are on the ground. Pass `outline=body_outlines`. The clearance
    allows for a foot that has lifted since its force was found, a substep ago.
    """
    for body in range(len(env.contact_force_w)):
        if norm(row3(env.contact_force_w, body)) <= threshold:
            continue
        position, turn, is_clear = row3(env.body_pos_w, body), row4(env.body_quat_w, body), True
        for ball in range(len(outline)):
            if outline[ball, 4] == body:
                x, y, z = add(position, rotate(turn, row3(outline, ball)))
                is_clear &= z - outline[ball, 3] - height_at(ground, x, y) > clearance
        if is_clear:
            return True
    return False


def body_outlines(scene: "Scene") -> Values:
    """A parameter: balls whose hull holds each colliding shape, as rows of x, y, z, radius, body.

    Positions are in the body's frame. It is exact for spheres, capsules and boxes.
    """
    from mujoco import mjtGeom

    model, balls = scene.model, []
    for geom in np.flatnonzero((model.geom_bodyid > 0) & (model.geom_contype != 0)):
        radius, half_length, _ = model.geom_size[geom]
        if model.geom_type[geom] == mjtGeom.mjGEOM_SPHERE:
            points = np.zeros((1, 3))
        elif model.geom_type[geom] == mjtGeom.mjGEOM_CAPSULE:
            points = np.array([(0, 0, -half_length), (0, 0, half_length)])
        else:
            centre, half_sizes = model.geom_aabb[geom].reshape(2, 3)
            radius, points = 0.0, centre + half_sizes * list(itertools.product((-1, 1), repeat=3))
        for point in points:
            position = model.geom_pos[geom] + rotate(model.geom_quat[geom], point)
            balls.append((*position, radius, model.geom_bodyid[geom] - 1))
    return np.array(balls)
