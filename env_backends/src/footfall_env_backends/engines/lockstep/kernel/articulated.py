"""Featherstone's articulated-body algorithm, which solves a tree's dynamics with no matrix.

A contact with the ground only adds inertia to one link, and a joint's limit only adds to its
armature. So the Hessian of the constraint problem is a tree too, and the same two sweeps solve it.
`layout` maps `gain`, `free`, `coupled` and `held` to the textbook's symbols.
"""

from collections.abc import Callable

import numpy as np

from footfall_env_backends.engines.lockstep.kernel.spatial import (
    diagonal,
    dot,
    outer,
    pack,
    point_inertia,
    spatial_inertia,
    unpack,
    wrench_of,
    zeros,
)
from footfall_env_backends.engines.lockstep.layout import ROOT_DOFS, Dynamics, Job
from footfall_env_core.lanes import Index, Lanes, Variable, Vector, each, loop, vector, when
from footfall_env_core.lanes.calls import stage

Sum = Variable[Vector]  # the inertia or the wrench of a subtree, so far
# One adds a link's inertia and wrench to those below it. The other gives its joint's own.
LinkTerms = Callable[[Job, Dynamics, Sum, Sum], None]
JointTerms = Callable[[Job, Dynamics], tuple[Lanes, Lanes]]


@stage
def eliminate_with_constraints(job: Job) -> None:
    """The inward sweep for Newton's step, over the chains whose rows have changed."""
    with loop(1, job.chains.length, backwards=True) as c, when(job.subtrees[c].has_changed > 0):
        _eliminate_chain(job, c, _constrained_link, _constrained_joint)
        job.subtrees[c].has_changed = 0
        job.subtrees[job.chains[c].parent].has_changed = 1
    _eliminate_root(job, _constrained_link, zeros(ROOT_DOFS), zeros(ROOT_DOFS))


@stage
def eliminate_with_damping(job: Job) -> None:
    """The inward sweep for what implicit damping adds: (M + hD) x = -hD acceleration."""
    with loop(1, job.chains.length, backwards=True) as c:
        _eliminate_chain(job, c, _bare_link, _damped_joint)
    damping = job.workspace.root_damping
    _eliminate_root(job, _bare_link, damping, -damping * job.dynamics[0].acceleration)


@stage
def eliminate_with_loads(job: Job) -> None:
    """The inward sweep for (M + hD) x = the joints' forces and the root's wrench."""
    with loop(1, job.chains.length, backwards=True) as c:
        _eliminate_chain(job, c, _bare_link, lambda _, link: (link.damping, link.joint_force))
    _eliminate_root(job, _bare_link, job.workspace.root_damping, job.dynamics[0].wrench)


def accelerate_root(job: Job) -> Vector:
    pivots = [job.pivots[k] for k in range(ROOT_DOFS)]
    return back_substitute(job, vector(*(pivot.free + pivot.coupled for pivot in pivots)))


def accelerate_chain(job: Job, c: Index) -> None:
    """The outward sweep over one chain, after that over its parent."""
    first, stop = job.chains[c].links
    above = Variable(job.dynamics[job.links[first].parent].acceleration)
    with loop(first, stop) as i:
        dynamics, pivot = job.dynamics[i], job.pivot(i)
        own = pivot.free + pivot.coupled - dot(dynamics.gain, above.value)
        dynamics.joint_acceleration = own
        dynamics.acceleration = above.value = above.value + own * dynamics.axis


def forward_substitute(job: Job, wrench: Vector) -> Vector:
    """The forces on the root's six pivots."""
    factor, forces = unpack(job.workspace.root_factor), wrench.copy()
    for k in range(ROOT_DOFS - 1):
        forces[k + 1 :] -= factor[k, k + 1 :] * forces[k]
    return forces


def back_substitute(job: Job, free: Vector) -> Vector:
    """The root's acceleration, from its pivots'."""
    factor, acceleration = unpack(job.workspace.root_factor), free.copy()
    for k in range(ROOT_DOFS - 1, 0, -1):
        acceleration[:k] -= factor[:k, k] * acceleration[k]
    return acceleration


def _eliminate_chain(job: Job, c: Index, add_link: LinkTerms, joint_terms: JointTerms) -> None:
    inertia, wrench = _from_children(job, c)
    with loop(*job.chains[c].links, backwards=True) as i:
        dynamics, pivot = job.dynamics[i], job.pivot(i)
        joint_inertia, joint_force = joint_terms(job, dynamics)
        add_link(job, dynamics, inertia, wrench)
        axis, matrix = dynamics.axis, inertia.value
        column = unpack(matrix) @ axis
        resistance = dot(axis, column) + (joint_inertia + job.link_states[i].armature)
        pivot.inverse = inverse = 1 / resistance
        pivot.free = free = (joint_force + dot(axis, wrench.value)) * inverse
        dynamics.gain = gain = inverse * column
        wrench.value -= free * column
        inertia.value = matrix - outer(column, gain)
    job.subtrees[c].inertia, job.subtrees[c].wrench = inertia.value, wrench.value


def _eliminate_root(job: Job, add_link: LinkTerms, armature: Vector, applied: Vector) -> None:
    """Factor the root's inertia as L D L'."""
    inertia, wrench = _from_children(job, Index(0))
    add_link(job, job.dynamics[0], inertia, wrench)
    matrix = unpack(inertia.value + diagonal(armature + job.root_armature))
    inverses = []
    for k in range(ROOT_DOFS):
        inverses.append(1 / matrix[k, k])
        scaled = matrix[k, k + 1 :] * inverses[k]
        matrix[k + 1 :, k + 1 :] -= np.outer(matrix[k, k + 1 :], scaled)
        matrix[k, k + 1 :] = scaled
    job.workspace.root_factor = pack(matrix)
    for k, force in enumerate(forward_substitute(job, wrench.value + applied)):
        job.pivots[k].inverse, job.pivots[k].free = inverses[k], force * inverses[k]


def _from_children(job: Job, c: Index) -> tuple[Sum, Sum]:
    inertia, wrench = Variable(zeros(21)), Variable(zeros(6))
    with each(job.subtrees, job.chains[c].children) as child:
        inertia.value += child.inertia
        wrench.value += child.wrench
    return inertia, wrench


def _bare_link(job: Job, dynamics: Dynamics, inertia: Sum, wrench: Sum) -> None:
    inertia.value += spatial_inertia(dynamics.inertia)


def _constrained_link(job: Job, dynamics: Dynamics, inertia: Sum, wrench: Sum) -> None:
    with loop(*dynamics.contacts) as c:
        contact, linear, force = job.contacts[c], zeros(6), zeros(3)
        for row, edge in zip(job.edge_rows(c), contact.edges, strict=True):
            scaled = row.stiffness * edge
            linear, force = linear + outer(edge, scaled), force + row.reference * scaled
        wrench.value += wrench_of(force, contact.point)
        inertia.value += point_inertia(unpack(linear), contact.point)
    _bare_link(job, dynamics, inertia, wrench)
    wrench.value += dynamics.wrench


def _damped_joint(job: Job, dynamics: Dynamics) -> tuple[Lanes, Lanes]:
    return dynamics.damping, -dynamics.damping * dynamics.joint_acceleration


def _constrained_joint(job: Job, dynamics: Dynamics) -> tuple[Lanes, Lanes]:
    terms = Variable(vector(0.0, dynamics.joint_force))
    with each(job.rows, dynamics.rows) as row:
        terms.value += vector(row.stiffness, row.side * (row.held + row.stiffness * row.reference))
    inertia, force = terms.value
    return inertia, force
