"""One control step. Each thread takes group after group, until none is left."""

from typing import Any

from footfall_env_backends.engines.lockstep.kernel import outputs
from footfall_env_backends.engines.lockstep.kernel.constraints import make_rows
from footfall_env_backends.engines.lockstep.kernel.forces import apply_forces, place_inertias
from footfall_env_backends.engines.lockstep.kernel.heightfield import touch_heightfield
from footfall_env_backends.engines.lockstep.kernel.integration import integrate
from footfall_env_backends.engines.lockstep.kernel.kinematics import move_links
from footfall_env_backends.engines.lockstep.kernel.parameters import derive_constants
from footfall_env_backends.engines.lockstep.kernel.plane import touch_plane
from footfall_env_backends.engines.lockstep.kernel.self_collision import touch_self
from footfall_env_backends.engines.lockstep.kernel.solver import solve_constraints
from footfall_env_backends.engines.lockstep.layout import Job
from footfall_env_backends.engines.lockstep.simd import (
    Index,
    clip,
    either,
    loop,
    repeat,
    vector,
    when,
    where,
)


def run_thread(pointer: Any, thread: Any) -> None:
    job = Job(pointer, Index(0), Index(thread))
    threads = job.queues.length
    # A thread steps its own groups first, which are in its core's cache. Then it steals work.
    with loop(job.thread, job.thread + threads) as turn, repeat() as only_while:
        queue = job.queues[where(turn < threads, turn, turn - threads)]
        job.group = queue.next_group
        only_while(job.group < queue.stop)
        _control_step(job)


def _control_step(job: Job) -> None:
    with when(job.root.is_stale > 0):
        derive_constants(job)
    targets = job.targets
    with loop(1, job.links.length) as i:
        job.frames[i].target = targets.read(i - 1)
    with when(job.is_late > 0):
        earlier = job.earlier_targets
        with loop(1, job.links.length) as i:
            job.frames[i].late_targets = vector(job.frames[i].target, earlier.read(i - 1))
    with loop(0, job.substeps) as substep:
        with when(job.is_late > 0):
            _blend_targets(job, substep)
        _substep(job)
    outputs.sum_contact_forces(job)
    with when(job.senses_ground > 0):
        outputs.publish_ground_forces(job)
    outputs.drop_signs_of_zeros(job)
    with when(job.publishes > 0):
        outputs.publish(job)


def _blend_targets(job: Job, substep: Index) -> None:
    share = clip(job.delays.read(Index(0)) / job.timestep - substep.in_lanes(), 0.0, 1.0)
    with loop(1, job.links.length) as i:
        arriving, earlier = job.frames[i].late_targets
        job.frames[i].target = arriving + share * (earlier - arriving)


def _substep(job: Job) -> None:
    move_links(job)
    place_inertias(job)
    apply_forces(job)
    with either(job.is_rough > 0) as (on_heightfield, on_plane):
        with on_heightfield:
            touch_heightfield(job)
        with on_plane:
            touch_plane(job)
    with when(job.pairs.length > 0):
        touch_self(job)
    make_rows(job)
    solve_constraints(job)
    integrate(job)
