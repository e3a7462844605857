"""A solid against one of the ground's boxes: its points that are in the box, and edges in it."""

import math
from collections.abc import Callable
from functools import reduce

from footfall_env_backends.engines.lockstep.kernel.box_geometry import Box
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import NUDGE, cross, dot, unit
from footfall_env_backends.engines.lockstep.layout import Job, Kind, Shape
from footfall_env_core.lanes import (
    Index,
    Mask,
    Variable,
    Vector,
    each,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)

Report = Callable[[Mask, Vector], None]  # takes lanes, and what `Box.touch` gives

_ALONG_EDGE = 0.7  # An edge cannot push along itself: the most cosine between it and a normal.


def touch_solid(
    job: Job, shape: Shape, box: Box, axes: Vector, lanes: Mask, report: Report
) -> None:
    """`axes` has the solid's axes as columns, in the box's."""
    with each(job.vertices, shape.vertices) as vertex:
        report(lanes, box.touch(axes @ vertex.position, 0.0))
    with when(shape.kind.equals(Kind.CYLINDER) | shape.kind.equals(Kind.ELLIPSOID)):
        _on_faces(shape, box, axes, lanes, report)
    _on_edges(Solid(job, shape), box, abs(axes) @ shape.bounds, lanes, report)


def _on_faces(shape: Shape, box: Box, axes: Vector, lanes: Mask, report: Report) -> None:
    """A curved solid has the points for each face that it has for a plane."""
    is_cylinder, (radius, half_length, _) = shape.kind.equals(Kind.CYLINDER), shape.size
    with loop(0, 6) as face:
        normal = where(face < 3, 1.0, -1.0) * _axis(where(face < 3, face, face - 3))
        down = -normal @ axes  # in the solid's axes, as are the points
        rim = radius * vector(unit(down[:2] + NUDGE[:2]), 0.0)
        end = vector(0.0, 0.0, where(down[2] < 0, -half_length, half_length))
        side = cross(vector(0.0, 0.0, math.sqrt(3) / 2), rim)
        lowest = where(is_cylinder, end + rim, shape.size * unit(shape.size * down))
        points = Variable(vector(lowest, rim - end, end + side - rim * 0.5, end - side - rim * 0.5))
        with loop(0, where(is_cylinder, Index(4), Index(1))):
            found = box.touch(axes @ points.value[:3], 0.0)
            report(lanes & (dot(found[3:6], box.to_world(normal)) > 0.5), found)
            points.value = vector(points.value[3:], points.value[:3])


def _on_edges(solid: Solid, box: Box, extent: Vector, lanes: Mask, report: Report) -> None:
    """Each half of an edge's stretch by the solid has a contact, so that a sole does not rock."""
    with loop(0, 3) as axis, loop(0, 2) as i, loop(0, 2) as j:
        along = _axis(axis)
        sides = along[[2, 0, 1]] * i.in_lanes() + along[[1, 2, 0]] * j.in_lanes()
        starts = vector(*map(where, (side > 0 for side in sides), box.high, box.low))
        stops = vector(*map(where, (part > 0 for part in sides + along), box.high, box.low))
        starts, stops = vector(*map(maximum, starts, -extent)), vector(*map(minimum, stops, extent))
        is_near = lanes & (reduce(minimum, stops - starts) >= 0)
        with when(is_near.any()), loop(0, 2) as half:
            stride = (stops - starts) * 0.5
            start = starts + half.in_lanes() * stride
            ends = box.place(start), box.place(start + stride)
            point, gap, outwards = solid.nearest_on_segment(*ends)
            is_across = abs(dot(outwards, box.to_world(along))) < _ALONG_EDGE
            report(is_near & is_across, vector(point - (gap * 0.5) * outwards, -outwards, gap))


def _axis(index: Index) -> Vector:
    return vector(*(where(index.equals(k), 1.0, 0.0) for k in range(3)))
