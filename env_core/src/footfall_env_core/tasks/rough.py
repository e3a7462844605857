"""The walk tasks on rough ground, which gets harder as each robot gets better."""

from dataclasses import replace
from typing import TYPE_CHECKING

from footfall_env_core.physics import Terrain
from footfall_env_core.registry import fits_robot
from footfall_env_core.task import Recipe, Task
from footfall_env_core.task.checks import mark_preset
from footfall_env_core.tasks import robust, walk
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of, times
from footfall_env_core.term import Event, Metric, Reward
from footfall_env_core.terms import costs, footing, gait, terrain, velocity

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy

_LENGTHS = ("step_height", "noise_height", "platform_height", "gap_width")
_SHORTEST_TREAD = 0.05


def to_scale(ground: Terrain, scale: float) -> Terrain:
    """The same tiles for legs that are `scale` times as long. Slopes stay as they are."""
    lengths = {name: scaled(scale, getattr(ground, name)) for name in _LENGTHS}
    least, most = (max(tread, _SHORTEST_TREAD) for tread in times(scale, *ground.tread_range))
    sized = replace(ground, tread=least if least == most else (least, most), **lengths)  # type: ignore[arg-type]
    mark_preset(sized)
    return sized


def course(scale: float = 1.0) -> Terrain:
    """The fixed slopes and steps on which policies are scored, for legs of this scale."""
    tiles = Terrain(kinds=("slopes", "stairs"), levels=4, easiest=0.5, slope=0.3, step_height=0.09)
    return to_scale(tiles, scale)


def course_of(task: Task) -> Terrain:
    """The course for the task's robot. A task that is scored on the one with ramps keeps that."""
    with_ramps = replace(course(), ramps=True)
    own = task.evaluation and task.evaluation.terrain
    if own and own.heights is None and own == with_ramps:
        return with_ramps
    return course(size_of(anatomy_of(task.robot)).length)


def is_on_course(task: Task) -> bool:
    return task.terrain.kinds == course().kinds and task.terrain == course_of(task)


def add_curriculum(task: Task, promote_at: float = 0.7, demote_at: float = 0.4) -> None:
    """Start every robot on the easiest tiles, and move it between levels by how far it gets."""
    task.events["progress"] = Event(terrain.measure_progress, on="step")
    task.randomisation["curriculum"] = Event(
        terrain.climb_levels, on="reset", promote_at=promote_at, demote_at=demote_at
    )
    task.metrics["terrain_level"] = Metric(terrain.terrain_level)


def on_rough_ground(task: Task, scale: float = 1.0) -> Task:
    task.terrain = to_scale(Terrain(kinds=("noise", "slopes", "stairs", "obstacles")), scale)
    task.physics.dt = task.physics.standard_dt
    task.observations["height_scan"] = terrain.height_scan(spacing=scaled(scale, 0.15))
    add_curriculum(task)
    if task.evaluation is not None:
        task.evaluation.terrain, task.evaluation.own_rough_ground = course(scale), False
    return task


def guide_two_feet(task: Task, anatomy: "Anatomy", edge_weight: float) -> None:
    """Measure a biped's swing and height from the steps around it, and keep its feet off edges."""
    length, rewards, offsets = size_of(anatomy).length, task.rewards, gait.alternating_feet
    del rewards["swing"], rewards["sag"]
    rewards["gait"].weight, rewards["alive"].weight = 2.0, 80.0
    rewards |= {
        "step_over": Reward(
            footing.step_over,
            scaled(1 / length, -80.0),
            offsets=offsets,
            swing_height=scaled(length, 0.08),
            reach=scaled(length, 0.2),
            half_length=scaled(length, 0.08),
        ),
        "edges": Reward(
            footing.near_edges,
            scaled(1 / length, edge_weight),
            offsets=offsets,
            from_riser=scaled(length, 0.15),
            from_drop=scaled(length, 0.08),
            rise=scaled(length, 0.025),
        ),
        "ride_height": Reward(
            footing.ride_height,
            scaled(length**-2, -300.0),
            span=scaled(length, 0.3),
            height_share=0.97,
        ),
    }


def _quadruped_on_rough_ground(task: Task, scale: float = 1.0) -> Task:
    task.rewards["gait"].parameters["swing_height"] = scaled(scale, 0.09)
    walk.lead_feet(task)
    # These show the way out of a stumble, far from the peaks of the other rewards.
    task.rewards["velocity_error"] = Reward(velocity.velocity_error, -3.0)
    task.rewards["sag"] = Reward(costs.sag, -20.0)
    task.training["cpu.apg"] = Recipe(
        steps=819_200,
        learner={
            "gamma": 0.95,
            "gradient_clip": 5.0,
            "action_step": 0.2,
            "learning_rate": 2e-3,
            "final_learning_rate": 2e-4,
        },
    )
    # Over a longer run, the bold updates of flat ground would soon end the exploration.
    task.training["cpu.ppo"] = Recipe(
        steps=4_096_000,
        learner={
            "rollout_steps": 16,
            "gamma": 0.96,
            "clip": 0.2,
            "entropy_bonus": 0.005,
            "precision": "auto",
            "learning_rate": 1.5e-3,
            "final_learning_rate": 1e-4,
            "max_kl": 0.02,
        },
    )
    return on_rough_ground(task, scale)


def _biped_on_rough_ground(task: Task, anatomy: "Anatomy") -> Task:
    size = size_of(anatomy)
    robust.reward_balance(task, anatomy)
    task.rewards.pop("knees", None)
    task.rewards["gait"].parameters["swing_height"] = scaled(size.length, 0.12)
    task.rewards["foothold"].parameters["lead_s"] = scaled(size.time, 0.28)  # Its steps are quick.
    guide_two_feet(task, anatomy, edge_weight=-20.0)
    task = on_rough_ground(task, size.length)
    # It lags its commands for long, and would otherwise stay on the first level.
    add_curriculum(task, promote_at=0.4, demote_at=0.15)
    walk.widen_value_range(task)
    task.training["cpu.apg"] |= Recipe(steps=2_457_600)
    task.training["cpu.ppo"] |= Recipe(
        steps=15_360_000, learner={"gae_lambda": 0.8, "entropy_bonus": 0.005}
    )
    return task


@fits_robot
def walk_rough(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, follows velocity commands on rough ground."""
    anatomy, task = anatomy_of(robot), walk.walk(robot)
    if anatomy.is_biped:
        return _biped_on_rough_ground(task, anatomy)
    return _quadruped_on_rough_ground(task, size_of(anatomy).length)


def go1_walk_rough() -> Task:
    """Unitree Go1 follows velocity commands on rough ground."""
    return _quadruped_on_rough_ground(walk.go1_walk())


def go2_walk_rough() -> Task:
    """Unitree Go2 follows velocity commands on rough ground."""
    return _quadruped_on_rough_ground(walk.go2_walk())


def g1_walk_rough() -> Task:
    """Unitree G1 follows velocity commands on rough ground."""
    return _biped_on_rough_ground(walk.g1_walk(), anatomy_of("g1"))
