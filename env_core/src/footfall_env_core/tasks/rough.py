"""The walk tasks on rough ground, which gets harder as each robot gets better."""

from footfall_env_core.physics import Terrain
from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import load_robot
from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks import walk
from footfall_env_core.term import Event, Metric, Reward
from footfall_env_core.terms import costs, terrain, velocity


def course() -> Terrain:
    """The fixed slopes and steps on which policies are scored."""
    return Terrain(kinds=("slopes", "stairs"), levels=4, easiest=0.5, slope=0.3, step_height=0.09)


def on_rough_ground(task: Task) -> Task:
    task.terrain = Terrain(kinds=("noise", "slopes", "stairs", "obstacles"))
    task.physics.dt = task.physics.standard_dt
    task.observations["height_scan"] = terrain.height_scan()
    task.events["progress"] = Event(terrain.measure_progress, on="step")
    task.randomisation["curriculum"] = Event(terrain.climb_levels, on="reset")
    task.metrics["terrain_level"] = Metric(terrain.terrain_level)
    if task.evaluation is not None:
        task.evaluation.terrain, task.evaluation.own_rough_ground = course(), False
    return task


def _quadruped_on_rough_ground(task: Task) -> Task:
    gait = task.rewards["gait"].parameters
    gait["swing_height"] = max(gait["swing_height"], 0.09)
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
    return on_rough_ground(task)


def _biped_on_rough_ground(task: Task) -> Task:
    for name in ("gait", "swing"):
        task.rewards[name].parameters["swing_height"] = 0.12
    if "knees" in task.rewards:
        task.rewards["knees"].parameters["bend"] = 0.8
    task = on_rough_ground(task)
    # It lags its commands for long, and would otherwise stay on the first level.
    task.randomisation["curriculum"].parameters |= {"promote_at": 0.4, "demote_at": 0.15}
    task.training["cpu.apg"] |= Recipe(steps=1_024_000)
    task.training["cpu.ppo"] |= Recipe(
        steps=15_360_000, learner={"gae_lambda": 0.8, "entropy_bonus": 0.005}
    )
    return task


@fits_robot
def walk_rough(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, follows velocity commands on rough ground."""
    is_biped = len(load_robot(robot).feet) == 2
    return (_biped_on_rough_ground if is_biped else _quadruped_on_rough_ground)(walk.walk(robot))


def go1_walk_rough() -> Task:
    """Unitree Go1 follows velocity commands on rough ground."""
    return _quadruped_on_rough_ground(walk.go1_walk())


def go2_walk_rough() -> Task:
    """Unitree Go2 follows velocity commands on rough ground."""
    return _quadruped_on_rough_ground(walk.go2_walk())


def g1_walk_rough() -> Task:
    """Unitree G1 follows velocity commands on rough ground."""
    return _biped_on_rough_ground(walk.g1_walk())
