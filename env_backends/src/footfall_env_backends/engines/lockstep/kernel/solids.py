"""Boxes, cylinders, ellipsoids and convex meshes, by their support points and signed distances."""

import math

from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.spatial import UP, dot, norm, unit, zeros
from footfall_env_backends.engines.lockstep.layout import Job, Kind, Shape
from footfall_env_core.lanes import (
    Lanes,
    Variable,
    Vector,
    constant,
    each,
    loop,
    maximum,
    vector,
    when,
    where,
)

_BISECTIONS = 14
_ELLIPSOID_ROUNDS = 3


class Solid:
    def __init__(self, job: Job, shape: Shape) -> None:
        self._job, self._shape = job, shape
        self.centre, self.rotation = shape_pose(job, shape)

    def support(self, direction: Vector) -> Vector:
        """The shape's farthest point in a direction. This serves spheres and capsules too."""
        kind, size, towards = self._shape.kind, self._shape.size, self.rotation.T @ direction
        point = Variable(_signs(towards) * size)  # a box's
        with when(kind < Kind.BOX):
            point.value = size[0] * unit(towards) + (_signs(towards)[2] * size[1]) * UP
        with when(kind.equals(Kind.CYLINDER)):
            point.value = vector(size[0] * unit(towards[:2]), _signs(towards)[2] * size[1])
        with when(kind.equals(Kind.ELLIPSOID)):
            point.value = size * unit(size * towards)
        with when(kind.equals(Kind.MESH)):
            farthest = Variable(constant(-math.inf))
            with each(self._job.vertices, self._shape.vertices) as vertex:
                reach = dot(vertex.position, towards)
                point.value = where(reach > farthest.value, vertex.position, point.value)
                farthest.value = maximum(reach, farthest.value)
        world: Vector = self.centre + self.rotation @ point.value
        return world

    def nearest_on_segment(self, start: Vector, end: Vector) -> tuple[Vector, Lanes, Vector]:
        """The segment's nearest or deepest point, its signed distance, and the normal there."""
        origin, along = self.rotation.T @ (start - self.centre), self.rotation.T @ (end - start)
        share, stride = Variable(constant(0.5)), Variable(constant(0.25))
        found = Variable(zeros(5))
        # The distance to a convex shape is convex along a line, so its slope points the way.
        with loop(0, _BISECTIONS):
            distance, normal = self._signed_distance(origin + share.value * along)
            found.value = vector(share.value, distance, normal)
            share.value += where(dot(normal, along) < 0, stride.value, -stride.value)
            stride.value *= 0.5
        share_found, distance, *_ = found.value
        return start + share_found * (end - start), distance, self.rotation @ found.value[2:]

    def _signed_distance(self, point: Vector) -> tuple[Lanes, Vector]:
        kind, size, result = self._shape.kind, self._shape.size, Variable(zeros(4))
        with when(kind.equals(Kind.BOX)):
            distance, normal = _beyond_faces(abs(point) - size)
            result.value = vector(distance, normal * _signs(point))
        with when(kind.equals(Kind.CYLINDER)):
            beyond = vector(norm(point[:2]), abs(point[2])) - size[:2]
            distance, (outwards, upwards) = _beyond_faces(beyond)
            result.value = vector(distance, outwards * unit(point[:2]), upwards * _signs(point)[2])
        with when(kind.equals(Kind.ELLIPSOID)):
            # The nearest surface has the normal point / (size² + t). A few rounds find t.
            t = Variable(constant(0.0))
            with loop(0, _ELLIPSOID_ROUNDS):
                normal = unit(point / (size * size + t.value))
                reach = norm(size * normal)
                result.value = vector(dot(normal, point) - reach, normal)
                t.value = maximum(result.value[0], 0.0) * reach
        with when(kind.equals(Kind.MESH)):
            # This is exact inside the mesh, which is the only place where it is used.
            result.value = vector(-math.inf, zeros(3))
            with each(self._job.faces, self._shape.faces) as face:
                distance = dot(face.normal, point) - face.distance
                nearer = vector(distance, face.normal)
                result.value = where(distance > result.value[0], nearer, result.value)
        return result.value[0], result.value[1:]


def _signs(point: Vector) -> Vector:
    return vector(*(where(part < 0, -1.0, 1.0) for part in point))


def _beyond_faces(beyond: Vector) -> tuple[Lanes, Vector]:
    """Signed distance and normal, from how far a point is beyond some perpendicular faces."""
    outside, most = vector(*(maximum(part, 0.0) for part in beyond)), beyond[0]
    for part in beyond[1:]:
        most = maximum(most, part)
    inside = vector(*(where(part.equals(most), 1.0, 0.0) for part in beyond))
    return where(most > 0, norm(outside), most), unit(where(most > 0, outside, inside))
