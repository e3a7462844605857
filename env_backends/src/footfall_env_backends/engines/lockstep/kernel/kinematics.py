"""Each link's pose and velocity."""

from footfall_env_backends.engines.lockstep.kernel.spatial import (
    cos_sin,
    cross,
    multiply,
    rotation_of,
    unit,
    zeros,
)
from footfall_env_backends.engines.lockstep.layout import Job, Shape
from footfall_env_core.lanes import Index, Number, Vector, loop, vector
from footfall_env_core.lanes.calls import stage


@stage
def move_links(job: Job) -> None:
    _place_root(job, unit(job.root.qpos[3:]), job.root.qvel)
    # A loop of their own lets the sines of many joints run at once.
    with loop(1, job.links.length) as i:
        link = job.links[i]
        cos, sin = cos_sin((job.link_states[i].angle - link.reference_angle) * 0.5)
        job.frames[i].quat = multiply(link.quat, vector(cos, 0.0, 0.0, sin))
    with loop(1, job.links.length) as i:
        _place_link(job, i, job.frames[i].quat, job.link_states[i].rate)


def rest_links(job: Job) -> None:
    """Place the links at their reference angles, with no velocity."""
    _place_root(job, vector(1.0, 0.0, 0.0, 0.0), zeros(6))
    with loop(1, job.links.length) as i:
        _place_link(job, i, job.links[i].quat, 0.0)


def shape_pose(job: Job, shape: Shape) -> tuple[Vector, Vector]:
    """A shape's centre and rotation matrix."""
    frame = job.frames[shape.link]
    rotation = frame.rotation
    return frame.position + rotation @ shape.position, rotation @ shape.rotation


def _place_root(job: Job, quat: Vector, qvel: Vector) -> None:
    frame, rotation = job.frames[0], rotation_of(quat)
    frame.quat, frame.rotation, frame.position = quat, rotation, zeros(3)
    frame.velocity = vector(rotation @ qvel[3:], qvel[:3])


def _place_link(job: Job, i: Index, turn: Vector, rate: Number) -> None:
    link, frame = job.links[i], job.frames[i]
    parent = job.frames[link.parent]
    position = parent.position + parent.rotation @ link.position
    frame.quat = quat = multiply(parent.quat, turn)
    frame.rotation = rotation = rotation_of(quat)
    frame.position = position
    job.dynamics[i].axis = axis = vector(rotation[:, 2], cross(position, rotation[:, 2]))
    frame.velocity = parent.velocity + axis * rate
