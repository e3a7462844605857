"""Stand up from any fallen pose.

The outline follows MuJoCo Playground's Go1 getup: start from a drop, and reward being upright,
high, in the default pose and still. Those four rewards have other formulas here.
"""

from typing import Any

from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.registry import fits_robot
from footfall_env_core.task import Actions, Evaluation, Recipe, Task
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of
from footfall_env_core.tasks.walk import following_commands
from footfall_env_core.term import Event, Metric, Reward, Termination
from footfall_env_core.terms import costs, recovery


@fits_robot
def getup(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, stands up from any fallen pose."""
    anatomy = anatomy_of(robot)
    size = size_of(anatomy)
    # A robot that walks and gets up by turns needs the same senses for both.
    walking = following_commands(robot, size)
    observations = {k: v for k, v in walking.observations.items() if k not in ("command", "clock")}
    del walking.randomisation["push"]
    start = Event(recovery.start_fallen, on="reset", poses=recovery.fallen_poses(512, 0))
    return Task(
        robot=robot,
        physics=Physics(dt=min(walking.physics.dt, 0.02 / 3), collisions="all"),
        episode_s=scaled(size.time, 3.0),
        actions=Actions(scale=scaled(size.softness, 1.0), max_delay_steps=1),
        events={"start": start},
        randomisation=walking.randomisation,
        observations=observations,
        rewards={
            "upright": Reward(recovery.upright, 4.0),
            "risen": Reward(recovery.risen, 4.0),
            "posture": Reward(recovery.upright_posture, 3.0),
            "stands": Reward(recovery.stands_still, 2.0),
            "joint_speed": Reward(recovery.joint_speed, -0.01, free=scaled(1 / size.time, 8.0)),
            "joint_limits": Reward(costs.joint_limits, -0.5),
            "action_rate": Reward(costs.action_rate, -0.02),
        },
        metrics={"standing": Metric(recovery.stands)},
        evaluation=_evaluation(scaled(size.time, 3.0)),
        training=_recipes(anatomy.is_biped),
    )


def go2_getup() -> Task:
    """Unitree Go2 stands up from any fallen pose."""
    return getup("go2")


def _recipes(is_biped: bool) -> dict[str, dict[str, Any]]:
    # Rolling over takes wide exploration, and pays only later. Even so, some of PPO's seeds
    # settle for leaning over on their backs.
    learner = {"initial_std": 1.0, "entropy_bonus": 0.01, "gamma": 0.98, "gae_lambda": 0.8}
    learner |= {"rollout_steps": 24, "max_kl": 0.04}
    note = "getup is tuned for four feet, and has raised no biped." if is_biped else None
    return {
        "all": Recipe(note=note),
        "cpu": Recipe(algo="ppo" if is_biped else "apg"),
        "cpu.apg": Recipe(steps=819_200, learner={"gamma": 0.97, "exploration_std": 0.7}),
        "cpu.ppo": Recipe(steps=4_915_200, learner=learner),
    }


def _evaluation(deadline_s: float) -> Evaluation:
    """From poses that training never saw, stand by the deadline, and at every step for 2 s more."""
    start = Event(recovery.start_fallen, on="reset", poses=recovery.fallen_poses(256, 1))
    return Evaluation(
        events={"start": start},
        terminations={
            "down": Termination(recovery.is_down, after_s=deadline_s),
            "trembling": Termination(recovery.trembles, after_s=deadline_s),
        },
        metrics={},
        terrain=Terrain(),
        own_rough_ground=True,
        duration_s=deadline_s + 2.0,
        verdict="gets_up",
        limits={"fall_rate": 0.05},
        collisions="all",
        success_rate=True,
    )
