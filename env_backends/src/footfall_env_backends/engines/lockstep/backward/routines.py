"""What a window calls: a step that writes a tape, its reverse, and the changes between steps."""

from footfall_env_backends.engines.lockstep.backward import boundary, tape
from footfall_env_backends.engines.lockstep.backward.layout import TapedJob
from footfall_env_backends.engines.lockstep.backward.multipliers import find_multipliers
from footfall_env_backends.engines.lockstep.backward.sweep import pull_back_dynamics
from footfall_env_backends.engines.lockstep.kernel.kinematics import move_links
from footfall_env_backends.engines.lockstep.kernel.step import (
    control_step,
    pose_problem,
    push,
    substep,
)
from footfall_env_core.lanes import Index, each, loop, vector, when
from footfall_env_core.lanes.calls import routine


@routine(TapedJob)
def step(job: TapedJob) -> None:
    def take_substep(index: Index) -> None:
        with when(index.equals(0)):
            tape.save_parameters(job, is_stale)
        tape.save_state(job, index)
        substep(job)
        tape.save_solution(job, index)

    is_stale = job.root.is_stale > 0
    job.step_tape[0].pushed_spin = job.push_w.read_vector(3, 3)
    push(job)
    control_step(job, take_substep)
    tape.save_state(job, job.substeps)


@routine(TapedJob)
def pull_back(job: TapedJob) -> None:
    job = job.replaying()
    tape.load_state(job, job.substeps)
    move_links(job)
    boundary.take_adjoints(job)
    with loop(0, job.substeps, backwards=True) as index:
        tape.load_state(job, index)
        pose_problem(job)
        tape.load_solution(job, index)
        boundary.take_force_adjoints(job, is_last=index.equals(job.substeps - 1))
        find_multipliers(job)
        pull_back_dynamics(job)
        _pull_back_targets(job, index)
    boundary.give_adjoints(job)


@routine(TapedJob)
def reset(job: TapedJob) -> None:
    chosen, qpos, qvel = job.chosen, job.qpos, job.qvel
    job.root.copy_where(chosen, qpos=qpos.read_vector(0, 7), qvel=qvel.read_vector(0, 6))
    with loop(1, job.links.length) as i:
        angle, rate = qpos.read(i + 6), qvel.read(i + 5)
        job.link_states[i].copy_where(chosen, angle=angle, rate=rate, torque=0.0)
    with each(job.body_states) as body:
        body.copy_where(chosen, force=vector(0.0, 0.0, 0.0))


@routine(TapedJob)
def take_parameters(job: TapedJob) -> None:
    chosen = job.chosen
    job.root.copy_where(chosen, friction=job.friction.read(0))
    with loop(0, job.body_states.length) as b:
        mass_scale, com_offset = job.mass_scale.read(b), job.com_offset.read_vector(b * 3, 3)
        job.body_states[b].copy_where(chosen, mass_scale=mass_scale, com_offset=com_offset)
    with loop(1, job.links.length) as i:
        kp_scale, kd_scale = job.kp_scale.read(i - 1), job.kd_scale.read(i - 1)
        job.link_states[i].copy_where(chosen, kp_scale=kp_scale, kd_scale=kd_scale)
    job.root.is_stale = 1


@routine(TapedJob)
def take_motors(job: TapedJob) -> None:
    with loop(1, job.links.length) as i:
        link = job.links[i]
        job.link_states[i].copy_where(
            job.chosen,
            friction=link.friction + job.joint_friction.read(i - 1),
            damping=link.damping[0] + job.joint_damping.read(i - 1),
            armature=link.armature * job.armature_scale.read(i - 1),
            motor_range=job.torque_scale.read(i - 1) * link.motor_range,
        )
    job.root.is_stale = 1


def _pull_back_targets(job: TapedJob, index: Index) -> None:
    share = job.root_tape[index].late_share
    with loop(1, job.links.length) as i:
        adjoint = job.link_adjoints[i].target
        job.d_targets[i - 1].value += (1 - share) * adjoint
        with when(job.is_late > 0):
            job.d_earlier_targets[i - 1].value += share * adjoint


FUNCTIONS = {
    "step": step,
    "pull_back": pull_back,
    "reset": reset,
    "take_parameters": take_parameters,
    "take_motors": take_motors,
}
