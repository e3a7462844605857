"""A clock that the feet step to.

The clock and `step_in_time` follow mjbatch's Go1 example.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from footfall_env_core import mirror
from footfall_env_core.draws import unit
from footfall_env_core.settings import Fraction, Natural, NonNegative, Positive
from footfall_env_core.state import Env, RobotConstants, Values
from footfall_env_core.term import observation, role, state
from footfall_env_core.terms.costs import sole_normal
from footfall_env_core.terms.velocity import should_stand

if TYPE_CHECKING:
    from footfall_env_core.scene import Scene


def alternating_feet(scene: "Scene") -> Values:
    """`offsets` for `step_in_time`, 0 or 0.5 of a cycle: a walk, a trot or a tripod.

    Each foot is in the other half of the cycle from those beside it and behind it.
    """
    x, y, _ = np.array([scene.standing.geom_xpos[foot].mean(axis=0) for foot in scene.foot_geoms]).T
    is_left = y > y.mean()
    feet_ahead = ((is_left == is_left[:, None]) & (x > x[:, None])).sum(axis=1)
    return np.where(is_left == (feet_ahead % 2 == 0), 0.5, 0.0)


@role("advances_clock")
@state("gait_phase")
def advance_clock(
    env: Env, dt: float, frequency_hz: Positive = 2.0, braking_cycles: Natural = 0
) -> None:
    """On `step`: advance the gait by frequency_hz * dt cycles, from a random start.

    `env.gait_phase % 1` is the place in the cycle. With `alternating_feet`, a biped's right foot
    swings from 0 to 0.5 and its left from 0.5 to 1. On four feet, the front right and the rear left
    swing first.

    `env.gait_phase` itself is that place less `braking_cycles`, so it lies between -2 and -1 while
    G1 walks. A biped needs those cycles to stop. Once the command is to stand, the phase rises
    without wrapping, and the gait ends as it reaches 0, with both feet down.
    """
    phase = unit(env) if env.step == 0 else env.gait_phase + frequency_hz * dt
    if not should_stand(env):
        env.gait_phase = phase % 1.0 - braking_cycles
    else:
        env.gait_phase = phase if phase < 0 else phase % 1.0


# Mirrored, the other feet lead: the clock is half a cycle on.
@role("clock")
@observation(2, mirror.signs(-1, -1))
def clock(env: Env, out: Values) -> None:
    """The gait phase as (sin 2πφ, cos 2πφ), or zeros while the robot should stand."""
    running = 0.0 if _is_at_rest(env) else 1.0
    out[0] = running * math.sin(2 * math.pi * env.gait_phase)
    out[1] = running * math.cos(2 * math.pi * env.gait_phase)


@role("gait")
def step_in_time(
    env: Env,
    offsets: Values,
    swing_height: Positive = 0.06,
    touch: Positive = 1.0,
    duty_factor: Fraction = 0.5,
    duty_slope: NonNegative = 0.0,
) -> float:
    """1 when each foot is lifted in its swing, and planted without sliding in its stance.

    With lift = sin 2π(gait_phase + offset), or -1 when standing, and s = clip(0.5 + lift, 0, 1),
    it is the mean over feet of

        s * exp(-force / (10 * touch) - (miss / (0.6 * swing_height))²)
        + (1 - s) * [force > touch] * exp(-horizontal speed² / 0.05 (m/s)²).

    `miss` is how far the sole is below swing_height * lift or above 1.25 * swing_height, in m.
    `touch` is in N. The sine is shifted and rescaled, so that it is negative for `duty_factor` of
    the cycle, less `duty_slope` for each m/s of the forward command. The formula follows `gait` in
    mjbatch's Go1 example. It plays the part of `feet_phase` in MuJoCo Playground.
    """
    total = 0.0
    for foot in range(len(offsets)):
        lift = clock_lift(env, offsets[foot], duty_factor, duty_slope)
        in_swing = min(max(0.5 + lift, 0.0), 1.0)
        height, force = env.foot_height[foot], env.foot_force[foot]
        if in_swing > 0:
            miss = min(height - swing_height * lift, 0.0) + max(height - 1.25 * swing_height, 0.0)
            total += in_swing * math.exp(-force / (10 * touch) - (miss / (0.6 * swing_height)) ** 2)
        if in_swing < 1 and force > touch:
            sliding = env.foot_vel_w[foot, 0] ** 2 + env.foot_vel_w[foot, 1] ** 2
            total += (1.0 - in_swing) * math.exp(-sliding / 0.05)
    return total / len(offsets)


@role("gait")
def swing_in_time(
    env: Env,
    offsets: Values,
    swing_height: Positive = 0.07,
    duty_factor: Fraction = 0.5,
    duty_slope: NonNegative = 0.0,
) -> float:
    """The mean over feet of exp(-(miss / (0.6 * swing_height))²). `lift` is `step_in_time`'s.

    `miss` is the sole's height less swing_height * max(lift, 0), in m. Unlike `step_in_time`, it
    has a slope while the foot still carries weight. `feet_phase` in MuJoCo Playground.
    """
    total = 0.0
    for foot in range(len(offsets)):
        lift = clock_lift(env, offsets[foot], duty_factor, duty_slope)
        miss = env.foot_height[foot] - swing_height * max(lift, 0.0)
        total += math.exp(-((miss / (0.6 * swing_height)) ** 2))
    return total / len(offsets)


def scuffing(
    env: Env,
    robot: RobotConstants,
    offsets: Values,
    half_length: NonNegative = 0.11,
    height: Positive = 0.05,
    duty_factor: Fraction = 0.5,
    duty_slope: NonNegative = 0.0,
    up: tuple[float, ...] = (0.0, 0.0, 1.0),
) -> float:
    """Σ clip(2 * lift, 0, 1) * max(1 - gap / `height`, 0)² over feet, with no unit.

    `gap` is the height of a tilted foot's lower end, which is `half_length` from its middle, in m.
    A toe may drag while the middle is high. `lift` is `step_in_time`'s, and `up` is `foot_tilt`'s.
    """
    total = 0.0
    for foot in range(len(offsets)):
        lift = clock_lift(env, offsets[foot], duty_factor, duty_slope)
        normal = sole_normal(env, robot, foot, up)
        gap = env.foot_height[foot] - half_length * math.hypot(normal[0], normal[1])
        total += min(max(2 * lift, 0.0), 1.0) * max(1.0 - gap / height, 0.0) ** 2
    return total


def bend_knees_in_time(
    env: Env,
    robot: RobotConstants,
    offsets: Values,
    knees: Values,
    bend: float = 0.6,
    std: Positive = 0.4,
    signs: tuple[float, ...] = (1.0, 1.0),
) -> float:
    """exp(-Σ (knee - default - bend * max(lift, 0))² / std²), in rad. `lift` is `step_in_time`'s.

    It pays for folding the swing leg before its foot has ever left the ground. `knees` are
    joint indices, in the order of `offsets`. So are `signs`, which say which way each folds.
    """
    total = 0.0
    for foot in range(len(offsets)):
        knee = knees[foot]
        fold = signs[foot] * bend * max(clock_lift(env, offsets[foot]), 0.0)
        total += (env.joint_pos[knee] - robot.default_pose[knee] - fold) ** 2
    return math.exp(-total / std**2)


@role("gait")
def shift_load_in_time(env: Env, offsets: Values, touch: Positive = 1.0) -> float:
    """-Σ clip(2 * lift, -1, 1) * force / (Σ force + 20 * touch), as in `step_in_time`.

    It nears 1 with all the weight on the stance feet, which must happen before the others can rise.
    """
    in_stance = total = 0.0
    for foot in range(len(offsets)):
        in_stance -= min(max(2 * clock_lift(env, offsets[foot]), -1.0), 1.0) * env.foot_force[foot]
        total += env.foot_force[foot]
    return in_stance / (total + 20 * touch)


def cycle_error(
    env: Env,
    robot: RobotConstants,
    cycle: Values,
    joints: Values,
    importance: Values,
    speed: Positive,
    std: Positive = 0.2,
) -> float:
    """Σ importance * log(1 + ((q - target) / `std`)²) over `joints`, as they follow a gait cycle.

    Each row of `cycle` is a joint's Fourier series over the gait phase, in rad from the default
    pose: its mean, then a sine's and a cosine's amplitude for each harmonic. The targets and the
    sum grow with the forward command, and are whole at `speed`, in m/s. Faster, the swing grows by
    up to a fifth. Backwards, the cycle plays in reverse. The logarithm lets a robot that stumbles
    break step.
    """
    pace = abs(env.command[0]) / speed
    share, stretch = min(pace, 1.0), min(pace, 1.2)
    # The right foot is in mid-swing at a quarter of the cycle, either way.
    angle = 2 * math.pi * (env.gait_phase if env.command[0] >= 0 else 0.5 - env.gait_phase)
    first_sin, first_cos, total = math.sin(angle), math.cos(angle), 0.0
    for row in range(len(joints)):
        miss = env.joint_pos[joints[row]] - robot.default_pose[joints[row]] - share * cycle[row, 0]
        sin, cos = first_sin, first_cos
        for column in range(1, cycle.shape[1], 2):
            miss -= stretch * (cycle[row, column] * sin + cycle[row, column + 1] * cos)
            sin, cos = sin * first_cos + cos * first_sin, cos * first_cos - sin * first_sin
        total += importance[row] * math.log(1.0 + (miss / std) ** 2)
    return float(share * total)


def _is_at_rest(env: Env) -> bool:
    return should_stand(env) and bool(env.gait_phase >= 0)


def clock_lift(env: Env, offset: float, duty_factor: float = 0.5, duty_slope: float = 0.0) -> float:
    """The `lift` of `step_in_time` for a foot: 1 in mid-swing, and -1 in mid-stance or at rest."""
    if _is_at_rest(env):
        return -1.0
    duty = min(max(duty_factor - duty_slope * abs(env.command[0]), 0.1), 0.9)
    level = math.sin(math.pi * (duty - 0.5))
    above = math.sin(2 * math.pi * (env.gait_phase + offset)) - level
    return above / (1 - level if above > 0 else 1 + level)
