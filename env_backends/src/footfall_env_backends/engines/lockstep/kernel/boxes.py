"""Contacts with the ground's boxes. A grid lists those near a shape, so the rest cost nothing."""

from collections.abc import Callable

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.box_geometry import Box, Core
from footfall_env_backends.engines.lockstep.kernel.box_solids import touch_solid
from footfall_env_backends.engines.lockstep.kernel.constraints import default_tangent
from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.slots import Slots, clear_contact
from footfall_env_backends.engines.lockstep.kernel.spatial import zeros
from footfall_env_backends.engines.lockstep.layout import Job, Kind, Shape
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Variable,
    Vector,
    clip,
    constant,
    floor,
    loop,
    repeat,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage
from footfall_env_core.physics import TOP

_ANY_BOX = vector(0.0, 0.0, 1.0, 0.0, 1.0, 1.0, -1.0, 1.0)


def touch_boxes(job: Job, shape: Index, count: Variable[Index]) -> None:
    """Add a shape's contacts after the `count` that there are, and count them too."""
    with when(job.has_boxes > 0):
        job.workspace.shape, job.workspace.ground_contacts = shape, count.value
        scan_boxes(job)
        count.value = job.workspace.ground_contacts


@stage
def scan_boxes(job: Job) -> None:
    s, first = job.workspace.shape, job.workspace.ground_contacts
    shape, root = job.shapes[s], job.root.position
    centre, rotation = shape_pose(job, shape)

    def clear(slot: Index) -> None:
        clear_contact(contact := job.contacts[first + slot])
        contact.shape = s
        if job.keeps_slopes:
            contact.is_on_box, contact.box, contact.is_second = 1, _ANY_BOX, 0.0

    slots = Slots(job.contacts.length - job.self_contacts.length - first, clear)
    lowest = root[2] + centre[2] - _extent(shape, rotation[2:])[0]
    cell, depth = _cell_of(job, root[:2] + centre[:2]), Variable(constant(0.0))
    # A cell's boxes come from the highest down, so the first that is too low ends its list.
    with repeat() as only_while:
        index = job.box_cells.at(cell, depth.value, [(0, 0)])[0]
        is_high = (index > 0) & (job.boxes.at(index, constant(TOP), [(0, 0)])[0] > lowest)
        only_while(is_high.any())
        depth.value += where(is_high, 1.0, 0.0)
        row = vector(*job.boxes.at(index, constant(0.0), [(0, k) for k in range(TOP + 1)]))
        row = row - vector(root[:2], 0.0, 0.0, 0.0, 0.0, root[2], root[2])
        box = Box(row, centre)
        axes = np.array([box.to_own(axis) for axis in rotation.T]).T
        is_near = is_high & box.overlaps(_extent(shape, axes))

        def report(lanes: Mask, found: Vector, is_second: Lanes | float = 0.0) -> None:
            def fill(slot: Index, lanes: Mask) -> None:
                contact, normal = job.contacts[first + slot], found[3:6]
                frame = {"normal": normal, "tangent": default_tangent(normal)}
                contact.copy_where(lanes, point=found[:3], gap=found[6], **frame)
                if job.keeps_slopes:
                    contact.copy_where(lanes, box=row, is_second=is_second)

            touches = lanes & is_near & (found[6] < 0)
            with when(touches.any()):
                slots.add(touches, fill)

        with when(is_near.any()):
            radius, half_length, _ = shape.size
            with when(shape.kind.equals(Kind.SPHERE)):
                report(is_near, box.touch(zeros(3), radius))
            with when(shape.kind.equals(Kind.CAPSULE)):
                _touch_capsule(Core(box, half_length * axes[:, 2], radius), report)
            with when(shape.kind > Kind.CAPSULE):
                touch_solid(job, shape, box, axes, is_near, report)
    job.workspace.ground_contacts = first + slots.used.value


def _touch_capsule(core: Core, report: Callable[..., None]) -> None:
    first, second, has_second = core.spheres()
    with loop(0, 2) as k:
        is_second = k.in_lanes()
        found = core.touch(where(is_second > 0, second, first))
        report(has_second | is_second.equals(0), found, is_second)


def _extent(shape: Shape, axes: Vector) -> Vector:
    """How far a shape may reach along some directions, given as rows in its own axes."""
    rounded = abs(axes[:, 2]) * shape.size[1] + shape.size[0]
    solid: Vector = abs(axes) @ shape.bounds
    return where(shape.kind > Kind.CAPSULE, solid, rounded)


def _cell_of(job: Job, point: Vector) -> Lanes:
    """The number of the nearest cell, which is a valid one even for NaN."""
    counts = job.box_cell_counts
    places = zip(point * (1 / job.box_cell_size) + counts * 0.5, counts, strict=True)
    i, j = (floor(clip(place, 0.0, count - 1)) for place, count in places)
    return i * counts[1] + j  # type: ignore[no-any-return]
