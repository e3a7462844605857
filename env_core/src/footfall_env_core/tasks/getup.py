"""Stand up from any fallen pose.

The outline follows MuJoCo Playground's Go1 getup: start from a drop, and reward being upright,
high, in the default pose and still. Those four rewards have other formulas here. On two feet,
the reward for the head's height follows HoST, and slowing a first way up follows HumanUP.
"""

from typing import TYPE_CHECKING, Any

from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import pattern_of
from footfall_env_core.task import Actions, Evaluation, Recipe, Task
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of
from footfall_env_core.tasks.walk import following_commands
from footfall_env_core.term import Event, Hook, Metric, Reward, Termination, bodies, joints
from footfall_env_core.terms import balance, costs, curricula, effort, recovery

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy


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
    task = Task(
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
        training=_recipes(),
    )
    task.physics.torque_speed_limit = anatomy.scene.robot.has_speeds
    if anatomy.is_biped:
        _on_two_feet(task, anatomy)
    return task


def go2_getup() -> Task:
    """Unitree Go2 stands up from any fallen pose."""
    return getup("go2")


def g1_getup() -> Task:
    """Unitree G1 stands up from its back, its front or its side."""
    return getup("g1")


def _on_two_feet(task: Task, anatomy: "Anatomy") -> None:
    """Lead the weight over flat feet, and then the head upwards."""
    size, (head, point, height) = size_of(anatomy), anatomy.head
    task.episode_s, task.evaluation = scaled(size.time, 6.0), _evaluation(scaled(size.time, 5.0))
    task.events["start"].parameters["poses"] = recovery.fallen_and_crouched_poses(512, 170, 0)
    body, standing = bodies(pattern_of([head])), scaled(0.98, float(height))
    sideways = sorted({*anatomy.hips, *anatomy.waist_joints} - {*anatomy.swing_joints})
    task.rewards = {
        "head": Reward(recovery.head_height, 16.0, body=body, point=point, standing=standing),
        "upright": Reward(recovery.upright, 1.0),
        "risen": Reward(recovery.risen, 8.0),
        "posture": Reward(recovery.upright_posture, 3.0),
        "off_feet": Reward(
            balance.off_feet,
            scaled(1 / size.length, -12.0),
            lead_s=scaled(size.time, 0.15),
            free=scaled(0.5, anatomy.stance_width),
        ),
        "soles": Reward(
            recovery.soles_off_ground, -2.0, height=scaled(size.length, 0.5), up=anatomy.foot_ups
        ),
        # Or it would rise through the splits, by sliding its feet together.
        "straight": Reward(costs.joint_deviation, -0.4, joints=joints(pattern_of(sideways))),
        "pose_error": Reward(recovery.pose_error_once_up, -10.0),
        "restless": Reward(recovery.joint_speed_once_up, -1.5),
        "joint_speed": Reward(recovery.joint_speed, -0.12, free=scaled(1 / size.time, 3.0)),
        "base_speed": Reward(
            recovery.base_speed,
            -8.0,
            free=scaled(size.time, 0.4),
            free_spin=scaled(1 / size.time, 1.2),
        ),
        "torque": Reward(effort.torque, scaled((anatomy.weight * anatomy.leg_length) ** -2, -2.2)),
        "joint_limits": Reward(costs.joint_limits, -0.2),
        "action_rate": Reward(recovery.later_action_rate, -0.4),
    }
    # It first finds any way up, and then slows that down. Slowed from the start, it stays lying.
    # With much heavier costs, it settles for sitting.
    slowing = ("rewards.joint_speed.weight", "rewards.base_speed.weight")
    task.hooks["cost_share"] = Hook(
        curricula.ramp, settings=slowing, after_steps=14_000, over_steps=30_000, first_share=0.03
    )
    task.training["cpu.apg"] = Recipe(
        steps=4_505_600,
        learner={
            "actor_hidden": (256, 128),
            "critic_hidden": (128, 128),
            "window_steps": 64,
            "restart_chance": 0.15,
            "gamma": 0.985,
            "gradient_clip": 2.0,
            "exploration_std": 0.3,
            "action_step": 0.15,
            "learning_rate": 3e-3,
            "final_learning_rate": 3e-4,
        },
    )
    task.training["cpu.ppo"] |= Recipe(note="On two feet, getup is tuned only for APG.")


def _recipes() -> dict[str, dict[str, Any]]:
    # Rolling over takes wide exploration, and pays only later. Even so, some of PPO's seeds
    # settle for leaning over on their backs.
    learner = {"initial_std": 1.0, "entropy_bonus": 0.01, "gamma": 0.98, "gae_lambda": 0.8}
    learner |= {"rollout_steps": 24, "max_kl": 0.04}
    return {
        "cpu": Recipe(algo="apg"),
        "cpu.apg": Recipe(steps=1_228_800, learner={"gamma": 0.97, "exploration_std": 0.7}),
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
