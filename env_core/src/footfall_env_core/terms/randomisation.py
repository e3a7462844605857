"""Events that vary starts and dynamics. Each sets its values afresh, so none accumulates."""

import math

from footfall_env_core.draws import between, scatter, unit, within
from footfall_env_core.settings import NonNegative, Positive, PositiveRange, Spread
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import role, state
from footfall_env_core.vectors import from_axis_angle, put, put_row


def scatter_start(
    env: Env,
    robot: RobotConstants,
    joint_pos: NonNegative = 0.1,
    velocity: NonNegative = 0.2,
    drop_height: NonNegative = 0.02,
) -> None:
    """On `reset`: start near the default pose, `drop_height` m up and facing any way.

    Motors move by up to ±`joint_pos` rad, within their limits. Each part of `qvel` is uniform in
    ±`velocity`, in m/s or rad/s. `reset_root_state_uniform` with `reset_joints_by_offset` in mjlab.
    """
    env.qpos[2] += drop_height
    put(env.qpos, from_axis_angle((0.0, 0.0, 1.0), within(env, math.pi)), 3)
    for joint in robot.motor_joints:
        angle = env.qpos[7 + joint] + within(env, joint_pos)
        low, high = robot.joint_limits[joint, 0], robot.joint_limits[joint, 1]
        env.qpos[7 + joint] = min(max(angle, low), high)
    for i in range(len(env.qvel)):
        env.qvel[i] = within(env, velocity)


@role("sets_friction")
def friction(env: Env, bounds: PositiveRange) -> None:
    """The sliding coefficient of every contact, uniform in `bounds`.

    `randomize_friction` in legged_gym, `randomize_rigid_body_material` in Isaac Lab.
    """
    env.friction = between(env, bounds)


@role("scales")
def mass(
    env: Env, robot: RobotConstants, base_scale: PositiveRange, link_scale: PositiveRange
) -> None:
    """Scale the base's mass and inertia, and each other link's, by a uniform factor of its own.

    `randomize_rigid_body_mass` in Isaac Lab.
    """
    for body in range(len(env.mass_scale)):
        is_trunk = body == robot.trunk
        env.mass_scale[body] = between(env, base_scale) if is_trunk else between(env, link_scale)


def centre_of_mass(env: Env, offset: Spread, bodies: Values) -> None:
    """Shift these bodies' centres of mass, uniformly within ±`offset` m along their own axes.

    `randomize_rigid_body_com` in Isaac Lab.
    """
    for body in bodies:
        put_row(env.com_offset, body, scatter(env, offset))


def joint_zero(env: Env, robot: RobotConstants, offset: NonNegative) -> None:
    """Miscalibrate each encoder, uniformly within ±`offset` rad of its description's.

    `encoder_bias` in mjlab, `randomize_joint_default_pos` in BeyondMimic.
    """
    for joint in range(len(env.joint_bias)):
        env.joint_bias[joint] = within(env, offset) - robot.encoder_offset[joint]


@role("scales")
def gains(env: Env, scale: PositiveRange, shared: PositiveRange = (1.0, 1.0)) -> None:
    """Scale each joint's kp and kd by separate factors, uniform in `scale`.

    One more factor, from `shared`, scales them all, as a low battery would.
    `randomize_actuator_gains` in Isaac Lab.
    """
    common = between(env, shared) if shared[0] < shared[1] else shared[0]
    for joint in range(len(env.kp_scale)):
        env.kp_scale[joint] = common * between(env, scale)
        env.kd_scale[joint] = common * between(env, scale)


@role("pushes")
@state("push_time_left")
def push(
    env: Env,
    dt: float,
    interval_s: PositiveRange,
    velocity: Spread,
    spin: Spread = (0.0, 0.0, 0.0),
    start_midway: bool = False,
) -> None:
    """On `step`: add a random velocity to the base, at intervals uniform in `interval_s`.

    It is uniform within ±`velocity` m/s and ±`spin` rad/s, in the world frame. `push_robots` in
    legged_gym, `push_by_setting_velocity` in Isaac Lab.

    With `start_midway`, an episode begins at a random point of an interval. Footfall sets it where
    no episode would last until the first push.
    """
    env.push_time_left -= dt
    if env.push_time_left > 0:
        return
    env.push_time_left = between(env, interval_s)
    if env.step > 0:
        put(env.push_w, scatter(env, velocity))
        put(env.push_w, scatter(env, spin), 3)
    elif start_midway:
        env.push_time_left *= unit(env)


@state("drag_share")
def foot_drag(
    env: Env, dt: float, weight_n: Positive, slowing: NonNegative, twisting: NonNegative
) -> None:
    """On `step`: brake the base, as soft feet do that resist rolling and twisting.

    While the feet carry `weight_n` N, it slows by up to `slowing` m/s² and its turning by up to
    `twisting` rad/s². Each episode draws its share of those. List it after `push`.
    """
    if env.step == 0:
        env.drag_share = unit(env)
    load = 0.0
    for force in env.foot_force:
        load += force
    share = env.drag_share * dt * min(load / weight_n, 2.0)
    # Each fades at a low speed, so that it never reverses the motion.
    speed = math.sqrt(env.qvel[0] ** 2 + env.qvel[1] ** 2 + 0.1**2)
    env.push_w[0] -= share * slowing * env.qvel[0] / speed
    env.push_w[1] -= share * slowing * env.qvel[1] / speed
    env.push_w[5] -= share * twisting * env.qvel[5] / math.hypot(env.qvel[5], 0.2)
