"""Inertias, and every force but the constraints': gravity, Coriolis, motors and passive ones."""

from footfall_env_backends.engines.lockstep.kernel.spatial import (
    add_cross,
    momentum,
    pack,
    shifted,
    unpack,
    zeros,
)
from footfall_env_backends.engines.lockstep.kernel.stage import stage
from footfall_env_backends.engines.lockstep.layout import Job
from footfall_env_backends.engines.lockstep.simd import (
    Index,
    Lanes,
    Variable,
    Vector,
    loop,
    maximum,
    minimum,
    vector,
    when,
    where,
)
from footfall_env_core.physics import STALL_RATIO


@stage
def place_inertias(job: Job) -> None:
    with loop(0, job.links.length) as i:
        frame, state = job.frames[i], job.link_states[i]
        rotation, mass = frame.rotation, state.mass
        com = frame.position + rotation @ state.com
        turned, moment = pack(rotation @ unpack(state.inertia) @ rotation.T), mass * com
        job.dynamics[i].inertia = vector(shifted(turned, moment, com), moment, mass)


@stage
def apply_forces(job: Job) -> None:
    velocity = job.frames[0].velocity
    # The root's acceleration is that of its origin, which moves.
    job.frames[0].bias = vector(zeros(3), add_cross(-job.gravity, velocity[3:], velocity[:3]))
    with loop(1, job.links.length) as i:
        parent = job.frames[job.links[i].parent]
        own = job.link_states[i].rate * job.dynamics[i].axis
        above, bias = parent.velocity, parent.bias
        linear = add_cross(add_cross(bias[3:], above[:3], own[3:]), above[3:], own[:3])
        job.frames[i].bias = vector(add_cross(bias[:3], above[:3], own[:3]), linear)
        _drive(job, i)
    with loop(0, job.links.length) as i:
        frame, dynamics = job.frames[i], job.dynamics[i]
        rigid, moving = dynamics.inertia, frame.velocity
        carried, needed = momentum(rigid, moving), momentum(rigid, -frame.bias)
        torque = add_cross(add_cross(needed[:3], carried[:3], moving[:3]), carried[3:], moving[3:])
        dynamics.wrench = vector(torque, add_cross(needed[3:], carried[3:], moving[:3]))
    job.dynamics[0].wrench -= job.root_damping * velocity
    job.workspace.root_damping = job.timestep * job.root_damping


def _drive(job: Job, i: Index) -> None:
    link, state, dynamics = job.links[i], job.link_states[i], job.dynamics[i]
    angle, rate, kd = state.angle, state.rate, link.kd * state.kd_scale
    wanted = link.kp * state.kp_scale * (job.frames[i].target - angle) - kd * rate
    motor = Variable(vector(wanted, kd))
    with when(job.limits_speed > 0):
        # On its torque-speed line, a motor is a constant torque less a damper.
        stall = STALL_RATIO * state.motor_range[1]
        slope = stall * link.inverse_speed
        drag = slope * rate
        limited = _saturate(wanted, vector(-stall - drag, stall - drag))
        motor.value = vector(limited, where(limited.equals(wanted), kd, slope))
    wanted, kd = motor.value
    state.torque = torque = _saturate(wanted, state.motor_range)
    dynamics.joint_force = force = _saturate(torque, link.joint_force_range)
    # A saturated motor does not damp.
    dynamics.damping = where(force.equals(wanted), job.timestep * kd, 0.0)
    with when(link.is_passive > 0):
        stretch, speed = angle - link.spring_angle, abs(rate)
        (k1, k2, k3), d1, (d2, d3) = link.stiffness, state.damping, link.damping[1:]
        spring = stretch * (k1 + stretch * (k2 + stretch * k3))
        dynamics.joint_force = force - spring - rate * (d1 + speed * (d2 + speed * d3))
        dynamics.damping += job.timestep * (d1 + speed * (2 * d2 + speed * (3 * d3)))


def _saturate(force: Lanes, bounds: Vector) -> Lanes:
    """Clip to the bounds, but let NaN through."""
    return minimum(bounds[1], maximum(bounds[0], force))
