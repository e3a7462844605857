"""Contacts with a heightfield: as in MuJoCo, one for each triangle that a shape touches."""

from collections.abc import Callable
from functools import partial

from footfall_env_backends.engines.lockstep.kernel.boxes import touch_boxes
from footfall_env_backends.engines.lockstep.kernel.constraints import default_tangent
from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.slots import Slots, clear_contact
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.triangles import (
    Triangle,
    touch_rounded,
    touch_solid,
)
from footfall_env_backends.engines.lockstep.layout import Job, Kind
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Variable,
    Vector,
    clip,
    floor,
    loop,
    maximum,
    repeat,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage

Test = Callable[[Triangle, Mask], None]  # finds and reports a shape's contact in these lanes


@stage
def touch_heightfield(job: Job) -> None:
    count = Variable(Index(0))
    with loop(0, job.links.length) as i:
        first = count.value
        with loop(*job.links[i].shapes) as s:
            count.value += _touch_shape(job, s, count.value)
            touch_boxes(job, s, count)
        job.dynamics[i].contacts = (first, count.value)
    with loop(0, count.value) as c:
        job.contacts[c].tangent = default_tangent(job.contacts[c].normal)
    job.workspace.ground_contacts = count.value


def _touch_shape(job: Job, s: Index, first: Index) -> Index:
    """Add a shape's contacts from slot `first` on, and say how many slots they took."""
    shape = job.shapes[s]
    (centre, rotation), radius = shape_pose(job, shape), shape.size[0]
    column, row = _cell_of(job, centre)
    ceiling = job.ceilings.at(row, column, [(0, 0)])[0] - job.root.position[2]

    def clear(slot: Index) -> None:
        clear_contact(job.contacts[first + slot])
        job.contacts[first + slot].shape = s

    slots = Slots(job.contacts.length - job.self_contacts.length - first, clear)

    def report(touches: Mask, point: Vector, normal: Vector, gap: Lanes) -> None:
        def fill(slot: Index, lanes: Mask) -> None:
            job.contacts[first + slot].copy_where(lanes, point=point, normal=normal, gap=gap)

        with when(touches.any()):
            slots.add(touches, fill)

    def scan(extent: Vector, test: Test) -> None:
        is_low = centre[2] - extent[2] < ceiling
        with when(is_low.any()):
            _scan_cells(job, centre, extent, is_low & _overlaps_grid(job, centre, extent), test)

    with when(shape.kind.equals(Kind.SPHERE)):
        scan(vector(radius, radius, radius), partial(touch_rounded, [centre], radius, report))
    with when(shape.kind.equals(Kind.CAPSULE)):
        half = shape.size[1] * rotation[:, 2]
        ends = [centre - half, centre + half]
        scan(abs(half) + radius, partial(touch_rounded, ends, radius, report))
    with when(shape.kind > Kind.CAPSULE):
        scan(abs(rotation) @ shape.bounds, partial(touch_solid, Solid(job, shape), report))
    return slots.used.value


def _scan_cells(job: Job, centre: Vector, extent: Vector, lanes: Mask, test: Test) -> None:
    """Test the triangles under a bounding box. Each lane goes through cells of its own."""
    first, last = _cell_of(job, centre - extent), _cell_of(job, centre + extent)
    cell, remains = Variable(first), Variable(lanes)
    with repeat() as only_while:
        column, row = cell.value
        position = job.root.position
        corners = job.heights.at(row, column, [(0, 0), (0, 1), (1, 0), (1, 1)])
        heights = vector(*corners) - position[2]
        origin = (job.grid_corner - position[:2]) + cell.value * job.cell_size
        diagonal_top = maximum(heights[0], heights[3])
        with loop(0, 2) as half:
            is_upper = half.equals(1)
            top = maximum(diagonal_top, where(is_upper, heights[2], heights[1]))
            near = remains.value & (centre[2] - extent[2] < top)
            with when(near.any()):
                test(Triangle(origin, job.cell_size, heights, is_upper), near)
        ends_row = column >= last[0]
        remains.value &= ~(ends_row & (row >= last[1]))
        only_while(remains.value.any())
        following = where(ends_row, vector(first[0], row + 1), vector(column + 1, row))
        cell.value = where(remains.value, following, cell.value)


def _overlaps_grid(job: Job, centre: Vector, extent: Vector) -> Mask:
    half = job.cell_size * job.cell_counts * 0.5
    x, y = abs(job.root.position[:2] + centre[:2] - job.grid_corner - half) - half - extent[:2]
    return maximum(x, y) < 0


def _cell_of(job: Job, point: Vector) -> Vector:
    """The column and row of the nearest cell, which is a valid one even for NaN."""
    places = (job.root.position[:2] - job.grid_corner + point[:2]) / job.cell_size
    pairs = zip(places, job.cell_counts, strict=True)
    return vector(*(floor(clip(place, 0.0, count - 1)) for place, count in pairs))
