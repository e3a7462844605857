"""Contacts between the robot's own shapes: one for each pair that touches."""

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.constraints import (
    contact_law,
    default_tangent,
    edge_inverse_weight,
)
from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.portals import overlap
from footfall_env_backends.engines.lockstep.kernel.segments import nearest_between
from footfall_env_backends.engines.lockstep.kernel.slots import Slots, clear_contact
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import NUDGE, at_point, dot, norm, zeros
from footfall_env_backends.engines.lockstep.layout import EDGES, Job, Kind, Pair
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Variable,
    Vector,
    each,
    either,
    loop,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage


@stage
def touch_self(job: Job) -> None:
    with loop(0, job.shapes.length) as s:
        shape, placed = job.shapes[s], job.placed_shapes[s]
        placed.centre, rotation = shape_pose(job, shape)
        placed.half_axis = shape.size[1] * rotation[:, 2]

    def clear(slot: Index) -> None:
        contact, own = job.contacts[job.workspace.ground_contacts + slot], job.self_contacts[slot]
        clear_contact(contact)
        own.links = own.bodies = -1.0
        own.weight, own.spring, own.damper = 0.0, 0.0, 0.0
        if job.keeps_slopes:
            contact.slopes = own.cores = own.radii = 0.0

    slots = Slots(job.self_contacts.length, clear)
    with each(job.pairs) as pair:
        apart = job.placed_shapes[pair.second].centre - job.placed_shapes[pair.first].centre
        is_near = dot(apart, apart) < pair.reach * pair.reach
        with when(is_near.any()):
            point, normal, gap = _contact(job, pair, is_near)
            touches = is_near & (gap < 0)
            with when(touches.any()):
                _add(job, slots, pair, touches, point, normal, gap)
    job.workspace.self_contacts = slots.used.value


def _contact(job: Job, pair: Pair, lanes: Mask) -> tuple[Vector, Vector, Lanes]:
    """A pair's contact point, the normal from the first shape to the second, and the gap."""
    first, second = job.shapes[pair.first], job.shapes[pair.second]
    own = job.placed_shapes[pair.first]
    start, along, radius = own.centre - own.half_axis, own.half_axis * 2, first.size[0]
    found = Variable(zeros(7))  # the first shape's deepest point, the normal and the gap
    # The distance to a mesh is not known outside it, where a rounded shape's core is.
    lacks_distance = (first.kind > Kind.CAPSULE) | second.kind.equals(Kind.MESH)
    with either(second.kind > Kind.CAPSULE) as (with_solid, both_rounded):
        with with_solid, either(lacks_distance) as (by_portal, by_distance):
            with by_portal:
                found.value = vector(*overlap(Solid(job, first), Solid(job, second), lanes))
            with by_distance:
                core, distance, out = Solid(job, second).nearest_on_segment(start, start + along)
                found.value = vector(core - radius * out, -out, distance - radius)
        with both_rounded:
            found.value = between_rounded(*_cores(job, pair))
    return at_midpoint(found.value)


def between_rounded(cores: Vector, radii: Vector) -> Vector:
    """Collide two capsules: the first's deepest point, the normal and the gap, in one vector.

    Each core is a start, and the vector from there to its end.
    """
    core, other_core = nearest_between(*cores[0], *cores[1])
    apart = other_core - core + NUDGE
    distance = norm(apart)
    normal = (1 / distance) * apart
    return vector(core + radii[0] * normal, normal, distance - radii[0] - radii[1])


def at_midpoint(found: Vector) -> tuple[Vector, Vector, Lanes]:
    """Split `found` into point, normal and gap, and move the point midway between the shapes."""
    deepest, normal, gap = found[:3], found[3:6], found[6]
    return deepest + (gap * 0.5) * normal, normal, gap


def _cores(job: Job, pair: Pair) -> tuple[Vector, Vector]:
    """The cores and the radii of two rounded shapes."""
    placed = [job.placed_shapes[s] for s in (pair.first, pair.second)]
    cores = np.array([[each.centre - each.half_axis, each.half_axis * 2] for each in placed])
    return cores, vector(*(job.shapes[s].size[0] for s in (pair.first, pair.second)))


def _rounded_likeness(
    job: Job, pair: Pair, point: Vector, normal: Vector, gap: Lanes
) -> tuple[Vector, Vector]:
    """A pair's cores and radii for the backward pass. With a solid, two balls stand in for it."""
    shapes = job.shapes[pair.first], job.shapes[pair.second]
    radii = vector(*(where(each.kind > Kind.CAPSULE, each.reach, each.size[0]) for each in shapes))
    centres = point - (radii[0] + gap * 0.5) * normal, point + (radii[1] + gap * 0.5) * normal
    balls = np.array([[centre, zeros(3)] for centre in centres])
    return where(shapes[1].kind > Kind.CAPSULE, balls, _cores(job, pair)[0]), radii


def _add(
    job: Job, slots: Slots, pair: Pair, touches: Mask, point: Vector, normal: Vector, gap: Lanes
) -> None:
    first, second = shapes = job.shapes[pair.first], job.shapes[pair.second]
    velocity = at_point(job.frames[second.link].velocity - job.frames[first.link].velocity, point)
    own, other = (job.body_states[shape.body].inverse_weight for shape in shapes)
    softness = job.softnesses[pair.softness]
    # Without friction MuJoCo has one row. Here every edge lies along it, and takes an equal share.
    both = own + other
    inverse_weight = where(job.self_grip > 0, edge_inverse_weight(job, both), both * EDGES)
    law, damper = contact_law(softness, gap, velocity, inverse_weight)

    def fill(slot: Index, lanes: Mask) -> None:
        contact = job.contacts[job.workspace.ground_contacts + slot]
        contact.copy_where(lanes, point=point, normal=normal, tangent=default_tangent(normal))
        job.self_contacts[slot].copy_where(
            lanes,
            links=vector(*(shape.link.in_lanes() for shape in shapes)),
            bodies=vector(*(shape.body.in_lanes() for shape in shapes)),
            weight=law.weight,
            spring=law.spring,
            damper=damper,
        )
        if job.keeps_slopes:
            cores, radii = _rounded_likeness(job, pair, point, normal, gap)
            contact.copy_where(lanes, slopes=law.slopes)
            job.self_contacts[slot].copy_where(lanes, cores=cores, radii=radii)

    overflows = (touches & ~slots.has_room()).any()
    job.workspace.has_overflowed = where(overflows, Index(1), job.workspace.has_overflowed)
    slots.add(touches, fill)
