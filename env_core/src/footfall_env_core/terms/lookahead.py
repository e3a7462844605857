"""Observations that let one policy follow any clip: its errors, and what the clip does next."""

from footfall_env_core import mirror
from footfall_env_core.motion.reference import Reference
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import observation, role
from footfall_env_core.vectors import put, rotate_back, row3, subtract, yaw_part


@role("joint_pos_error")
@observation("joints", mirror.joints)
def joint_pos_error(env: Env, motion: Reference, out: Values) -> None:
    """The reference's joint angles less the encoders', in rad."""
    for joint in range(len(out)):
        out[joint] = (
            motion.qpos[env.frame, 7 + joint] - env.joint_pos[joint] + env.joint_bias[joint]
        )


@role("joint_vel_error")
@observation("joints", mirror.joints)
def joint_vel_error(env: Env, motion: Reference, out: Values) -> None:
    """The reference's joint velocities less the robot's, in rad/s."""
    for joint in range(len(out)):
        out[joint] = motion.qvel[env.frame, 6 + joint] - env.joint_vel[joint]


@role("target_error")
@observation("joints", mirror.joints)
def target_error(env: Env, motion: Reference, out: Values) -> None:
    for joint in range(len(out)):
        out[joint] = env.target[joint] - env.joint_pos[joint] if env.step > 0 else 0.0


def clip_ahead(env: Env, robot: RobotConstants, motion: Reference, out: Values, steps: int) -> None:
    now = motion.qpos[env.frame]
    heading = yaw_part((now[3], now[4], now[5], now[6]))
    frame = min(env.frame + steps, motion.last_frame[env.frame])
    qpos, qvel = motion.qpos[frame], motion.qvel[frame]
    root = (qpos[3], qpos[4], qpos[5], qpos[6])
    put(out, rotate_back(heading, qvel))
    put(out, (qvel[3], qvel[4], qvel[5]), 3)
    put(out, rotate_back(root, (0.0, 0.0, -1.0)), 6)
    out[8] = qpos[2]
    for k in range(len(motion.bodies)):
        for foot in range(len(robot.foot_body)):
            if robot.foot_body[foot] == motion.bodies[k]:
                place = row3(motion.pos_w[frame], k)
                put(out, rotate_back(heading, subtract(place, qpos)), 9 + 6 * foot)
                out[11 + 6 * foot] = place[2]
                put(out, rotate_back(heading, row3(motion.lin_vel_w[frame], k)), 12 + 6 * foot)


@observation("joints", mirror.joints)
def joints_ahead(env: Env, motion: Reference, out: Values, steps: int) -> None:
    frame = min(env.frame + steps, motion.last_frame[env.frame])
    for joint in range(len(out)):
        out[joint] = motion.qpos[frame, 7 + joint] - motion.qpos[env.frame, 7 + joint]


@observation(9)
def root_errors(env: Env, robot: RobotConstants, motion: Reference, out: Values) -> None:
    quat = (env.qpos[3], env.qpos[4], env.qpos[5], env.qpos[6])
    put(out, rotate_back(quat, subtract(motion.qvel[env.frame], env.qvel)))
    out[3] = motion.qpos[env.frame, 2] - env.qpos[2]
    for k in range(len(motion.bodies)):
        for foot in range(len(robot.foot_body)):
            if robot.foot_body[foot] == motion.bodies[k]:
                out[4 + foot] = motion.pos_w[env.frame, k, 2] - env.body_pos_w[motion.bodies[k], 2]
    out[6] = out[7] = out[8] = 0.0
