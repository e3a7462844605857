"""Carries adjoints between the env's arrays and the engine's own coordinates."""

from footfall_env_backends.engines.lockstep.backward.layout import TapedJob, read, write
from footfall_env_backends.engines.lockstep.kernel.spatial import (
    cross,
    cross_force,
    dot,
    multiply,
    wrench_of,
    zeros,
)
from footfall_env_backends.engines.lockstep.layout import contact_sign
from footfall_env_core.lanes import Index, Mask, Variable, Vector, each, loop, vector, when
from footfall_env_core.lanes.calls import stage


@stage
def take_adjoints(job: TapedJob) -> None:
    """Gather the adjoints of the state, the torques and the bodies, where a step ended."""
    root, frame, positions = job.root_adjoint, job.frames[0], job.d_qpos.length
    with loop(0, positions) as k:
        job.d_qpos[k].value += job.d_state[k].value
    with loop(0, job.d_qvel.length) as k:
        job.d_qvel[k].value += job.d_state[positions + k].value
    root.position = read(job.d_qpos, 0, 3)
    with each(job.link_adjoints) as link:
        link.pose = link.velocity = 0.0
    with each(job.bodies) as body:
        link, own, b = job.link_adjoints[body.link], job.frames[body.link], body.index
        point = own.position + own.rotation @ body.position
        position, speed = read(job.d_body_pos_w, b * 3, 3), read(job.d_body_lin_vel_w, b * 3, 3)
        turn = _as_turn(read(job.d_body_quat_w, b * 4, 4), multiply(own.quat, body.quat))
        root.position += position
        link.pose += wrench_of(position + cross(speed, own.velocity[:3]), point)
        link.pose += vector(turn, zeros(3))
        link.velocity += wrench_of(speed, point)
        link.velocity += vector(read(job.d_body_ang_vel_w, b * 3, 3), zeros(3))
    with loop(1, job.links.length, backwards=True) as i:
        link, axis = job.link_adjoints[i], job.dynamics[i].axis
        pose = link.pose + job.link_states[i].rate * cross_force(axis, link.velocity)
        link.angle = job.d_qpos[i + 6].value + dot(axis, pose)
        link.rate = job.d_qvel[i + 5].value + dot(axis, link.velocity)
        link.torque = job.d_joint_torque[i - 1].value
        parent = job.link_adjoints[job.links[i].parent]
        parent.pose += pose
        parent.velocity += link.velocity
    below, spin = job.link_adjoints[0], frame.rotation @ read(job.d_qvel, 3, 3)
    turn = _as_turn(read(job.d_qpos, 3, 4), frame.quat)
    root.rotation = below.pose[:3] + turn - cross(frame.velocity[:3], spin)
    root.velocity = below.velocity + vector(spin, read(job.d_qvel, 0, 3))


def take_force_adjoints(job: TapedJob, is_last: Mask) -> None:
    """Give each contact the adjoint of its force. Only the last substep's are published."""
    on_ground = job.workspace.ground_contacts
    with each(job.contact_adjoints, (0, on_ground + job.workspace.self_contacts)) as contact:
        contact.force = 0.0
    with when(is_last):
        with loop(0, on_ground) as c:
            job.contact_adjoints[c].force = _of_ground_force(job, job.contacts[c].shape)
        with loop(0, job.workspace.self_contacts) as s, loop(0, job.body_states.length) as b:
            sign, force = contact_sign(job.self_contacts[s].bodies, b), job.d_contact_force_w
            job.contact_adjoints[on_ground + s].force += sign * read(force, b * 3, 3)


@stage
def give_adjoints(job: TapedJob) -> None:
    """Leave the adjoints of the state and the push that a step began with, and clear the rest."""
    root, frame = job.root_adjoint, job.frames[0]
    spin, speed = root.velocity[:3], root.velocity[3:]
    turn = root.rotation + cross(frame.velocity[:3] - job.step_tape[0].pushed_spin, spin)
    state, positions = job.d_state, job.d_qpos.length
    write(state, 0, vector(root.position, multiply(vector(0.0, turn + turn), frame.quat)))
    write(state, positions, vector(speed, spin @ frame.rotation))
    write(job.d_push_w, 0, vector(speed, spin))
    with loop(1, job.links.length) as i:
        link = job.link_adjoints[i]
        state[i + 6].value, state[positions + i + 5].value = link.angle, link.rate
    for cells in (
        *(job.d_body_pos_w, job.d_body_quat_w, job.d_body_lin_vel_w, job.d_body_ang_vel_w),
        *(job.d_qpos, job.d_qvel, job.d_joint_torque, job.d_contact_force_w),
        *(job.d_ground_force_w, job.d_foot_ground_force_w),
    ):
        with each(cells) as cell:
            cell.value = 0.0


def _of_ground_force(job: TapedJob, shape: Index) -> Vector:
    start = job.shapes[shape].body * 3
    total = Variable(read(job.d_contact_force_w, start, 3))
    with when(job.senses_ground > 0):
        total.value += read(job.d_ground_force_w, start, 3)
        with each(job.foot_shapes) as part, when(part.shape.equals(shape)):
            total.value += read(job.d_foot_ground_force_w, part.foot * 3, 3)
    return total.value


def _as_turn(adjoint: Vector, quat: Vector) -> Vector:
    """Convert a unit quaternion's adjoint to that of a small turn about the world's axes."""
    return multiply(adjoint, vector(quat[0], -quat[1:]))[1:] * 0.5
