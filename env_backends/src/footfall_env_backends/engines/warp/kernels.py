# mypy: disable-error-code="valid-type, untyped-decorator, no-untyped-def"
"""Kernels that move state between a packet and the Warp engines, and that set their servos."""

import warp as wp

wp.set_module_options({"enable_backward": False})

_Bias = wp.types.vector(10, float)


@wp.kernel
def clear_warm_starts(rewritten: wp.array[float], warm_start: wp.array2d[float]):
    env, dof = wp.tid()
    if rewritten[env] != 0.0:
        warm_start[env, dof] = 0.0


@wp.kernel
def collect_faults(overflow: wp.array[int], faults: wp.array[float]):
    env = wp.tid()
    faults[env] = float(int(faults[env]) | overflow[env])


@wp.kernel
def gather_contact_forces(
    wrenches: wp.array2d[wp.spatial_vector], bodies: wp.array[int], forces: wp.array3d[float]
):
    env, body, axis = wp.tid()
    forces[env, body, axis] = wrenches[env, bodies[body]][3 + axis]


@wp.kernel
def blend_targets(
    arriving: wp.array2d[float],
    earlier: wp.array2d[float],
    delay_s: wp.array[float],
    substep: float,
    dt: float,
    targets: wp.array2d[float],
):
    env, joint = wp.tid()
    share = wp.clamp(delay_s[env] / dt - substep, 0.0, 1.0)
    targets[env, joint] = arriving[env, joint]
    if share > 0.0:
        targets[env, joint] += share * (earlier[env, joint] - arriving[env, joint])


@wp.kernel
def limit_speed(
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    targets: wp.array2d[float],
    kd: wp.array2d[float],
    speed: wp.array[float],
    stall_ratio: float,
    torque_range: wp.array2d[wp.vec2],
    biases: wp.array2d[_Bias],
):
    """See `SpeedLimit`. A servo's bias is a constant torque, then -kp and -kd."""
    env, joint = wp.tid()
    bias = biases[env, joint]
    stall = stall_ratio * torque_range[env, joint][1]
    slope = stall / speed[joint]
    spring = bias[1] * (qpos[env, 7 + joint] - targets[env, joint])
    drive = spring + (slope - kd[env, joint]) * qvel[env, 6 + joint]
    is_limited = wp.abs(drive) > stall
    bias[0] = wp.where(is_limited, wp.sign(drive) * stall - spring, 0.0)
    bias[2] = -wp.where(is_limited, slope, kd[env, joint])
    biases[env, joint] = bias


@wp.kernel
def root_to_newton(com: wp.array2d[wp.vec3], q: wp.array2d[float], qd: wp.array2d[float]):
    """Convert the root in place to xyzw, the centre of mass's velocity, and world-frame spin."""
    env = wp.tid()
    turn = wp.quat(q[env, 4], q[env, 5], q[env, 6], q[env, 3])
    spin = wp.quat_rotate(turn, wp.vec3(qd[env, 3], qd[env, 4], qd[env, 5]))
    swing = wp.cross(spin, wp.quat_rotate(turn, com[env, 0]))
    for i in range(4):
        q[env, 3 + i] = turn[i]
    for i in range(3):
        qd[env, i] = qd[env, i] + swing[i]
        qd[env, 3 + i] = spin[i]


@wp.kernel
def root_from_newton(com: wp.array2d[wp.vec3], q: wp.array2d[float], qd: wp.array2d[float]):
    env = wp.tid()
    turn = wp.quat(q[env, 3], q[env, 4], q[env, 5], q[env, 6])
    spin_b = wp.quat_rotate_inv(turn, wp.vec3(qd[env, 3], qd[env, 4], qd[env, 5]))
    swing = wp.quat_rotate(turn, wp.cross(spin_b, com[env, 0]))
    q[env, 3] = turn[3]
    for i in range(3):
        q[env, 4 + i] = turn[i]
        qd[env, i] = qd[env, i] - swing[i]
        qd[env, 3 + i] = spin_b[i]
