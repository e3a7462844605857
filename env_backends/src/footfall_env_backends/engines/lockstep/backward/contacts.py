"""What a contact adds to the adjoints of its links' motions and poses."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from footfall_env_backends.engines.lockstep.backward.layout import TapedJob
from footfall_env_backends.engines.lockstep.kernel.box_geometry import Box, Core
from footfall_env_backends.engines.lockstep.kernel.constraints import pyramid
from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.self_collision import (
    at_midpoint,
    between_rounded,
)
from footfall_env_backends.engines.lockstep.kernel.spatial import (
    add_cross,
    at_point,
    cross,
    dot,
    unit,
    wrench_of,
    zeros,
)
from footfall_env_backends.engines.lockstep.layout import Kind, Shape
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Variable,
    Vector,
    either,
    loop,
    maximum,
    pull_back,
    vector,
    when,
    where,
)

# Below this squared sine, a cylinder stands too upright for its lowest point to be followed.
_LEAST_TILT = 1e-6


class Adjoints(NamedTuple):
    motions: Vector  # rows as those of `motions_of`
    point: Vector
    normal: Vector
    tangent: Vector
    gap: Lanes


def motions_of(job: TapedJob, i: Index) -> Vector:
    """A link's virtual acceleration, its actual one and its velocity, as rows."""
    return np.array([job.dynamics[i].acceleration, job.motions[i].actual, job.frames[i].velocity])


def across_contact(
    job: TapedJob, s: Index, size: int, of_link: Callable[[Index], Vector]
) -> Vector:
    """A vector of a self-contact's second link, less that of its first. Lanes differ in those."""
    (first, second), total = job.self_contacts[s].links, Variable(zeros(size))
    with loop(0, job.links.length) as i:
        is_first, is_second = first.equals(i.in_lanes()), second.equals(i.in_lanes())
        with when((is_first | is_second).any()):
            total.value += (where(is_second, 1.0, 0.0) - where(is_first, 1.0, 0.0)) * of_link(i)
    return total.value


def pull_back_ground_contact(job: TapedJob, c: Index, motions: Vector) -> tuple[Vector, Vector]:
    """A ground contact's adjoints: of its link's `motions`, and of a move that takes them along."""
    contact, found = job.contacts[c], _pull_back_forces(job, c, motions, job.root.friction)
    shape, normal, point = job.shapes[contact.shape], contact.normal, contact.point
    # The contact is midway between the ground and a point of the shape's surface.
    lift = (found.gap - dot(found.point, normal) * 0.5) * normal
    surface = point + (contact.gap * 0.5) * normal
    slide = _pull_back_surface(job, shape, normal, surface, found.point + lift)
    # The normal and the tangent stay with the ground, so the link sees them turn the other way.
    turn = cross(found.normal - (contact.gap * 0.5) * found.point + slide, normal)
    # The adjoint of its force stays in the world too.
    turn = add_cross(turn, found.motions[0, 3:], job.contact_adjoints[c].force)
    follows_shape = shape.kind.equals(Kind.CAPSULE) & (job.is_rough + contact.is_on_box).equals(0)
    turn = where(follows_shape, turn, add_cross(turn, found.tangent, contact.tangent))
    pose = Variable(vector(add_cross(turn, point, lift), lift))
    with when((contact.is_on_box > 0) & (shape.kind < Kind.BOX)):
        pose.value = _pull_back_box(job, c, found)
    return found.motions, pose.value


def _pull_back_box(job: TapedJob, c: Index, found: Adjoints) -> Vector:
    """A pose's adjoint from a sphere or a capsule on a box, where point and normal both move."""
    contact = job.contacts[c]
    shape = job.shapes[contact.shape]
    centre, rotation = shape_pose(job, shape)
    (radius, half_length, _), box = shape.size, Box(contact.box, centre)
    half, seeds = half_length * rotation[:, 2], vector(found.point, found.normal, found.gap)
    by_pose = Variable(zeros(6))
    with either(shape.kind.equals(Kind.CAPSULE)) as (capsule, sphere):
        with capsule:
            core = Core(box, box.to_own(half), radius)
            first, second, _ = core.spheres()
            results = core.touch(where(contact.is_second > 0, second, first))
            by_pose.value = vector(*pull_back(zip(results, seeds, strict=True), [*centre, *half]))
        with sphere:
            results = box.touch(zeros(3), radius)
            by_pose.value = vector(*pull_back(zip(results, seeds, strict=True), [*centre, *half]))
    by_centre, by_half = np.split(by_pose.value, 2)
    # That holds the link's motions still. To move those is to move all else the other way.
    turn = add_cross(cross(half, by_half), found.normal, contact.normal)
    turn = add_cross(turn, found.tangent, contact.tangent)
    turn = add_cross(turn, found.motions[0, 3:], job.contact_adjoints[c].force)
    moved = wrench_of(by_centre, centre) - wrench_of(found.point, contact.point)
    return vector(moved + vector(turn, zeros(3)))


def pull_back_self_contact(job: TapedJob, s: Index) -> None:
    """Fill a self-contact's `ContactAdjoint`. Its poses' adjoints hold the links' motions fixed."""
    own, c = job.self_contacts[s], job.workspace.ground_contacts + s
    motions = across_contact(job, s, 18, lambda i: motions_of(job, i).ravel()).reshape(3, 6)
    found = _pull_back_forces(job, c, motions, job.self_grip * job.root.friction)
    cores = own.cores
    results = vector(*at_midpoint(between_rounded(cores, own.radii)))
    seeds = zip(results, vector(found.point, found.normal, found.gap), strict=True)
    by_cores = np.array(pull_back(seeds, list(cores.flat)), object).reshape(cores.shape)
    job.contact_adjoints[c].motions = found.motions
    poses = [
        wrench_of(by_start, start) + vector(cross(along, by_along), zeros(3))
        for (start, along), (by_start, by_along) in zip(cores, by_cores, strict=True)
    ]
    job.contact_adjoints[c].poses = np.array(poses)


def _pull_back_forces(job: TapedJob, c: Index, motions: Vector, friction: Lanes) -> Adjoints:
    """Differentiate a contact's virtual power, given the motions of one side against the other."""
    contact, rows = job.contacts[c], job.edge_rows(c)
    point, (weight_slope, spring_slope, damping) = contact.point, contact.slopes
    virtual, resisted = motions[0], motions[1] + damping * motions[2]
    forces = vector(*(row.force for row in rows))
    trials = vector(*(row.trial for row in rows))
    responses = -trials * vector(*(row.stiffness for row in rows))
    force, response = forces @ contact.edges, responses @ contact.edges
    by_edges = np.outer(forces, at_point(virtual, point) + job.contact_adjoints[c].force)
    by_edges += np.outer(responses, at_point(resisted, point))
    normal, tangent = contact.normal, contact.tangent
    seeds = zip(pyramid(normal, tangent, friction).flat, by_edges.flat, strict=True)
    by_frame = vector(*pull_back(seeds, [*normal, *tangent]))
    by_actual = wrench_of(response, point)
    return Adjoints(
        motions=np.array([wrench_of(force, point), by_actual, damping * by_actual]),
        point=add_cross(cross(force, virtual[:3]), response, resisted[:3]),
        normal=by_frame[:3],
        tangent=by_frame[3:],
        gap=weight_slope * dot(trials, forces) - spring_slope * responses.sum(),
    )


def _pull_back_surface(
    job: TapedJob, shape: Shape, normal: Vector, surface: Vector, adjoint: Vector
) -> Vector:
    """Pull a surface point's adjoint back to the normal, since the point slides as that turns."""
    found = Variable(zeros(3))  # A corner stays where it is.
    with when(shape.kind < Kind.BOX):
        found.value = -shape.size[0] * adjoint
    with when(shape.kind.equals(Kind.CYLINDER)):
        centre, rotation = shape_pose(job, shape)
        across = cross(rotation[:, 2], normal)
        by_azimuth = dot(adjoint, cross(rotation[:, 2], surface - centre))
        found.value = (by_azimuth / maximum(dot(across, across), _LEAST_TILT)) * across
    with when(shape.kind.equals(Kind.ELLIPSOID)):
        rotation, size = shape_pose(job, shape)[1], shape.size
        support = rotation @ (size * unit(size * (-normal @ rotation)))
        found.value = vector(*pull_back(zip(support, adjoint, strict=True), list(normal)))
    return found.value
