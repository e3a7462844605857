"""What follows from an env's masses, as MuJoCo's `mj_setConst` derives it."""

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.articulated import (
    back_substitute,
    eliminate_with_damping,
    forward_substitute,
)
from footfall_env_backends.engines.lockstep.kernel.forces import place_inertias
from footfall_env_backends.engines.lockstep.kernel.kinematics import rest_links
from footfall_env_backends.engines.lockstep.kernel.spatial import (
    TINY,
    dot,
    outer,
    pack,
    point_inertia,
    shifted,
    unpack,
    zeros,
)
from footfall_env_backends.engines.lockstep.layout import ROOT_DOFS, Body, Job
from footfall_env_core.lanes import Index, Lanes, Variable, Vector, each, loop, maximum, vector
from footfall_env_core.lanes.calls import stage


@stage
def derive_constants(job: Job) -> None:
    with loop(0, job.links.length) as i:
        _merge_bodies(job, i)
        job.dynamics[i].damping = 0.0
    job.workspace.root_damping = 0.0
    rest_links(job)
    place_inertias(job)
    eliminate_with_damping(job)
    _invert_inertias(job)
    with each(job.bodies) as body:
        frame = job.frames[body.link]
        com = frame.position + frame.rotation @ _mass_and_com(job, body)[1]
        # The trace of the body's inverse inertia at its centre of mass.
        at_com = unpack(point_inertia(np.eye(3).astype(object), com))
        trace = (unpack(job.mobilities[body.link].inverse_inertia) * at_com).sum()
        job.body_states[body.index].inverse_weight = trace * (1 / 3)
    job.root.is_stale = 0


def _merge_bodies(job: Job, i: Index) -> None:
    """A link's inertia, from those of the bodies that are welded into it."""
    bodies, state = job.links[i].bodies, job.link_states[i]
    moments = Variable(zeros(4))
    with each(job.bodies, bodies) as body:
        mass, com = _mass_and_com(job, body)
        moments.value += vector(mass, mass * com)
    state.mass = moments.value[0]
    state.com = centre = (1 / maximum(moments.value[0], TINY)) * moments.value[1:]
    inertia = Variable(zeros(6))
    with each(job.bodies, bodies) as body:
        mass, com = _mass_and_com(job, body)
        own = job.body_states[body.index].mass_scale * pack(body.inertia)
        inertia.value += shifted(own, mass * (com - centre), com - centre)
    state.inertia = inertia.value


def _mass_and_com(job: Job, body: Body) -> tuple[Lanes, Vector]:
    state = job.body_states[body.index]
    return body.mass * state.mass_scale, body.com + body.rotation @ state.com_offset


def _invert_inertias(job: Job) -> None:
    """Each link's acceleration under a unit wrench, from the root outwards."""
    inverses = vector(*(job.pivots[k].inverse for k in range(ROOT_DOFS)))
    wrenches = np.eye(ROOT_DOFS).astype(object)
    columns = [back_substitute(job, inverses * forward_substitute(job, w)) for w in wrenches]
    job.mobilities[0].inverse_inertia = pack(np.array(columns))
    with loop(1, job.links.length) as i:
        axis, gain = job.dynamics[i].axis, job.dynamics[i].gain
        above = job.mobilities[job.links[i].parent].inverse_inertia
        passed = unpack(above) @ gain
        job.link_states[i].inverse_weight = own = job.pivot(i).inverse + dot(gain, passed)
        mobility = above - outer(axis, passed) + outer(own * axis - passed, axis)
        job.mobilities[i].inverse_inertia = mobility
