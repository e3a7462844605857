"""The two linear solves of a substep's backward pass, by the forward pass's own sweeps."""

from footfall_env_backends.engines.lockstep.backward.contacts import across_contact
from footfall_env_backends.engines.lockstep.backward.layout import TapedJob
from footfall_env_backends.engines.lockstep.kernel.articulated import (
    accelerate_chain,
    accelerate_root,
    eliminate_with_loads,
)
from footfall_env_backends.engines.lockstep.kernel.rows import linearise, row_force
from footfall_env_backends.engines.lockstep.kernel.solver import (
    edge_trials,
    measure_trials,
    solve_linear,
)
from footfall_env_backends.engines.lockstep.kernel.spatial import cross, dot
from footfall_env_core.lanes import each, loop, vector
from footfall_env_core.lanes.calls import stage


@stage
def find_multipliers(job: TapedJob) -> None:
    """Leave mu in `Motions.damped`, lambda in the accelerations, and J lambda in the trials."""
    _hold_rows(job)
    _pull_back_positions(job)
    step, root = job.timestep, job.dynamics[0]
    root.wrench = step * job.root_adjoint.velocity
    with loop(1, job.links.length) as i:
        job.dynamics[i].joint_force = step * job.link_adjoints[i].rate
    eliminate_with_loads(job)
    root.acceleration = job.motions[0].damped = accelerate_root(job)
    with loop(1, job.chains.length) as c:
        accelerate_chain(job, c)

    # M mu is the same load, less what the damping took of it.
    root.wrench -= job.workspace.root_damping * root.acceleration
    with loop(1, job.links.length) as i:
        dynamics, motions = job.dynamics[i], job.motions[i]
        motions.damped, motions.joint_damped = dynamics.acceleration, dynamics.joint_acceleration
        dynamics.joint_force -= dynamics.damping * dynamics.joint_acceleration
        dynamics.wrench = 0.0
    solve_linear(job)
    with each(job.pivots) as pivot:
        pivot.coupled = 0.0


def _hold_rows(job: TapedJob) -> None:
    """Note each row's force and stiffness at the solution, and load it with its force's adjoint."""
    workspace = job.workspace
    measure_trials(job)
    with loop(0, workspace.self_contacts) as s:
        actual = across_contact(job, s, 6, lambda i: job.motions[i].actual)
        for row, trial in edge_trials(job, workspace.ground_contacts + s, actual):
            row.trial = trial
    with each(job.rows, (0, workspace.rows)) as row:
        row.force, row.stiffness = row_force(row, row.trial), linearise(row, row.trial)[0]
        row.reference = 0.0
    with loop(0, workspace.ground_contacts + workspace.self_contacts) as c:
        for row, edge in zip(job.edge_rows(c), job.contacts[c].edges, strict=True):
            row.reference = -dot(edge, job.contact_adjoints[c].force)


def _pull_back_positions(job: TapedJob) -> None:
    """Add the positions' adjoints to those of the new velocities, which moved them."""
    root, step, motions = job.root_adjoint, job.timestep, job.motions[0]
    turn = step * (job.frames[0].velocity + step * (motions.actual + motions.correction))[:3]
    # The series of the exponential map's Jacobian. Its next term is under 1e-4 at 60 rad/s.
    through = root.rotation
    for order in (4, 3, 2):
        through = root.rotation - cross(turn, through) * (1 / order)
    root.velocity += step * vector(through, root.position)
    root.rotation -= cross(turn, through)
    with loop(1, job.links.length) as i:
        job.link_adjoints[i].rate += step * job.link_adjoints[i].angle
