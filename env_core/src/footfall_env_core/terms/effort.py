"""What a motion asks of the motors. These take a negative weight."""

from footfall_env_core.state import Env
from footfall_env_core.term import state


def torque(env: Env) -> float:
    """Σ τ² over joints, in (N m)². `torques` in legged_gym, `joint_torques_l2` in mjlab."""
    total = 0.0
    for value in env.joint_torque:
        total += value**2
    return total


def power(env: Env) -> float:
    """Σ |τ * joint speed| over joints, in W. `energy` in MuJoCo Playground."""
    total = 0.0
    for joint in range(len(env.joint_vel)):
        total += abs(env.joint_torque[joint] * env.joint_vel[joint])
    return total


# Rows go by the step's number, so a term gives the same value if a task uses it twice.
@state("recent_joint_vel", 2, "joints")
def joint_acceleration(env: Env, dt: float) -> float:
    """Σ (change in joint speed over the control step / dt)², in (rad/s²)². 0 at the first step.

    `dof_acc` in legged_gym, `joint_acc_l2` in mjlab.
    """
    now, before, total = env.step % 2, (env.step - 1) % 2, 0.0
    for joint in range(len(env.joint_vel)):
        env.recent_joint_vel[now, joint] = env.joint_vel[joint]
        total += (env.joint_vel[joint] - env.recent_joint_vel[before, joint]) ** 2
    return total / dt**2 if env.step > 1 else 0.0


@state("recent_action_change", 2, "motors")
def smoothness(env: Env) -> float:
    """Σ (a - 2 a' + a'')² over joints, of the last three actions, so with no unit.

    It costs jitter, and leaves a steady sweep free. `action_acc_l2` in mjlab.
    """
    now, before, total = env.step % 2, (env.step - 1) % 2, 0.0
    for joint in range(len(env.action)):
        change = env.action[joint] - env.previous_action[joint]
        env.recent_action_change[now, joint] = change
        total += (change - env.recent_action_change[before, joint]) ** 2
    return total
