"""Differentiates a substep's virtual power, in one sweep from the leaves to the root.

A subtree's power stays the same if it moves rigidly together with the motions that its parent hands
it. So turning its joint one way does what turning those motions the other way would, and no inertia
or axis needs an adjoint of its own. Only contacts, which do not move along, add to `POSE`.
"""

import numpy as np

from footfall_env_backends.engines.lockstep.backward.contacts import (
    motions_of,
    pull_back_ground_contact,
    pull_back_self_contact,
)
from footfall_env_backends.engines.lockstep.backward.layout import (
    ACTUAL,
    ADJOINTS,
    CORRECTION,
    DAMPED,
    INERTIAL,
    POSE,
    VELOCITY,
    VIRTUAL,
    TapedJob,
)
from footfall_env_backends.engines.lockstep.kernel.forces import motor_of, passive_forces
from footfall_env_backends.engines.lockstep.kernel.spatial import (
    cross,
    cross_force,
    cross_motion,
    dot,
    momentum,
    zeros,
)
from footfall_env_core.lanes import (
    Index,
    Variable,
    Vector,
    each,
    loop,
    pull_back,
    vector,
    when,
    where,
)
from footfall_env_core.lanes.calls import stage

Sums = list[Variable[Vector]]

_OF_CONTACTS = (VIRTUAL, ACTUAL, VELOCITY)  # the rows of `motions_of`


@stage
def pull_back_dynamics(job: TapedJob) -> None:
    """Add to the adjoints of the state, and set those of the targets."""
    with loop(0, job.workspace.self_contacts) as s:
        pull_back_self_contact(job, s)
    with loop(0, job.chains.length, backwards=True) as c:
        sums = [Variable(zeros(6)) for _ in range(ADJOINTS)]
        with each(job.subtree_adjoints, job.chains[c].children) as child:
            for total, part in zip(sums, child.sums, strict=True):
                total.value += part
        with loop(*job.chains[c].links, backwards=True) as i:
            _add_inertia(job, i, sums)
            _add_contacts(job, i, sums)
            with when(i > 0):
                _pass_joint(job, i, sums)
                _add_joint_forces(job, i)
        job.subtree_adjoints[c].sums = np.array([total.value for total in sums])
    _reach_root(job, job.subtree_adjoints[0].sums)


def _add_inertia(job: TapedJob, i: Index, sums: Sums) -> None:
    rigid, virtual = job.dynamics[i].inertia, job.dynamics[i].acceleration
    motions, velocity = job.motions[i], job.frames[i].velocity
    sums[VIRTUAL].value += motions.unbalanced
    sums[INERTIAL].value -= momentum(rigid, virtual)
    sums[VELOCITY].value += momentum(rigid, cross_motion(velocity, virtual))
    sums[VELOCITY].value += cross_force(virtual, momentum(rigid, velocity))
    sums[DAMPED].value -= momentum(rigid, motions.correction)
    sums[CORRECTION].value -= momentum(rigid, motions.damped)


def _add_contacts(job: TapedJob, i: Index, sums: Sums) -> None:
    def add(by_motions: Vector, by_pose: Vector) -> None:
        for row, part in zip((*_OF_CONTACTS, POSE), (*by_motions, by_pose), strict=True):
            sums[row].value += part

    with loop(*job.dynamics[i].contacts) as c:
        add(*pull_back_ground_contact(job, c, motions_of(job, i)))
    with loop(0, job.workspace.self_contacts) as s:
        is_first, is_second = (link.equals(i.in_lanes()) for link in job.self_contacts[s].links)
        with when((is_first | is_second).any()):
            found = job.contact_adjoints[job.workspace.ground_contacts + s]
            shares = vector(where(is_first, 1.0, 0.0), where(is_second, 1.0, 0.0))
            by_motions = (shares[1] - shares[0]) * found.motions
            carried = sum(map(cross_force, motions_of(job, i), by_motions))
            add(by_motions, shares @ found.poses + carried)


def _pass_joint(job: TapedJob, i: Index, sums: Sums) -> None:
    """Carry the adjoints of a link's motions to its joint, and on to its parent's motions."""
    adjoint, axis = job.link_adjoints[i], job.dynamics[i].axis
    inertial = sums[INERTIAL].value
    adjoint.rate += dot(axis, sums[VELOCITY].value)
    adjoint.rate += dot(inertial, cross_motion(job.frames[i].velocity, axis))
    sums[VELOCITY].value += job.link_states[i].rate * cross_force(axis, inertial)
    totals = np.array([total.value for total in sums])
    adjoint.angle += dot(axis, _by_pose(job, job.links[i].parent, totals))


def _by_pose(job: TapedJob, above: Index, sums: Vector) -> Vector:
    """The adjoint of a rigid move of a subtree, whose motions come from the link `above`."""
    frame, motions = job.frames[above], job.motions[above]
    handed = {
        VIRTUAL: job.dynamics[above].acceleration,
        INERTIAL: frame.bias,
        VELOCITY: frame.velocity,
        DAMPED: motions.damped,
        CORRECTION: motions.correction,
    }
    total: Vector = sums[POSE] - cross_force(motions.actual, sums[ACTUAL] + sums[INERTIAL])
    for row, motion in handed.items():
        total = total - cross_force(motion, sums[row])
    return total


def _add_joint_forces(job: TapedJob, i: Index) -> None:
    """Add the adjoints from a joint's motor, spring, damper, limit and friction."""
    adjoint, state, motor = job.link_adjoints[i], job.link_states[i], motor_of(job, i)
    virtual = job.dynamics[i].joint_acceleration
    by_torque = adjoint.torque + where(motor.force.equals(motor.torque), virtual, 0.0)
    by_wanted = where(motor.torque.equals(motor.wanted), by_torque, 0.0)
    adjoint.torque = 0.0  # Only the last substep's is published.
    adjoint.target = by_target = motor.stiffness * by_wanted
    adjoint.angle -= by_target
    adjoint.rate -= motor.damping * by_wanted
    with when(job.links[i].is_passive > 0):
        angle, rate, motions = state.angle, state.rate, job.motions[i]
        by_damping = -job.timestep * motions.joint_damped * motions.joint_taken
        results = passive_forces(job, i, angle, rate)
        seeds = zip(results, (-virtual, -virtual, by_damping), strict=True)
        by_angle, by_rate = pull_back(seeds, (angle, rate))
        adjoint.angle += by_angle
        adjoint.rate += by_rate
    with each(job.rows, job.dynamics[i].rows) as row:
        (weight_slope, spring_slope, damping), along = row.slopes, row.side * row.trial
        adjoint.angle += along * (weight_slope * row.force + spring_slope * row.stiffness)
        adjoint.rate -= along * damping * row.stiffness


def _reach_root(job: TapedJob, sums: Vector) -> None:
    root, velocity = job.root_adjoint, job.frames[0].velocity
    sums[VELOCITY] -= job.root_damping * job.dynamics[0].acceleration
    root.position += sums[POSE, 3:]
    root.rotation += _by_pose(job, Index(0), sums)[:3]
    by_bias = sums[INERTIAL, 3:]
    through_bias = vector(cross(by_bias, velocity[3:]), cross(velocity[:3], by_bias))
    root.velocity += sums[VELOCITY] + through_bias
