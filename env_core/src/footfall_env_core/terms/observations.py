"""Observations of the robot's own state."""

from footfall_env_core import mirror
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import observation, role
from footfall_env_core.vectors import put


@role("lin_vel")
@observation(3, mirror.VECTOR)
def lin_vel(env: Env, out: Values) -> None:
    """The base's linear velocity in its own frame, in m/s. `base_lin_vel` in Isaac Lab."""
    put(out, env.lin_vel_b)


@role("ang_vel")
@observation(3, mirror.ROTATION)
def ang_vel(env: Env, out: Values) -> None:
    """The base's angular velocity in its own frame, in rad/s. `base_ang_vel` in Isaac Lab."""
    put(out, env.ang_vel_b)


@role("gravity")
@observation(3, mirror.VECTOR)
def gravity(env: Env, out: Values) -> None:
    """The unit vector of gravity in the base's frame. `projected_gravity` in Isaac Lab."""
    put(out, env.gravity_b)


@role("joint_offsets")
@observation("motors", mirror.motors)
def joint_offsets(env: Env, robot: RobotConstants, out: Values) -> None:
    """q - encoder bias - default pose, in rad. `joint_pos_rel` in Isaac Lab."""
    for motor, joint in enumerate(robot.motor_joints):
        out[motor] = env.joint_pos[joint] - env.joint_bias[joint] - robot.default_pose[joint]


@role("joint_vel")
@observation("motors", mirror.motors)
def joint_vel(env: Env, robot: RobotConstants, out: Values) -> None:
    """The motors' velocities, in rad/s. `joint_vel_rel` in Isaac Lab."""
    for motor, joint in enumerate(robot.motor_joints):
        out[motor] = env.joint_vel[joint]


@role("last_action")
@observation("motors", mirror.motors)
def last_action(env: Env, out: Values) -> None:
    """The policy's latest action, clipped but not scaled. `last_action` in Isaac Lab."""
    put(out, env.action)


@role("last_target")
@observation("motors", mirror.motors)
def last_target(env: Env, robot: RobotConstants, out: Values) -> None:
    """The latest joint target less the default pose, in rad, and zeros before the first.

    A controller's `last_action` times the action scale, for a policy whose actions are residuals.
    """
    for motor, joint in enumerate(robot.motor_joints):
        offset = env.target[joint] - env.joint_bias[joint] - robot.default_pose[joint]
        out[motor] = offset if env.step > 0 else 0.0


@observation(1, mirror.signs(1))
def base_height(env: Env, out: Values) -> None:
    """The base's height above the ground, in m. On a plane, `base_pos_z` in Isaac Lab."""
    out[0] = env.base_height


@observation("feet", mirror.feet)
def foot_height(env: Env, out: Values) -> None:
    """Each sole's height above the ground, in m. `foot_height` in mjlab."""
    put(out, env.foot_height)


@observation("feet", mirror.feet)
def foot_contact(env: Env, out: Values) -> None:
    """1 for each foot whose body has a net contact force above 1 N. `foot_contact` in mjlab."""
    for foot in range(len(out)):
        out[foot] = env.foot_force[foot] > 1.0


@observation(3, mirror.signs(1, 1, 1))
def dynamics(env: Env, robot: RobotConstants, out: Values) -> None:
    """What randomisation drew: friction, the base's mass scale, and the action delay in steps."""
    out[0], out[1], out[2] = env.friction, env.mass_scale[robot.trunk], env.delay_steps
