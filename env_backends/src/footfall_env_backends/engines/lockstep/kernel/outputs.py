"""What a control step leaves for the env: contact forces, the state, and the bodies' motion."""

from footfall_env_backends.engines.lockstep.kernel.kinematics import move_links
from footfall_env_backends.engines.lockstep.kernel.rows import row_force
from footfall_env_backends.engines.lockstep.kernel.spatial import at_point, multiply, zeros
from footfall_env_backends.engines.lockstep.layout import Job, contact_sign
from footfall_env_core.lanes import Index, Vector, constant, each, loop, vector, when
from footfall_env_core.lanes.calls import stage


@stage
def sum_contact_forces(job: Job) -> None:
    with each(job.body_states) as body:
        body.force = 0.0
    with loop(0, job.workspace.ground_contacts) as c:
        job.body_states[job.shapes[job.contacts[c].shape].body].force += _force(job, c)
    with loop(0, job.workspace.self_contacts) as s:
        force = _force(job, job.workspace.ground_contacts + s)
        ends = job.self_contacts[s].bodies
        with loop(0, job.body_states.length) as b:
            job.body_states[b].force += contact_sign(ends, b) * force


@stage
def publish_ground_forces(job: Job) -> None:
    totals, first_foot = job.ground_forces, job.body_states.length
    with each(totals) as total:
        total.force = 0.0
    with loop(0, job.workspace.ground_contacts) as c:
        shape, force = job.contacts[c].shape, _force(job, c)
        totals[job.shapes[shape].body].force += force
        with each(job.foot_shapes) as part, when(part.shape.equals(shape)):
            totals[first_foot + part.foot].force += force
    on_bodies, on_feet = job.ground_force_w, job.foot_ground_force_w
    with loop(0, first_foot) as b:
        on_bodies.write(b * 3, totals[b].force)
    with loop(first_foot, totals.length) as i:
        on_feet.write((i - first_foot) * 3, totals[i].force)


@stage
def drop_signs_of_zeros(job: Job) -> None:
    """Turn -0 into 0. Another lane's contact does so too, and results must not depend on lanes."""
    root, zero = job.root, constant(0.0)
    root.qpos, root.qvel = root.qpos + zero, root.qvel + zero
    with each(job.link_states) as state:
        state.angle, state.rate, state.torque = vector(state.angle, state.rate, state.torque) + zero


@stage
def publish(job: Job) -> None:
    root, qpos, qvel, torques = job.root, job.qpos, job.qvel, job.joint_torque
    qpos.write(0, root.qpos)
    qvel.write(0, root.qvel)
    with loop(1, job.links.length) as i:
        state = job.link_states[i]
        qpos.write(i + 6, vector(state.angle))
        qvel.write(i + 5, vector(state.rate))
        torques.write(i - 1, vector(state.torque))
    move_links(job)
    forces, positions, quats = job.contact_force_w, job.body_pos_w, job.body_quat_w
    lin_vels, ang_vels = job.body_lin_vel_w, job.body_ang_vel_w
    with each(job.bodies) as body:
        frame, b = job.frames[body.link], body.index
        position, velocity = frame.position + frame.rotation @ body.position, frame.velocity
        forces.write(b * 3, job.body_states[b].force)
        positions.write(b * 3, root.position + position)
        quats.write(b * 4, multiply(frame.quat, body.quat))
        lin_vels.write(b * 3, at_point(velocity, position))
        ang_vels.write(b * 3, velocity[:3])


def _force(job: Job, c: Index) -> Vector:
    force = zeros(3)
    for row, edge in zip(job.edge_rows(c), job.contacts[c].edges, strict=True):
        force = force + row_force(row, row.trial) * edge
    return force
