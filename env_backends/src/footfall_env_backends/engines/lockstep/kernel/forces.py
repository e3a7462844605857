"""Inertias, and every force but the constraints': gravity, Coriolis, motors and passive ones."""

from typing import NamedTuple

from footfall_env_backends.engines.lockstep.kernel.spatial import (
    add_cross,
    momentum,
    pack,
    shifted,
    unpack,
    zeros,
)
from footfall_env_backends.engines.lockstep.layout import Job
from footfall_env_core.lanes import (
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
from footfall_env_core.lanes.calls import stage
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


class Motor(NamedTuple):
    torque: Lanes
    force: Lanes  # the torque, within the joint's own limit
    # How the torque falls with the angle and with the rate, unless the motor is saturated.
    stiffness: Lanes
    damping: Lanes
    wanted: Lanes  # the torque before it saturates


def motor_of(job: Job, i: Index) -> Motor:
    link, state = job.links[i], job.link_states[i]
    rate, kp, kd = state.rate, link.kp * state.kp_scale, link.kd * state.kd_scale
    wanted = kp * (job.frames[i].target - state.angle) - kd * rate
    motor = Variable(vector(wanted, kp, kd))
    with when(job.limits_speed > 0):
        # On its torque-speed line, a motor is a constant torque less a damper.
        stall = STALL_RATIO * state.motor_range[1]
        slope = stall * link.inverse_speed
        drag = slope * rate
        limited = _saturate(wanted, vector(-stall - drag, stall - drag))
        gains = where(limited.equals(wanted), vector(kp, kd), vector(0.0, slope))
        motor.value = vector(limited, gains)
    wanted, kp, kd = motor.value
    torque = _saturate(wanted, state.motor_range)
    return Motor(torque, _saturate(torque, link.joint_force_range), kp, kd, wanted)


def passive_forces(job: Job, i: Index, angle: Lanes, rate: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The torques of a joint's spring and of its damper, and the latter's slope."""
    link, speed = job.links[i], abs(rate)
    (k1, k2, k3), d1, (d2, d3) = link.stiffness, job.link_states[i].damping, link.damping[1:]
    stretch = angle - link.spring_angle
    spring = stretch * (k1 + stretch * (k2 + stretch * k3))
    return spring, rate * (d1 + speed * (d2 + speed * d3)), d1 + speed * (2 * d2 + speed * (3 * d3))


def _drive(job: Job, i: Index) -> None:
    state, dynamics, motor = job.link_states[i], job.dynamics[i], motor_of(job, i)
    state.torque, dynamics.joint_force = motor.torque, motor.force
    # A saturated motor does not damp.
    dynamics.damping = where(motor.force.equals(motor.wanted), job.timestep * motor.damping, 0.0)
    with when(job.links[i].is_passive > 0):
        spring, damper, damping = passive_forces(job, i, state.angle, state.rate)
        dynamics.joint_force = motor.force - spring - damper
        dynamics.damping += job.timestep * damping


def _saturate(force: Lanes, bounds: Vector) -> Lanes:
    """Clip to the bounds, but let NaN through."""
    return minimum(bounds[1], maximum(bounds[0], force))
