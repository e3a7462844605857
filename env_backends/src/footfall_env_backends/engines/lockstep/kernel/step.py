"""One control step. Each thread takes group after group, until none is left.

A substep follows MuJoCo: soft constraints with pyramidal friction (`constraints`, `solver`), then
the implicitfast integrator (`integration`). Every number is a float32 register with an env in each
lane, so a group takes one path through the code. A contact exists for the group if any lane needs
it, and adds zeros in the others. An env that diverges turns to NaN alone.

There is no warm start. Every solve begins with all constraints active, so `qpos` and `qvel` are the
whole state. A group usually needs 3 to 5 passes, and stops at three times `physics.iterations`.
"""

from collections.abc import Callable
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
from footfall_env_backends.engines.lockstep.kernel.spatial import rotation_of, unit
from footfall_env_backends.engines.lockstep.layout import Job
from footfall_env_core.lanes import Index, Lanes, clip, either, loop, repeat, vector, when, where
from footfall_env_core.lanes.tables import fetch_and_increment


def run_thread(pointer: Any, thread: Any) -> None:
    job = Job(pointer, Index(0), Index(thread), Index(0), Index(-1))
    threads = job.queues.length
    # A thread steps its own groups first, which are in its core's cache. Then it steals work.
    with loop(job.thread, job.thread + threads) as turn, repeat() as only_while:
        queue = job.queues[where(turn < threads, turn, turn - threads)]
        job.group = fetch_and_increment(queue, "next_group")
        only_while(job.group < queue.stop)
        control_step(job, lambda _: substep(job))


def control_step(job: Job, take_substep: Callable[[Index], None]) -> None:
    with when(job.root.is_stale > 0):
        derive_constants(job)
    targets = job.targets
    with loop(1, job.links.length) as i:
        job.frames[i].target = targets.read(i - 1)
    with when(job.is_late > 0):
        earlier = job.earlier_targets
        with loop(1, job.links.length) as i:
            job.frames[i].late_targets = vector(job.frames[i].target, earlier.read(i - 1))
    with loop(0, job.substeps) as index:
        with when(job.is_late > 0):
            _blend_targets(job, late_share(job, index))
        take_substep(index)
    outputs.sum_contact_forces(job)
    with when(job.senses_ground > 0):
        outputs.publish_ground_forces(job)
    outputs.drop_signs_of_zeros(job)
    with when(job.publishes > 0):
        outputs.publish(job)


def late_share(job: Job, index: Index) -> Lanes:
    """The share of a substep for which the earlier targets still hold."""
    return clip(job.delays.read(0) / job.timestep - index.in_lanes(), 0.0, 1.0)


def _blend_targets(job: Job, share: Lanes) -> None:
    with loop(1, job.links.length) as i:
        arriving, earlier = job.frames[i].late_targets
        job.frames[i].target = arriving + share * (earlier - arriving)


def substep(job: Job) -> None:
    pose_problem(job)
    solve_constraints(job)
    integrate(job)


def pose_problem(job: Job) -> None:
    """Build the equations of motion and their constraint rows from the state."""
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


def push_all(pointer: Any) -> None:
    job = Job(pointer, Index(0), Index(0), Index(0), Index(-1))
    with loop(0, job.queues[job.queues.length - 1].stop) as job.group:
        push(job)


def push(job: Job) -> None:
    """Add `push_w` to the root's velocity. A window does it here too, and so rounds alike."""
    root, change = job.root, job.push_w.read_vector(0, 6)
    root.qvel += vector(change[:3], change[3:] @ rotation_of(unit(root.qpos[3:])))


FUNCTIONS = {"run_thread": run_thread, "push_all": push_all}
