"""The overlap of two convex shapes, by Minkowski portal refinement (Snethen, 2008).

They overlap if their difference holds the origin. A *portal* is a triangle of the
difference's points that the ray from its centre through the origin passes. Moved out to the
surface, it gives the normal and the depth.
"""

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import NUDGE, cross, dot, unit
from footfall_env_core.lanes import Index, Lanes, Mask, Variable, Vector, repeat, vector, where

_MOST_ROUNDS = 30
_TOLERANCE = 1e-6  # in metres
_OFF_CENTRE = vector(3e-5, 5e-5, 7e-5)  # keeps the ray off any symmetry of the two


def overlap(first: Solid, second: Solid, lanes: Mask) -> tuple[Vector, Vector, Lanes]:
    """The first solid's deepest point, the normal from it, and the gap, which is 0 if apart."""
    centre = first.centre - second.centre + _OFF_CENTRE
    intersects = Variable(lanes)

    def corner(direction: Vector, asks: Mask) -> Vector:
        """The difference's farthest point, and then the first solid's."""
        direction = unit(direction)
        own = first.support(direction)
        point = own - second.support(-direction)
        intersects.value &= ~asks | (dot(point, direction) > 0)
        return vector(point, own)

    a = corner(-centre, lanes)
    b = corner(cross(a[:3], centre) + NUDGE, lanes)
    portal = Variable(np.array([a, b, b]))
    is_through, is_done, rounds = Variable(~lanes), Variable(~lanes), Variable(Index(0))
    with repeat() as only_while:
        asks = intersects.value & ~is_done.value
        only_while(asks.any() & (rounds.value < _MOST_ROUNDS))
        a, b, c = portal.value
        # Until the ray passes through the portal, its third corner is still to be found.
        base = where(is_through.value, c[:3], centre)
        normal = unit(cross(a[:3] - base, b[:3] - base))
        new = corner(normal, asks)
        is_done.value |= is_through.value & (dot(new[:3] - a[:3], normal) < _TOLERANCE)
        side = cross(new[:3], centre)
        past_a, past_b, past_c = (dot(point[:3], side) > 0 for point in (a, b, c))
        for_a, for_b, for_c = map(np.array, ([new, b, c], [a, new, c], [a, b, new]))
        otherwise = where(past_c | ~is_through.value, for_b, for_a)
        moved = where(past_a, where(past_b, for_a, for_c), otherwise)
        portal.value = where(asks & ~is_done.value, moved, portal.value)
        is_through.value |= asks & past_a & ~past_b
        rounds.value += 1

    (a, b, c), on_first = portal.value[:, :3], portal.value[:, 3:]
    normal = unit(cross(a - c, b - c))
    weights = vector(*(dot(cross(*edge), centre) for edge in ((b, c), (c, a), (a, b))))
    gap = where(intersects.value & is_through.value, -dot(a, normal), 0.0)
    return (weights @ on_first) / weights.sum(), normal, gap
