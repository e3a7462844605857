"""Nearest points on segments, each given by its start and the vector to its end."""

from footfall_env_backends.engines.lockstep.kernel.spatial import TINY, dot
from footfall_env_core.lanes import Lanes, Vector, clip, maximum


def share_nearest(start: Vector, along: Vector, point: Vector) -> Lanes:
    """How far along a segment it comes nearest to a point, from 0 to 1."""
    return _share(dot(along, point - start), dot(along, along))


def nearest_between(
    a: Vector, along_a: Vector, b: Vector, along_b: Vector
) -> tuple[Vector, Vector]:
    apart = b - a
    aa, bb, ab = dot(along_a, along_a), dot(along_b, along_b), dot(along_a, along_b)
    to_b, to_a = dot(along_a, apart), -dot(along_b, apart)
    # Start from the nearest point of the two lines, then project back and forth.
    on_a = _share(to_b * bb + to_a * ab, aa * bb - ab * ab)
    on_b = _share(to_a + on_a * ab, bb)
    on_a = _share(to_b + on_b * ab, aa)
    return a + on_a * along_a, b + on_b * along_b


def _share(numerator: Lanes, denominator: Lanes) -> Lanes:
    return clip(numerator / maximum(denominator, TINY), 0.0, 1.0)
