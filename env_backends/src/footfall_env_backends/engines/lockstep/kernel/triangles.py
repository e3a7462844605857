"""A shape against one triangle of a heightfield, under which the ground is solid."""

import math
from collections.abc import Callable

from footfall_env_backends.engines.lockstep.kernel.segments import nearest_between, nearest_to_point
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import dot, norm, unit, zeros
from footfall_env_backends.engines.lockstep.simd import (
    Lanes,
    Mask,
    Variable,
    Vector,
    constant,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)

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
        """From its plane, and negative below."""
        return dot(self.normal, point - self.corners[0])

    def margins(self, point: Vector) -> Vector:
        """How far within each side a point is, seen from above."""
        x, y = (point[:2] - self._origin) * self._per_metre
        larger, smaller = where(self._is_upper, vector(y, x), vector(x, y))
        return vector(1 - larger, smaller, larger - smaller)

    def covers(self, point: Vector) -> Mask:
        first, second, third = self.margins(point)
        return minimum(minimum(first, second), third) >= 0


def rounded(ends: list[Vector], radius: Lanes) -> Callable[[Triangle, Mask, Report], None]:
    """The test of a sphere, whose core has one end, or of a capsule, whose core has two."""

    def test(triangle: Triangle, lanes: Mask, report: Report) -> None:
        heights = [triangle.distance(end) for end in ends]
        lowest = minimum(heights[0], heights[-1])
        lanes &= lowest < radius
        with when(lanes.any()):
            # The distance to the core, the nearest point on it, and the normal.
            best = Variable(_nearest_edge(triangle, ends))

            def offer(is_valid: Mask, distance: Lanes, point: Vector) -> None:
                candidate = vector(distance, point, triangle.normal)
                best.value = where(is_valid & (distance < best.value[0]), candidate, best.value)

            for end, height in zip(ends, heights, strict=True):
                # Above the ground a point meets the face along its normal, and below, straight up.
                offer(triangle.covers(end - maximum(height, 0.0) * triangle.normal), height, end)
            if len(ends) == 2:
                with when((lanes & (lowest < 0)).any()):
                    crosses, point = _deepest_beneath(triangle, ends, heights)
                    depth = triangle.distance(point)
                    offer(crosses & (lowest < 0) & (depth < 0), depth, point)
            gap, core, normal = best.value[0] - radius, best.value[1:4], best.value[4:]
            report(lanes & (gap < 0), core - (radius + gap * 0.5) * normal, normal, gap)

    return test


def solid(shape: Solid) -> Callable[[Triangle, Mask, Report], None]:
    """A solid touches with its lowest point, or else where an edge of the triangle enters it."""

    def test(triangle: Triangle, lanes: Mask, report: Report) -> None:
        normal = triangle.normal
        lowest = shape.support(-normal)
        depth, is_over = triangle.distance(lowest), triangle.covers(lowest)
        lanes &= depth < 0
        best = Variable(vector(where(is_over, depth, 0.0), lowest - (depth * 0.5) * normal))
        with when((lanes & ~is_over).any()):
            corners = Variable(vector(*triangle.corners).reshape(3, 3))
            with loop(0, 3):
                point, gap, _ = shape.nearest_on_segment(corners.value[0], corners.value[1])
                candidate = vector(gap, point + (gap * 0.5) * normal)
                best.value = where(~is_over & (gap < best.value[0]), candidate, best.value)
                corners.value = corners.value[[1, 2, 0]]
        report(lanes & (best.value[0] < 0), best.value[1:], normal, best.value[0])

    return test


def _nearest_edge(triangle: Triangle, ends: list[Vector]) -> Vector:
    """The distance, the core's point and the normal, for the nearest edge below the core."""
    best = vector(math.inf, zeros(6))
    for start, stop in zip(triangle.corners, triangle.corners[1:] + triangle.corners, strict=False):
        if len(ends) == 1:
            core, edge = ends[0], nearest_to_point(start, stop - start, ends[0])
        else:
            core, edge = nearest_between(ends[0], ends[1] - ends[0], start, stop - start)
        apart = core - edge
        square = dot(apart, apart)
        is_nearer = (square < best[0]) & (dot(apart, triangle.normal) > 1e-7)
        best = where(is_nearer, vector(square, core, apart), best)
    distance = norm(best[4:])
    return vector(
        where(best[0] < math.inf, distance, math.inf), best[1:4], (1 / distance) * best[4:]
    )


def _deepest_beneath(
    triangle: Triangle, ends: list[Vector], heights: list[Lanes]
) -> tuple[Mask, Vector]:
    """Whether a segment passes over or under the triangle, and its lowest point there."""
    enters, leaves, crosses = constant(0.0), constant(1.0), Mask.full(True)
    for first, second in zip(*map(triangle.margins, ends), strict=True):
        share = first / (first - second)
        enters = maximum(enters, where(first < 0, share, 0.0))
        leaves = minimum(leaves, where(second < 0, share, 1.0))
        crosses &= (first >= 0) | (second >= 0)
    share = where(heights[0] < heights[1], enters, leaves)
    return crosses & (enters <= leaves), ends[0] + share * (ends[1] - ends[0])
