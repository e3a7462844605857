"""Contacts with a plane at height zero. They are MuJoCo's own, but for a mesh's."""

import math
from collections.abc import Callable

from footfall_env_backends.engines.lockstep.kernel.boxes import touch_boxes
from footfall_env_backends.engines.lockstep.kernel.kinematics import shape_pose
from footfall_env_backends.engines.lockstep.kernel.solids import Solid
from footfall_env_backends.engines.lockstep.kernel.spatial import UP, cross, dot, unit, zeros
from footfall_env_backends.engines.lockstep.layout import Job, Kind, Shape
from footfall_env_core.lanes import (
    Index,
    Lanes,
    Mask,
    Number,
    Variable,
    Vector,
    each,
    loop,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage

_ALONG_Y = vector(0.0, 1.0, 0.0)
_MARGIN = 1e-4  # around a bounding sphere, so that rounding never culls a contact
_DISTINCT = 1e-6  # in m², the least that a mesh's next contact must add to the patch


class _Touches:
    """Adds one shape's contacts."""

    def __init__(self, job: Job, shape: Index, count: Variable[Index]) -> None:
        self._job, self._shape, self._count = job, shape, count

    def add(
        self,
        centre: Vector,
        radius: Number = 0.0,
        tangent: Vector = _ALONG_Y,
        counts: Mask | None = None,
    ) -> None:
        """Add a sphere's contact, in the lanes where `counts` is true."""
        gap = self._job.root.position[2] + centre[2] - radius
        touches = gap < 0 if counts is None else counts & (gap < 0)
        with when(touches.any()):
            contact = self._job.contacts[self._count.value]
            contact.point = centre - (gap * 0.5 + radius) * UP
            contact.normal, contact.tangent, contact.shape = UP, tangent, self._shape
            contact.gap = where(touches, gap, 0.0)
            if self._job.keeps_slopes:
                contact.is_on_box = 0
            self._count.value += 1


@stage
def touch_plane(job: Job) -> None:
    count = Variable(Index(0))
    with loop(0, job.links.length) as i:
        first = count.value
        with loop(*job.links[i].shapes) as s:
            shape = job.shapes[s]
            height = job.root.position[2] + shape_pose(job, shape)[0][2]
            with when((height < shape.reach + _MARGIN).any()):
                _touch_shape(job, shape, _Touches(job, s, count))
            touch_boxes(job, s, count)
        job.dynamics[i].contacts = (first, count.value)
    job.workspace.ground_contacts = count.value


def _touch_shape(job: Job, shape: Shape, touches: _Touches) -> None:
    with when(shape.kind.equals(Kind.SPHERE)):
        touches.add(shape_pose(job, shape)[0], shape.size[0])
    with when(shape.kind.equals(Kind.CAPSULE)):
        (centre, rotation), (radius, half_length, _) = shape_pose(job, shape), shape.size
        for end in (half_length, -half_length):
            touches.add(centre + end * rotation[:, 2], radius, tangent=rotation[:, 2])
    with when(shape.kind.equals(Kind.BOX)):
        centre, rotation = shape_pose(job, shape)
        with each(job.vertices, shape.vertices) as corner:
            arm = rotation @ corner.position
            touches.add(centre + arm, counts=arm[2] <= 0)
    with when(shape.kind.equals(Kind.CYLINDER)):
        _cylinder(job, shape, touches)
    with when(shape.kind.equals(Kind.ELLIPSOID)):
        touches.add(Solid(job, shape).support(-UP))
    with when(shape.kind.equals(Kind.MESH)):
        _mesh(job, shape, touches)


def _cylinder(job: Job, shape: Shape, touches: _Touches) -> None:
    """The lowest point of each rim, and two more of the lower one, which complete a triangle."""
    (centre, rotation), (radius, half_length, _) = shape_pose(job, shape), shape.size
    x, y, z = axis = where(rotation[2, 2] > 0, -rotation[:, 2], rotation[:, 2])
    tilt = x * x + y * y
    down = radius * where(tilt > 1e-14, unit(vector(x * z, y * z, -tilt)), rotation[:, 0])
    across, end = cross(down, axis) * (math.sqrt(3) / 2), centre + half_length * axis
    touches.add(end + down)
    touches.add(centre - half_length * axis + down)
    for side in (across, -across):
        touches.add(end + side - down * 0.5)


def _mesh(job: Job, shape: Shape, touches: _Touches) -> None:
    """The deepest vertex, and up to three more below the plane that span the widest patch."""
    solid = Solid(job, shape)
    deepest, height = solid.support(-UP), job.root.position[2]

    def best_below(score: Callable[[Vector], Lanes]) -> Vector:
        best = Variable(zeros(4))
        with each(job.vertices, shape.vertices) as vertex:
            arm = solid.centre + solid.rotation @ vertex.position - deepest
            is_better = (height + deepest[2] + arm[2] < 0) & (score(arm) > best.value[0])
            best.value = where(is_better, vector(score(arm), arm), best.value)
        touches.add(deepest + best.value[1:], counts=is_below & (best.value[0] > _DISTINCT))
        return best.value[1:]

    touches.add(deepest)
    is_below = height + deepest[2] < 0
    with when(is_below.any()):
        far = best_below(lambda arm: dot(arm, arm))
        best_below(lambda arm: cross(far, arm)[2])
        best_below(lambda arm: cross(arm, far)[2])
