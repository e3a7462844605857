"""How the feet swing and land. A foot is down while its force is over `touch`, in N.

`air_time`, `clearance` and `swing_height` are 0 while the command is to stand.
"""

import math

from footfall_env_core.settings import Positive
from footfall_env_core.state import Env, RobotConstants
from footfall_env_core.term import state
from footfall_env_core.terms.velocity import should_stand


# Rows go by the step's number, so a term gives the same value if a task uses it twice.
@state("time_aloft", 2, "feet")
def air_time(env: Env, dt: float, least_s: Positive = 0.5, touch: Positive = 1.0) -> float:
    """Σ (time in the air - `least_s`) over the feet that have just landed, in s.

    It pays for long strides, and is 0 while the command is to stand. `feet_air_time` in legged_gym.
    """
    now, before, total = env.step % 2, (env.step - 1) % 2, 0.0
    for foot in range(len(env.foot_force)):
        aloft, is_down = env.time_aloft[before, foot], env.foot_force[foot] > touch
        env.time_aloft[now, foot] = 0.0 if is_down else aloft + dt
        if is_down and aloft > 0:
            total += aloft - least_s
    return 0.0 if should_stand(env) else total


def slip(env: Env, robot: RobotConstants, touch: Positive = 1.0) -> float:
    """Σ (horizontal speed of the sole)² over the feet that are down, in (m/s)².

    A round foot that rolls does not slip. `feet_slip` in mjlab.
    """
    total = 0.0
    for foot in range(len(env.foot_force)):
        if env.foot_force[foot] > touch:
            body, radius = robot.foot_body[foot], robot.foot_radius[foot]
            total += (env.foot_vel_w[foot, 0] - radius * env.body_ang_vel_w[body, 1]) ** 2
            total += (env.foot_vel_w[foot, 1] + radius * env.body_ang_vel_w[body, 0]) ** 2
    return total


def clearance(env: Env, height: Positive = 0.08) -> float:
    """Σ |sole's height - `height`| * its horizontal speed, in m²/s: feet should travel at `height`.

    It is 0 while the command is to stand. `feet_clearance` in mjlab.
    """
    total = 0.0
    for foot in range(len(env.foot_height)):
        speed = math.hypot(env.foot_vel_w[foot, 0], env.foot_vel_w[foot, 1])
        total += abs(env.foot_height[foot] - height) * speed
    return 0.0 if should_stand(env) else total


@state("swing_peak", 2, "feet")
def swing_height(env: Env, height: Positive = 0.08, touch: Positive = 1.0) -> float:
    """Σ (top of the swing / `height` - 1)² over the feet that have just landed, with no unit.

    It is 0 while the command is to stand. `feet_swing_height` in mjlab.
    """
    now, before, total = env.step % 2, (env.step - 1) % 2, 0.0
    for foot in range(len(env.foot_force)):
        peak, is_down = env.swing_peak[before, foot], env.foot_force[foot] > touch
        env.swing_peak[now, foot] = 0.0 if is_down else max(peak, env.foot_height[foot])
        if is_down and peak > 0:
            total += (peak / height - 1.0) ** 2
    return 0.0 if should_stand(env) else total


def impact(env: Env, free: Positive) -> float:
    """Σ max(0, force / `free` - 1)² over feet, with no unit. `free` is in N.

    `feet_contact_forces` in legged_gym.
    """
    total = 0.0
    for force in env.foot_force:
        total += max(force / free - 1.0, 0.0) ** 2
    return total


def landing_speed(env: Env, height: Positive = 0.02) -> float:
    """Σ (speed downwards)² * exp(-sole's height / `height`) over feet, in (m/s)².

    It softens a landing before it happens, which a force that is sampled once a step may miss.
    """
    total = 0.0
    for foot in range(len(env.foot_height)):
        nearness = math.exp(-max(env.foot_height[foot], 0.0) / height)
        total += min(env.foot_vel_w[foot, 2], 0.0) ** 2 * nearness
    return total
