"""Turns contacts, joint limits and joint friction into MuJoCo's soft constraint rows."""

import math
from typing import NamedTuple

from footfall_env_backends.engines.lockstep.kernel.spatial import (
    NUDGE,
    TINY,
    at_point,
    cross,
    dot,
    unit,
)
from footfall_env_backends.engines.lockstep.layout import EDGES, Job, Row, Softness
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Number,
    Variable,
    Vector,
    constant,
    loop,
    maximum,
    minimum,
    repeat,
    sqrt,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage

_PUSHING = vector(0.0, math.inf)
# MuJoCo's contacts stiffen as 1 / friction². Below this, float32 would lose the robot's inertia.
_LEAST_FRICTION = 0.05


class Law(NamedTuple):
    """How a row's force follows its gap and its velocity."""

    weight: Lanes
    spring: Lanes  # its part of the reference acceleration
    # The derivatives of log(weight) and of `spring` by the gap, and then the damping.
    slopes: Vector


@stage
def make_rows(job: Job) -> None:
    workspace = job.workspace
    on_ground = workspace.ground_contacts
    with loop(0, on_ground) as c:
        contact = job.contacts[c]
        shape = job.shapes[contact.shape]
        velocity = at_point(job.frames[shape.link].velocity, contact.point)
        inverse_weight = edge_inverse_weight(job, job.body_states[shape.body].inverse_weight)
        softness = job.softnesses[shape.softness]
        law, damper = contact_law(softness, contact.gap, velocity, inverse_weight)
        _contact_rows(job, c, shape.link, job.root.friction, law.weight, law.spring, damper)
        if job.keeps_slopes:
            contact.slopes = law.slopes
    with loop(0, workspace.self_contacts) as s:
        own, friction = job.self_contacts[s], job.self_grip * job.root.friction
        _contact_rows(job, on_ground + s, Index(0), friction, own.weight, own.spring, own.damper)
    count = Variable((on_ground + workspace.self_contacts) * EDGES)
    with loop(1, job.links.length) as i:
        first = count.value
        _joint_rows(job, i, count)
        job.dynamics[i].rows = (first, count.value)
    workspace.rows = count.value


def edge_inverse_weight(job: Job, inverse_weight: Lanes) -> Lanes:
    """Inverse weight of a pyramid edge: 2μ²(1 + μ²) times the bodies', as in MuJoCo."""
    friction = maximum(job.root.friction, _LEAST_FRICTION)
    square = friction * friction
    return inverse_weight * (1 + square) * (square + square)


def contact_law(
    softness: Softness, gap: Lanes, velocity: Vector, inverse_weight: Lanes
) -> tuple[Law, Vector]:
    """The law of each edge, and the damper's part of the reference acceleration."""
    law = _soften(softness, gap, inverse_weight)
    return law._replace(weight=where(gap < 0, law.weight, 0.0)), -softness.damping * velocity


def default_tangent(normal: Vector) -> Vector:
    """Where MuJoCo starts from, to orient a contact's friction pyramid."""
    along_y = where(abs(normal[1]) < 0.5, 1.0, 0.0)
    return vector(0.0, along_y, 1 - along_y)


def _contact_rows(
    job: Job, c: Index, link: Index, friction: Lanes, weight: Lanes, spring: Lanes, damper: Vector
) -> None:
    contact = job.contacts[c]
    contact.link = link
    contact.edges = edges = pyramid(contact.normal, contact.tangent, friction)
    for row, edge in zip(job.edge_rows(c), edges, strict=True):
        _start_row(row, link, weight, spring + dot(edge, damper), _PUSHING)


def pyramid(normal: Vector, hint: Vector, friction: Lanes) -> Vector:
    """The edges of a friction pyramid. The first two lean along `hint` and against it."""
    first = friction * unit(hint - dot(hint, normal) * normal + NUDGE)
    second = cross(normal, first)
    return vector(normal + first, normal - first, normal + second, normal - second).reshape(-1, 3)


def _joint_rows(job: Job, i: Index, count: Variable[Index]) -> None:
    link, state = job.links[i], job.link_states[i]

    def add(law: Law, exists: Mask, side: Number, bounds: Vector) -> None:
        reference = law.spring - law.slopes[2] * (state.rate * side)
        row = job.rows[count.value]
        _start_row(row, i, where(exists, law.weight, 0.0), reference, bounds)
        row.side = side
        if job.keeps_slopes:
            row.slopes = law.slopes
        count.value += 1

    below, above = state.angle - link.limits[0], link.limits[1] - state.angle
    gap = minimum(below, above)
    with when((gap < 0).any()):
        side = where(below < above, 1.0, -1.0)
        law = _soften(job.softnesses[link.limit_softness], gap, state.inverse_weight)
        add(law, gap < 0, side, _PUSHING)
    rubs = state.friction > 0
    with when(rubs.any()):
        bounds = vector(-state.friction, state.friction)
        law = _soften(job.softnesses[link.friction_softness], constant(0), state.inverse_weight)
        add(law._replace(slopes=vector(0.0, 0.0, law.slopes[2])), rubs, 1.0, bounds)


def _start_row(row: Row, link: Index, weight: Lanes, reference: Lanes, bounds: Vector) -> None:
    row.link, row.weight, row.reference, row.bounds = link, weight, reference, bounds
    # Every row starts active. That takes fewer passes than a warm start, and leaves no state.
    row.stiffness, row.held = weight, 0.0


def _soften(softness: Softness, gap: Lanes, inverse_weight: Lanes) -> Law:
    """The law of a row whose gap is negative, by MuJoCo's impedance."""
    depth, midpoint = minimum(abs(gap) * softness.inverse_width, 1.0), softness.midpoint
    is_early = depth < midpoint
    span = where(is_early, midpoint, 1 - midpoint)
    share = where(is_early, depth, 1 - depth) / span
    powered = _power(share, softness.power)
    rise, steepness = span * powered, softness.power * powered / maximum(share, TINY)
    least, most = softness.impedances
    impedance = least + (most - least) * where(is_early, rise, 1 - rise)
    slope = (least - most) * steepness * softness.inverse_width
    slopes = vector(
        slope / (impedance * (1 - impedance)),
        -softness.stiffness * (impedance + slope * gap),
        softness.damping,
    )
    weight = impedance / ((1 - impedance) * inverse_weight)
    return Law(weight, -softness.stiffness * impedance * gap, slopes)


def _power(base: Lanes, exponent: Lanes) -> Lanes:
    """base ** exponent, by the binary digits of an exponent ≥ 1 that all lanes share."""
    result, rest, root = Variable(base), Variable(exponent - 1), Variable(base)
    with repeat() as only_while:
        only_while((rest.value > 0).any())
        has_digit = rest.value >= 1
        result.value = where(has_digit, result.value * root.value, result.value)
        rest.value = where(has_digit, rest.value - 1, rest.value * 2)
        with when(~has_digit.any()):
            root.value = sqrt(root.value)
    return result.value
