"""Events that vary the motors, on `startup` or `reset`. Every draw is uniform in its bounds."""

from footfall_env_core import mirror
from footfall_env_core.draws import between
from footfall_env_core.settings import NonNegativeRange, PositiveRange
from footfall_env_core.state import Env, Values
from footfall_env_core.term import motor_state, observation, role


@motor_state("joint_friction")
def joint_friction(env: Env, bounds: NonNegativeRange) -> None:
    """Add dry friction to each joint, in N m. It holds a joint against a smaller torque.

    `frictionloss` in MuJoCo.
    """
    for joint in range(len(env.joint_friction)):
        env.joint_friction[joint] = between(env, bounds)


@motor_state("joint_damping")
def joint_damping(env: Env, bounds: NonNegativeRange) -> None:
    """Add viscous friction to each joint, in N m s/rad. Unlike kd, no torque limit caps it."""
    for joint in range(len(env.joint_damping)):
        env.joint_damping[joint] = between(env, bounds)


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
def latency(env: Env, bounds_s: NonNegativeRange) -> None:
    """Delay the joint targets on their way to the servos, in seconds.

    It may reach three control steps, and the whole steps of `Actions.max_delay_steps` add to it.
    """
    env.latency_s = between(env, bounds_s)


@motor_state()
@observation(3, mirror.signs(1, 1, 1))
def motor_dynamics(env: Env, dt: float, out: Values) -> None:
    """The latency in control steps, the mean torque scale, and the mean added friction in N m."""
    out[0] = env.latency_s / dt
    out[1] = env.torque_scale.mean()
    out[2] = env.joint_friction.mean()
