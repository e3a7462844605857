"""Saves each substep's state and solution, and puts them back."""

from footfall_env_backends.engines.lockstep.backward.layout import TapedJob
from footfall_env_backends.engines.lockstep.kernel.spatial import momentum
from footfall_env_backends.engines.lockstep.kernel.step import late_share
from footfall_env_core.lanes import Index, Mask, Vector, either, loop, vector, when


def save_parameters(job: TapedJob, have_changed: Mask) -> None:
    """Copy the group's parameters, unless the step before has the same."""
    with either(have_changed | job.step.equals(0)) as (anew, as_before):
        with anew:
            job.saved_roots.copy_from(job.roots)
            job.saved_links.copy_from(job.link_states)
            job.saved_bodies.copy_from(job.body_states)
            job.step_tape[0].slot = job.step * job.groups + job.group
        with as_before:
            job.step_tape[0].slot = job.at_step(job.step - 1).step_tape[0].slot


def save_state(job: TapedJob, substep: Index) -> None:
    sample = job.root_tape[substep]
    sample.qpos, sample.qvel, sample.late_share = job.root.qpos, job.root.qvel, 0.0
    with when(job.is_late > 0):
        sample.late_share = late_share(job, substep)
    with loop(1, job.links.length) as i:
        joint, state = job.link_sample(substep, i), job.link_states[i]
        joint.angle, joint.rate, joint.target = state.angle, state.rate, job.frames[i].target


def load_state(job: TapedJob, substep: Index) -> None:
    sample = job.root_tape[substep]
    job.root.qpos, job.root.qvel = sample.qpos, sample.qvel
    with loop(1, job.links.length) as i:
        joint, state = job.link_sample(substep, i), job.link_states[i]
        state.angle, state.rate, job.frames[i].target = joint.angle, joint.rate, joint.target


def save_solution(job: TapedJob, substep: Index) -> None:
    job.root_tape[substep].acceleration = job.dynamics[0].acceleration
    with loop(1, job.links.length) as i:
        job.link_sample(substep, i).acceleration = job.dynamics[i].joint_acceleration


def load_solution(job: TapedJob, substep: Index) -> None:
    """Give each link the acceleration that the solver found, and what the integrator added."""
    frame, per_second = job.frames[0], 1 / job.timestep
    after, solved = job.root_tape[substep + 1].qvel, job.root_tape[substep].acceleration
    taken = per_second * (vector(frame.rotation @ after[3:], after[:3]) - frame.velocity)
    _accelerate(job, Index(0), solved, taken - solved)
    with loop(1, job.links.length) as i:
        joint, axis = job.link_sample(substep, i), job.dynamics[i].axis
        above, own = job.motions[job.links[i].parent], joint.acceleration
        job.dynamics[i].joint_acceleration = own
        joint_taken = per_second * (job.link_sample(substep + 1, i).rate - joint.rate)
        job.motions[i].joint_taken = joint_taken
        correction = above.correction + (joint_taken - own) * axis
        _accelerate(job, i, above.actual + own * axis, correction)


def _accelerate(job: TapedJob, i: Index, actual: Vector, correction: Vector) -> None:
    dynamics, motions = job.dynamics[i], job.motions[i]
    dynamics.acceleration = motions.actual = actual
    motions.correction = correction
    motions.unbalanced = dynamics.wrench - momentum(dynamics.inertia, actual)
