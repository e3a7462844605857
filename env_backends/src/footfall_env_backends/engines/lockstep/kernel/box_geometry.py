"""Where a sphere or a capsule touches an upright box. The contacts are those that MuJoCo has.

There is no branch or loop here, so the backward pass differentiates this same code.
"""

import copy
import math
from functools import reduce

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.spatial import cross, dot, norm, zeros
from footfall_env_core.lanes import Lanes, Mask, Vector, clip, maximum, minimum, vector, where
from footfall_env_core.physics import BOTTOM, COS, HALF_LENGTH, HALF_WIDTH, SIN, TOP

_SMALL = 1e-9  # in metres


class Box:
    """A row of a table of boxes, seen from a point. Inside, vectors are in the box's own axes."""

    def __init__(self, row: Vector, origin: Vector) -> None:
        self._cos, self._sin, self._origin = row[COS], row[SIN], origin
        middle = self.to_own(vector(row[:COS] - origin[:2], 0.0))[:2]
        half = vector(row[HALF_LENGTH], row[HALF_WIDTH])
        self.low = vector(middle - half, row[BOTTOM] - origin[2])
        self.high = vector(middle + half, row[TOP] - origin[2])

    def seen_from(self, point: Vector) -> "Box":
        """The same box, with this point as the origin."""
        box = copy.copy(self)
        box._origin, box.low, box.high = self.place(point), self.low - point, self.high - point
        return box

    def to_own(self, direction: Vector) -> Vector:
        (x, y, z), cos, sin = direction, self._cos, self._sin
        return vector(cos * x + sin * y, cos * y - sin * x, z)

    def to_world(self, direction: Vector) -> Vector:
        (x, y, z), cos, sin = direction, self._cos, self._sin
        return vector(cos * x - sin * y, cos * y + sin * x, z)

    def place(self, point: Vector) -> Vector:
        """A point in the box's axes, as the rest of the kernel has points."""
        return vector(self._origin + self.to_world(point))

    def overlaps(self, extent: Vector) -> Mask:
        """Whether it meets a box of these half sizes around the origin."""
        return reduce(maximum, (*(self.low - extent), *(-self.high - extent))) < 0  # type: ignore[no-any-return]

    def excess(self, point: Vector) -> Vector:
        """The vector to a point from the nearest point of the box."""
        # Not `point - clip(point)`, where a fused product would leave a remainder inside the box.
        pairs = zip(point - self.low, point - self.high, strict=True)
        return vector(*(minimum(below, 0.0) + maximum(above, 0.0) for below, above in pairs))

    def touch(self, point: Vector, radius: Lanes | float) -> Vector:
        """The contact of a sphere: its point, its normal and its gap, in one vector."""
        excess, below, above = self.excess(point), self.low - point, point - self.high
        beyond = vector(*map(maximum, below, above))
        way_out = _pick_largest(beyond) * _signs(above - below)
        is_outside = (apart := norm(excess)) > _SMALL
        normal = where(is_outside, (1 / maximum(apart, _SMALL)) * excess, way_out)
        gap = where(is_outside, apart, reduce(maximum, beyond)) - radius
        return vector(self.place(point - (radius + gap * 0.5) * normal), self.to_world(normal), gap)


class Core:
    """A capsule's segment, which runs from -`half` to `half` as its parameter goes from -1 to 1.

    Two spheres on it stand for the capsule. The first is nearest the box, and the second is as far
    from that as stays beside the same face. If the core is in the box, they are found on a copy
    that has left by the shortest way.
    """

    def __init__(self, box: Box, half: Vector, radius: Lanes) -> None:
        self._half, self._radius = half, radius
        depth, *way = _shortest_way_out(box, half)
        self._lift = where(depth > 0, depth + radius, 0.0)
        self._shift = self._lift * vector(*way)
        self._box = box = box.seen_from(self._shift)
        rate = vector(*(1 / where(abs(part) < _SMALL, _SMALL, part) for part in half))
        ends = box.low * rate, box.high * rate
        # Where its line comes between each pair of faces, and where it leaves them.
        self._enters, self._leaves = (vector(*map(pick, *ends)) for pick in (minimum, maximum))

    def spheres(self) -> tuple[Lanes, Lanes, Mask]:
        """The two spheres' parameters, and whether there is a second."""
        first = self._nearest()
        return first, *self._second(first, _signs(self._box.excess(first * self._half)))

    def touch(self, at: Lanes) -> Vector:
        """What `Box.touch` gives, for the sphere with this parameter."""
        back = vector(self._box.to_world(self._shift) * 0.5, zeros(3), self._lift)
        return vector(self._box.touch(at * self._half, self._radius) - back)

    def _nearest(self) -> Lanes:
        """The slope of the squared distance is linear between the faces' planes. Find its root."""
        half = self._half
        before, after = (vector(at, dot(half, self._box.excess(at * half))) for at in (-1.0, 1.0))
        for crossing in (*self._enters, *self._leaves):
            at = clip(crossing, -1.0, 1.0)
            point = vector(at, dot(half, self._box.excess(at * half)))
            before = where((point[1] < 0) & (at > before[0]), point, before)
            after = where((point[1] >= 0) & (at < after[0]), point, after)
        share = clip(-before[1] / maximum(after[1] - before[1], _SMALL**2), 0.0, 1.0)
        root: Lanes = before[0] + share * (after[0] - before[0])
        return where(share < 1, root, after[0])

    def _second(self, first: Lanes, sides: Vector) -> tuple[Lanes, Mask]:
        """`sides` has -1, 0 or 1 for each axis, and so names the face, edge or corner touched."""
        outwards, count = sides * self._half, abs(sides).sum()
        rooms, inwards = [], []
        for way, exits in ((1.0, self._leaves), (-1.0, self._enters)):
            room = 1 - way * first
            for side, rise, last, span in zip(
                sides, way * outwards, exits, self._leaves - self._enters, strict=True
            ):
                over_face = where((rise < 0) & (count > 1), span, math.inf)
                room = minimum(room, where(side.equals(0), way * (last - first), over_face))
            fall = vector(*(minimum(rise, 0.0) for rise in way * outwards))
            rooms.append(room)
            inwards.append(dot(fall, fall))
        goes_up = where(count > 1, inwards[0] - inwards[1], rooms[0] - rooms[1]) > 0
        # An end that points at an edge or a corner touches only there.
        lies_across = (abs(first) < 1) | (minimum(*inwards) > 0)
        exists = count.equals(1) | ((count > 1) & lies_across)
        return first + where(goes_up, rooms[0], -rooms[1]), exists


def _shortest_way_out(box: Box, half: Vector) -> Vector:
    """How far a core must move to leave the box, and which way. Outside, that is 0 or less."""
    best = vector(math.inf, zeros(3))
    for axis in np.eye(3).astype(object):
        # Along a face's normal, or across both the core and an edge.
        length = norm(across := cross(half, axis))
        ways = axis, (1 / length) * across
        extras = abs(dot(half, axis)), where(length > _SMALL, 0.0, math.inf)
        for way, extra in zip(ways, extras, strict=True):
            ends = box.low * way, box.high * way
            ahead, behind = sum(map(maximum, *ends)) + extra, extra - sum(map(minimum, *ends))
            found = where(ahead < behind, vector(ahead, way), vector(behind, -way))
            best = where(found[0] < best[0], found, best)
    return best


def _signs(numbers: Vector) -> Vector:
    return vector(*(where(part > 0, 1.0, where(part < 0, -1.0, 0.0)) for part in numbers))


def _pick_largest(numbers: Vector) -> Vector:
    """1 for the largest of three numbers, or the first such, and 0 for the others."""
    x, y, z = numbers
    is_x, is_y = (x >= y) & (x >= z), (y > x) & (y >= z)
    return vector(*(where(is_it, 1.0, 0.0) for is_it in (is_x, is_y, ~(is_x | is_y))))
