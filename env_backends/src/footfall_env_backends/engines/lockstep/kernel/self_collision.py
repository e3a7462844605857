"""Contacts between the robot's own shapes: one for each pair that touches."""

from footfall_env_backends.engines.lockstep.kernel.constraints import contact_law, default_tangent
from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.segments import nearest_between
from footfall_env_backends.engines.lockstep.kernel.slots import Slots, clear_contact
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import NUDGE, at_point, dot, norm, zeros
from footfall_env_backends.engines.lockstep.kernel.stage import stage
from footfall_env_backends.engines.lockstep.layout import Job, Kind, Pair
from footfall_env_backends.engines.lockstep.simd import (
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


@stage
def touch_self(job: Job) -> None:
    with loop(0, job.shapes.length) as s:
        shape, placed = job.shapes[s], job.placed_shapes[s]
        placed.centre, rotation = shape_pose(job, shape)
        placed.half_axis = shape.size[1] * rotation[:, 2]

    def clear(slot: Index) -> None:
        clear_contact(job.contacts[job.tally.ground_contacts + slot])
        own = job.self_contacts[slot]
        own.links = own.bodies = -1.0
        own.weight, own.spring, own.damper = 0.0, 0.0, 0.0

    slots = Slots(job.self_contacts.length, clear)
    with each(job.pairs) as pair:
        apart = job.placed_shapes[pair.second].centre - job.placed_shapes[pair.first].centre
        is_near = dot(apart, apart) < pair.reach * pair.reach
        with when(is_near.any()):
            core, normal, gap = _nearest(job, pair)
            touches = is_near & (gap < 0)
            with when(touches.any()):
                point = core + (job.shapes[pair.first].size[0] + gap * 0.5) * normal
                _add(job, slots, pair, touches, point, normal, gap)
    job.tally.self_contacts = slots.used.value


def _nearest(job: Job, pair: Pair) -> tuple[Vector, Vector, Lanes]:
    """The nearest point of the first shape's core, the normal from it, and the gap."""
    first, second = job.shapes[pair.first], job.shapes[pair.second]
    own, other = job.placed_shapes[pair.first], job.placed_shapes[pair.second]
    start, half, found = own.centre - own.half_axis, own.half_axis, Variable(zeros(7))
    with either(second.kind > Kind.CAPSULE) as (is_solid, is_rounded):
        with is_solid:
            core, distance, outwards = Solid(job, second).nearest_on_segment(
                start, own.centre + half
            )
            found.value = vector(core, -outwards, distance)
        with is_rounded:
            core, other_core = nearest_between(
                start, half + half, other.centre - other.half_axis, other.half_axis * 2
            )
            apart = other_core - core + NUDGE
            distance = norm(apart)
            found.value = vector(core, (1 / distance) * apart, distance - second.size[0])
    return found.value[:3], found.value[3:6], found.value[6] - first.size[0]


def _add(
    job: Job, slots: Slots, pair: Pair, touches: Mask, point: Vector, normal: Vector, gap: Lanes
) -> None:
    first, second = shapes = job.shapes[pair.first], job.shapes[pair.second]
    velocity = at_point(job.frames[second.link].velocity - job.frames[first.link].velocity, point)
    own, other = (job.body_states[shape.body].inverse_weight for shape in shapes)
    softness = job.softnesses[pair.softness]
    weight, spring, damper = contact_law(job, softness, gap, velocity, own + other)

    def fill(slot: Index, lanes: Mask) -> None:
        contact = job.contacts[job.tally.ground_contacts + slot]
        contact.copy_where(lanes, point=point, normal=normal, tangent=default_tangent(normal))
        job.self_contacts[slot].copy_where(
            lanes,
            links=vector(*(shape.link.in_lanes() for shape in shapes)),
            bodies=vector(*(shape.body.in_lanes() for shape in shapes)),
            weight=weight,
            spring=spring,
            damper=damper,
        )

    overflows = (touches & ~slots.has_room()).any()
    job.tally.has_overflowed = where(overflows, Index(1), job.tally.has_overflowed)
    slots.add(touches, fill)
