"""Events that vary the motors, on `startup` or `reset`. Every draw is uniform in its bounds.

Where the robot's description states a friction, a damping or a latency, the bounds are moved so
that it is their middle, and narrowed if they would pass zero.
"""

from footfall_env_core import mirror
from footfall_env_core.draws import between
from footfall_env_core.settings import Fraction, NonNegativeRange, PositiveRange
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.task import LONGEST_DELAY_STEPS
from footfall_env_core.term import motor_state, observation, role


@motor_state("joint_friction")
def joint_friction(
    env: Env,
    robot: RobotConstants,
    bounds: NonNegativeRange,
    shared: Fraction = 0.0,
    per_motor: bool = False,
) -> None:
    """Add dry friction to each joint, in N m. It holds a joint against a smaller torque.

    `shared` is the part of each draw that all joints have in common. With `per_motor`, the bounds
    are the strongest motor's, and the others' are in proportion. `frictionloss` in MuJoCo.
    """
    _draw_losses(env, robot, env.joint_friction, robot.stated_friction, bounds, shared, per_motor)


@motor_state("joint_damping")
def joint_damping(
    env: Env,
    robot: RobotConstants,
    bounds: NonNegativeRange,
    shared: Fraction = 0.0,
    per_motor: bool = False,
) -> None:
    """Add viscous friction to each joint, in N m s/rad. Unlike kd, no torque limit caps it.

    The other parameters are those of `joint_friction`.
    """
    _draw_losses(env, robot, env.joint_damping, robot.stated_damping, bounds, shared, per_motor)


@role("scales")
@motor_state("armature_scale")
def armature(env: Env, bounds: PositiveRange) -> None:
    """Scale each joint's armature, the inertia of its motor's rotor. The gains stay."""
    for joint in range(len(env.armature_scale)):
        env.armature_scale[joint] = between(env, bounds)


@role("scales")
@motor_state("torque_scale")
def torque_limit(env: Env, bounds: PositiveRange) -> None:
    """Scale the most torque that each motor can give, at every speed. The gains stay."""
    for joint in range(len(env.torque_scale)):
        env.torque_scale[joint] = between(env, bounds)


@role("sets_latency")
@motor_state("latency_s")
def latency(env: Env, robot: RobotConstants, dt: float, bounds_s: NonNegativeRange) -> None:
    """Delay the joint targets on their way to the servos, in seconds.

    It may reach three control steps, and the whole steps of `Actions.max_delay_steps` add to it.
    """
    env.latency_s = between(env, bounds_s)
    stated = robot.stated_latency_s
    if stated >= 0:
        room = min(stated, LONGEST_DELAY_STEPS * dt - stated)
        env.latency_s = stated + _from_middle(env.latency_s, bounds_s[0], bounds_s[1], room)


@motor_state()
@observation(3, mirror.signs(1, 1, 1))
def motor_dynamics(env: Env, dt: float, out: Values) -> None:
    """The latency in control steps, the mean torque scale, and the mean added friction in N m."""
    out[0] = env.latency_s / dt
    out[1] = env.torque_scale.mean()
    out[2] = env.joint_friction.mean()


def _draw_losses(
    env: Env,
    robot: RobotConstants,
    out: Values,
    stated: Values,
    bounds: NonNegativeRange,
    shared: float,
    per_motor: bool,
) -> None:
    common, strongest = between(env, bounds) if shared > 0 else 0.0, robot.torque_limit.max()
    for joint in robot.motor_joints:
        drawn = shared * common + (1 - shared) * between(env, bounds)
        out[joint] = drawn * robot.torque_limit[joint] / strongest if per_motor else drawn
        if stated[joint] >= 0:
            size = robot.torque_limit[joint] / strongest if per_motor else 1.0
            out[joint] = _from_middle(out[joint], size * bounds[0], size * bounds[1], stated[joint])


def _from_middle(drawn: float, low: float, high: float, room: float) -> float:
    """How far a draw is from the middle of its bounds, narrowed to stay within ±`room`."""
    half = (high - low) / 2
    return min(max((drawn - low - half) * min(room / max(half, 1e-9), 1.0), -room), room)
