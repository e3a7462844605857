"""A shape against one triangle of a heightfield, which is the top of a solid prism."""

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.segments import nearest_between, share_nearest
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import (
    NUDGE,
    UP,
    cross,
    dot,
    norm,
    unit,
    zeros,
)
from footfall_env_core.lanes import (
    Lanes,
    Mask,
    Variable,
    Vector,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)

_ROUNDING = 2e-6  # in metres

# Takes the lanes that touch, and their contact's point, normal and gap.
Report = Callable[[Mask, Vector, Vector, Lanes], None]


class Triangle:
    """Half of a cell, which is cut from its lowest x and y to its highest."""

    def __init__(self, origin: Vector, size: Vector, heights: Vector, is_upper: Mask) -> None:
        self._origin, self._per_metre, self._is_upper = origin, 1 / size, is_upper
        start, along_x, along_y, end = heights
        beside = where(is_upper, vector(0.0, size[1], along_y), vector(size[0], 0.0, along_x))
        corners = (vector(0.0, 0.0, start), beside, vector(size, end))
        self.corners = [vector(origin, 0.0) + corner for corner in corners]
        fall = where(
            is_upper, vector(along_y - end, start - along_y), vector(start - along_x, along_x - end)
        )
        self.normal = unit(vector(fall * self._per_metre, 1.0))

    def distance(self, point: Vector) -> Lanes:
        """A point's distance from the triangle's plane, which is negative below it."""
        return dot(self.normal, point - self.corners[0])

    def covers(self, point: Vector) -> Mask:
        """Whether a point is straight above or below the triangle."""
        x, y = (point[:2] - self._origin) * self._per_metre
        larger, smaller = where(self._is_upper, vector(y, x), vector(x, y))
        return minimum(minimum(1 - larger, smaller), larger - smaller) >= 0

    @contextmanager
    def each_edge(self) -> Iterator[Vector]:
        """Loop over the edges, giving each one's start, its end and the corner opposite."""
        corners = Variable(np.array(self.corners))
        with loop(0, 3):
            yield corners.value
            corners.value = corners.value[[1, 2, 0]]


def touch_rounded(
    ends: list[Vector], radius: Lanes, report: Report, triangle: Triangle, lanes: Mask
) -> None:
    """Test a sphere, whose core has one end, or a capsule, whose core has two."""
    lowest = reduce(minimum, map(triangle.distance, ends))
    lanes &= lowest < radius
    with when(lanes.any()):
        # The core's signed distance, its nearest point, and the normal.
        found = Variable(_from_top(triangle, ends))
        is_low = lanes & ((lowest <= 0) | (found.value[6] < 0))
        with when(is_low.any()):
            found.value = where(is_low, _from_prism(triangle, ends), found.value)
        gap, core, normal = found.value[0] - radius, found.value[1:4], found.value[4:]
        report(lanes & (gap < 0), core - (radius + gap * 0.5) * normal, normal, gap)


def touch_solid(shape: Solid, report: Report, triangle: Triangle, lanes: Mask) -> None:
    """Test a solid, which touches with its lowest point or where an edge enters it."""
    normal = triangle.normal
    lowest = shape.support(-normal)
    depth, is_over = triangle.distance(lowest), triangle.covers(lowest)
    lanes &= depth < 0
    best = Variable(vector(where(is_over, depth, 0.0), lowest - (depth * 0.5) * normal))
    with when((lanes & ~is_over).any()), triangle.each_edge() as (start, stop, _):
        point, gap, _ = shape.nearest_on_segment(start, stop)
        candidate = vector(gap, point + (gap * 0.5) * normal)
        best.value = where(~is_over & (gap < best.value[0]), candidate, best.value)
    report(lanes & (best.value[0] < 0), best.value[1:], normal, best.value[0])


def _from_top(triangle: Triangle, ends: list[Vector]) -> Vector:
    """Distance, nearest point and normal of a core above the ground, from the face or an edge."""
    best = vector(math.inf, zeros(6))
    for start, stop in itertools.combinations(triangle.corners, 2):
        core, apart = _from_edge(ends, start, stop)
        best = where(dot(apart, apart) < best[0], vector(dot(apart, apart), core, apart), best)
    distance = norm(best[4:])
    best = vector(distance, best[1:4], (1 / distance) * best[4:])
    for end in ends:
        height = triangle.distance(end)
        is_nearer = triangle.covers(end - height * triangle.normal) & (height < best[0])
        best = where(is_nearer, vector(height, end, triangle.normal), best)
    return best


def _from_prism(triangle: Triangle, ends: list[Vector]) -> Vector:
    """Distance, nearest point and normal of any core, along the direction that separates most.

    As in MuJoCo, that may be through a side of the prism, so a foot that sinks by more than its
    radius catches between cells. A policy trained without this falls on MuJoCo.
    """

    def along(normal: Vector, through: Vector, core: Vector | None = None) -> Vector:
        """The way out in one direction, which counts if the prism ends at the point `through`."""
        reaches = [dot(normal, end) for end in ends]
        ground = reduce(maximum, (dot(normal, corner) for corner in triangle.corners))
        distance = reduce(minimum, reaches) - ground
        core = where(reaches[0] < reaches[-1], ends[0], ends[-1]) if core is None else core
        counts = dot(normal, through) > ground - _ROUNDING
        return vector(where(counts, distance, -math.inf), core, normal)

    def turned(direction: Vector, towards: Vector) -> Vector:
        direction = direction + NUDGE
        return where(dot(direction, towards) < 0, -1.0, 1.0) * unit(direction)

    best = Variable(along(triangle.normal, triangle.corners[0]))
    with triangle.each_edge() as (start, stop, opposite):
        edge, level = stop - start, vector(1.0, 1.0, 0.0)
        side = along(turned(cross(edge, UP), start - opposite), start)
        core, apart = _from_edge(ends, start, stop)
        top_edge = along(turned(apart, UP), core - apart, core)
        core = _nearest_from_above(ends, start)
        upright_edge = along(turned((core - start) * level, start - opposite - edge), start, core)
        for candidate in (side, top_edge, upright_edge):
            best.value = where(candidate[0] > best.value[0], candidate, best.value)
    return best.value


def _from_edge(ends: list[Vector], start: Vector, stop: Vector) -> tuple[Vector, Vector]:
    """The core's point nearest an edge, and the vector from the edge to it."""
    if len(ends) == 1:
        core = ends[0]
        nearest = start + share_nearest(start, stop - start, core) * (stop - start)
    else:
        core, nearest = nearest_between(ends[0], ends[1] - ends[0], start, stop - start)
    return core, core - nearest


def _nearest_from_above(ends: list[Vector], point: Vector) -> Vector:
    if len(ends) == 1:
        return ends[0]
    start, along = ends[0], ends[1] - ends[0]
    nearest: Vector = start + share_nearest(start[:2], along[:2], point[:2]) * along
    return nearest
