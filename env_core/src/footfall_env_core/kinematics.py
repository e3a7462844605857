"""Derives body poses and velocities from `qpos` and `qvel`, the same way for every engine."""

import numpy as np

from footfall_env_core.state import Env, RobotConstants
from footfall_env_core.vectors import (
    add,
    cross,
    from_axis_angle,
    multiply,
    norm,
    put,
    put_row,
    rotate,
    rotate_back,
    row3,
    row4,
    scale,
    subtract,
)


def place_bodies(env: Env, robot: RobotConstants) -> None:
    """Derive each body's pose and velocity. After a step, a `Publisher` has done so already."""
    qpos, qvel = env.qpos, env.qvel
    quat = (qpos[3], qpos[4], qpos[5], qpos[6])
    put_row(env.body_pos_w, 0, (qpos[0], qpos[1], qpos[2]))
    put_row(env.body_quat_w, 0, quat)
    put_row(env.body_lin_vel_w, 0, (qvel[0], qvel[1], qvel[2]))
    put_row(env.body_ang_vel_w, 0, rotate(quat, (qvel[3], qvel[4], qvel[5])))
    for body in range(1, len(robot.body_parent)):
        _link(env, robot, body)


def read_sensors(env: Env, robot: RobotConstants) -> None:
    """Derive what the joints, the base and the feet would measure. Runs after `place_bodies`."""
    qpos, qvel = env.qpos, env.qvel
    for joint in range(len(env.joint_pos)):
        env.joint_pos[joint] = qpos[7 + joint]
        env.joint_vel[joint] = qvel[6 + joint]
    quat = (qpos[3], qpos[4], qpos[5], qpos[6])
    env.base_height = qpos[2]
    put(env.lin_vel_b, rotate_back(quat, (qvel[0], qvel[1], qvel[2])))
    put(env.ang_vel_b, (qvel[3], qvel[4], qvel[5]))
    put(env.gravity_b, rotate_back(quat, (np.float32(0), np.float32(0), np.float32(-1))))
    for foot in range(len(robot.foot_body)):
        _foot(env, robot, foot)


KINEMATICS = (place_bodies, read_sensors)


def _link(env: Env, robot: RobotConstants, body: int) -> None:
    parent = robot.body_parent[body]
    parent_quat, ang_vel = row4(env.body_quat_w, parent), row3(env.body_ang_vel_w, parent)
    arm = rotate(parent_quat, row3(robot.body_pos, body))
    pos = add(row3(env.body_pos_w, parent), arm)
    quat = multiply(parent_quat, row4(robot.body_quat, body))
    lin_vel = add(row3(env.body_lin_vel_w, parent), cross(ang_vel, arm))
    for joint in range(robot.body_joints[body, 0], robot.body_joints[body, 1]):
        axis, anchor = row3(robot.joint_axis, joint), row3(robot.joint_anchor, joint)
        angle = env.qpos[7 + joint] - robot.joint_zero[joint]
        turned = multiply(quat, from_axis_angle(axis, angle))
        new_ang_vel = add(ang_vel, scale(rotate(quat, axis), env.qvel[6 + joint]))
        if anchor[0] != 0 or anchor[1] != 0 or anchor[2] != 0:
            # The hinge is off the body's origin, which swings around it.
            before, after = rotate(quat, anchor), rotate(turned, anchor)
            pos = add(pos, subtract(before, after))
            lin_vel = add(lin_vel, subtract(cross(ang_vel, before), cross(new_ang_vel, after)))
        quat, ang_vel = turned, new_ang_vel
    put_row(env.body_pos_w, body, pos)
    put_row(env.body_quat_w, body, quat)
    put_row(env.body_lin_vel_w, body, lin_vel)
    put_row(env.body_ang_vel_w, body, ang_vel)


def _foot(env: Env, robot: RobotConstants, foot: int) -> None:
    body = robot.foot_body[foot]
    arm = rotate(row4(env.body_quat_w, body), row3(robot.foot_pos, foot))
    velocity = add(row3(env.body_lin_vel_w, body), cross(row3(env.body_ang_vel_w, body), arm))
    env.foot_height[foot] = env.body_pos_w[body, 2] + arm[2] - robot.foot_radius[foot]
    env.foot_force[foot] = norm(row3(env.contact_force_w, body))
    put_row(env.foot_vel_w, foot, velocity)
