"""MuJoCo's implicitfast step: damping is implicit, and positions take the new velocities."""

import math

from footfall_env_backends.engines.lockstep.kernel.articulated import (
    back_substitute,
    eliminate_with_damping,
)
from footfall_env_backends.engines.lockstep.kernel.spatial import cos_sin, dot, multiply, norm, unit
from footfall_env_backends.engines.lockstep.layout import ROOT_DOFS, Job
from footfall_env_core.lanes import Lanes, Variable, Vector, constant, each, loop, vector, where
from footfall_env_core.lanes.calls import stage

# An env whose velocity reaches this has diverged.
_LARGEST_SPEED = 1e6


@stage
def integrate(job: Job) -> None:
    eliminate_with_damping(job)
    step, speeds = job.timestep, Variable(constant(0.0))
    correction = back_substitute(job, vector(*(job.pivots[k].free for k in range(ROOT_DOFS))))
    # The corrections reuse the memory of the biases, which are no longer needed.
    job.frames[0].bias = correction
    with loop(1, job.links.length) as i:
        dynamics, state = job.dynamics[i], job.link_states[i]
        above = job.frames[job.links[i].parent].bias
        own = job.pivot(i).free - dot(dynamics.gain, above)
        job.frames[i].bias = above + own * dynamics.axis
        state.rate = rate = state.rate + step * (dynamics.joint_acceleration + own)
        state.angle += step * rate
        speeds.value += abs(rate)
    _move_root(job, job.dynamics[0].acceleration + correction, speeds.value)
    with each(job.pivots) as pivot:
        pivot.coupled = 0.0


def _move_root(job: Job, acceleration: Vector, joint_speeds: Lanes) -> None:
    root, frame, step = job.root, job.frames[0], job.timestep
    linear, angular = acceleration[3:], acceleration[:3] @ frame.rotation
    root.qvel = qvel = root.qvel + step * vector(linear, angular)
    velocity, spin = qvel[:3], qvel[3:]
    speed = norm(spin)
    cos, sin = cos_sin(speed * (step * 0.5))
    quat = unit(multiply(frame.quat, vector(cos, (sin / speed) * spin)))
    # With a pose of NaN, a lane touches nothing and costs its neighbours nothing.
    is_sound = joint_speeds + speed + norm(velocity) < _LARGEST_SPEED
    root.qpos = where(is_sound, vector(root.position + step * velocity, quat), math.nan)
