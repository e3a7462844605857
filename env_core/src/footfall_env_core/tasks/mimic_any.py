"""One policy for a library of clips, which also follows clips that it has never seen."""

from collections.abc import Callable
from typing import Any

from footfall_env_core import mirror
from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import match_names, pattern_of
from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of
from footfall_env_core.tasks.mimic import g1_mimic, mimic
from footfall_env_core.tasks.track import g1_unless_tracked
from footfall_env_core.term import Observation, Reward, bodies
from footfall_env_core.terms import deviations, lookahead

_STEPS_AHEAD = (0, 5, 12, 25, 45)  # A foot is lifted only well after the weight has left it.
_CAPTURE_LEAD_S = 0.28


@fits_robot
def mimic_any(robot: str = "g1") -> Task:
    """Your own humanoid, named by --robot, learns to follow any clip from a library of them."""
    return _for_any_clip(mimic(robot))


@fits_robot
def g1_mimic_any(robot: str = "g1") -> Task:
    """Unitree G1 learns to follow any clip, from a library of them."""
    return _for_any_clip(g1_mimic(robot))


def _for_any_clip(task: Task) -> Task:
    assert task.motion is not None
    anatomy, own = g1_unless_tracked(task.robot), anatomy_of(task.robot).scene
    size = size_of(anatomy)
    anchor = own.body_names[match_names(task.motion.anchor, own.body_names, "body")[0]]
    task.motion.mirror, task.motion.speeds = bool(own.robot.mirror), (0.75, 1.2)
    # A library's failures are spread over many bins, and so take longer to show.
    task.motion.failure_rate, task.motion.look_ahead_bins = 0.0005, 3
    task.motion.uniform_weight = 0.25

    def of_bodies(function: Callable[..., None], noise: float, names: set[str]) -> Observation:
        ordered = [name for name in own.body_names if name in names]
        return Observation(
            function,
            noise,
            width=mirror.body_columns(ordered, 3),
            mirror=mirror.bodies(ordered, mirror.VECTOR),
            bodies=bodies(pattern_of(ordered)),
        )

    limbs = set(task.motion.bodies) - {anchor}
    upright = {own.body_names[0], anchor, *anatomy.feet} & set(task.motion.bodies)
    seen = task.observations
    task.observations = {
        **{name: seen[name] for name in ("reference_joint_pos", "anchor_orientation", "ang_vel")},
        "joint_pos_errors": Observation(deviations.joint_pos_errors, seen["joint_offsets"].noise),
        "joint_vel_errors": Observation(deviations.joint_vel_errors, seen["joint_vel"].noise),
        "servo_errors": Observation(deviations.servo_errors, seen["joint_offsets"].noise),
        "position_errors": of_bodies(deviations.position_errors, scaled(size.length, 0.015), limbs),
        "velocity_errors": of_bodies(deviations.velocity_errors, scaled(size.length, 0.15), limbs),
        "tilt_errors": of_bodies(deviations.tilt_errors, 0.03, upright),
        **{f"ahead_{n}": Observation(lookahead.clip_ahead, steps=n) for n in _STEPS_AHEAD},
        "root_errors": Observation(deviations.root_errors, privileged=True),
        **{name: seen[name] for name in ("foot_height", "foot_contact")},
    }
    # The capture point shows a fall while there is time to prevent it.
    task.rewards["capture_point"] = Reward(
        deviations.capture_point_error,
        scaled(size.length**-2, -50.0),
        lead_s=scaled(size.time, _CAPTURE_LEAD_S),
    )
    task.training |= _recipes(task.training["cpu.apg"])
    return task


def _recipes(for_one_clip: dict[str, Any]) -> dict[str, dict[str, Any]]:
    learner = {
        "actor_hidden": (384, 256),
        "critic_hidden": (192, 128),
        "window_steps": 64,  # Balancing on one leg pays off late.
        "restart_chance": 0.2,
        "gamma": 0.98,
        "final_learning_rate": 2e-4,
        "gradient_clip": 2.0,
    }
    for_one_clip |= Recipe(num_envs=128, steps=2_048_000, steps_per_clip_s=85_000, learner=learner)
    gently = {"restart_chance": 0.3, "minibatches": 2, "learning_rate": 1.5e-3}
    fine_tuning = Recipe(num_envs=64, steps=163_840, steps_per_clip_s=8_000, learner=gently)
    return {"cpu.apg": for_one_clip, "cpu.apg.init": fine_tuning}
