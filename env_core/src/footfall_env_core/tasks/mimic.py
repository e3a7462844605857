"""Follow motion clips, in a task that is built to learn fast and to deploy.

It is BeyondMimic's task, retuned, with actions that add to the reference's pose as in InstantMimic.
"""

from typing import TYPE_CHECKING, Any

from footfall_env_core.errors import unknown_name
from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import pattern_of
from footfall_env_core.task import Actions, Recipe, Task
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of
from footfall_env_core.tasks.track import g1_unless_tracked, track
from footfall_env_core.term import Event, Observation, Reward, bodies
from footfall_env_core.terms import costs, observations, tracking

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy


@fits_robot
def mimic(robot: str = "g1") -> Task:
    """Your own humanoid, named by --robot, follows motion clips."""
    anatomy = anatomy_of(robot)
    task = _mimic(robot, anatomy)
    assert task.motion is not None
    for name in task.motion.bodies:  # G1's tasks only warn, to allow for a G1 with fewer joints.
        if name not in anatomy.scene.body_names:
            raise unknown_name("body in [tracking]:", name, anatomy.scene.body_names)
    # Torque over kp varies too widely between robots to set the scale.
    task.actions = Actions(scale=scaled(size_of(anatomy).softness, 0.4), max_delay_steps=1)
    return task


@fits_robot
def g1_mimic(robot: str = "g1") -> Task:
    """Unitree G1 follows motion clips, in a task that a CPU learns within a minute."""
    return _mimic(robot, g1_unless_tracked(robot))


def _mimic(robot: str, anatomy: "Anatomy") -> Task:
    task, length = track(robot, anatomy), size_of(anatomy).length
    table = anatomy.scene.robot.tracking
    assert task.motion is not None
    assert table is not None
    task.motion.repair = True
    task.motion.failure_rate, task.motion.uniform_weight = 0.003, 0.5
    task.motion.look_ahead_bins = 2
    task.physics.dt = 0.02 / 3
    # A deployed policy always starts there, and no earlier frame leads into it.
    task.events["start"].parameters["beginning_chance"] = 0.1
    # A repaired clip may reach a joint's limit.
    task.events["start"].parameters["free_share"] = 1.0
    # The lead makes up for the servos' lag, which the policy then need not learn.
    task.events["aim_at_reference"] = Event(tracking.aim_at_reference, on="action", lead_s=0.05)
    task.actions.max_delay_steps = 1

    # The actor gets what a controller without a state estimator can supply.
    seen = task.observations
    del seen["body_poses"]
    seen["anchor_position"].privileged = seen["lin_vel"].privileged = True
    # It knows its own output, and not the residual.
    seen["last_action"] = Observation(observations.last_target)
    seen["foot_height"] = Observation(observations.foot_height, privileged=True)
    seen["foot_contact"] = Observation(observations.foot_contact, privileged=True)

    published, straying = task.rewards, task.terminations["limb_height"].parameters["limit"]
    contacts = published["contacts"]
    watched = bodies(pattern_of([table.anchor, *anatomy.feet, *table.hands]))
    task.rewards = {
        "anchor_orientation": Reward(tracking.track_anchor_orientation, 3.0, std=0.4),
        "body_positions": Reward(tracking.track_body_positions, 4.0, std=scaled(length, 0.1)),
        "body_orientations": Reward(tracking.track_body_orientations, 3.0, std=0.4),
        "body_lin_vel": Reward(tracking.track_body_lin_vel, 5.0, std=1.0),
        # A bell is flat at its top. This one keeps its slope down to the last centimetre.
        "body_position_error": Reward(tracking.body_position_error, scaled(1 / length, -80.0)),
        # The narrow rewards vanish in a missed jump. These three still show the way.
        "body_positions_wide": Reward(tracking.track_body_positions, 4.0, std=scaled(length, 0.3)),
        "vertical_speed": Reward(tracking.vertical_speed_error, -4.0),
        "straying": Reward(tracking.near_straying, -8.0, bodies=watched, limit=straying),
        # Without this, standing still scores nearly as well as stepping.
        "feet": Reward(tracking.track_feet, 5.5, **published["feet"].parameters),
        "action_rate": Reward(costs.action_rate, -0.2),
        "joint_limits": Reward(costs.joint_limits, -2.0),
        "contacts": contacts,
        "self_contact": published["self_contact"],
        # Those two only count, and so have no gradient.
        "contact_forces": Reward(costs.contact_forces, -1.0, bodies=contacts.parameters["bodies"]),
    }
    task.reward_floor = 0.0
    # PPO and FlashSAC learn sooner if they leave the arms to follow the reference by themselves.
    task.training |= _cpu_recipes(pattern_of([*anatomy.leg_joints, *anatomy.waist_joints]))
    return task


def _cpu_recipes(joints: str) -> dict[str, Recipe]:
    def off_policy(steps: int, **learner: Any) -> Recipe:
        learner = {"gamma": 0.97, "action_range": 1.5, "learning_rate": 2e-3} | learner
        return Recipe(steps=steps, steps_per_clip_s=steps // 4, learner=learner)

    return {
        "cpu": Recipe(algo="apg"),
        "cpu.apg": Recipe(
            steps=1_126_400,
            steps_per_clip_s=55_000,
            learner={
                "symmetry": False,
                "critic_hidden": (128, 128),
                "exploration_std": 0.1,
                "restart_chance": 0.1,
                "gamma": 0.96,
                "gradient_clip": 5.0,
                "action_step": 0.25,
                "learning_rate": 3e-3,
                "final_learning_rate": 5e-4,
            },
        ),
        "cpu.ppo": Recipe(
            num_envs=512,
            steps=3_072_000,
            steps_per_clip_s=1_000_000,
            learner={
                "joints": joints,
                "symmetry": False,
                "actor_hidden": (256, 128),
                "critic_hidden": (256, 128),
                "rollout_steps": 24,
                "initial_std": 0.5,
                "gamma": 0.97,
                "gae_lambda": 0.6,
                "entropy_bonus": 0.003,
                "precision": "auto",
                "learning_rate": 1.2e-3,
                "final_learning_rate": 1e-4,
                "max_kl": 0.025,
            },
        ),
        "cpu.fast_sac": off_policy(1_792_000, value_range=(-1.0, 18.0), initial_alpha=0.001),
        "cpu.flash_sac": off_policy(
            2_816_000,
            joints=joints,
            action_range=None,  # Only then does its actor start small, as a residual should.
            symmetry=False,
            batch_size=256,
            replay_steps=2048,
            tau=0.1,
            initial_alpha=0.002,
            target_std=0.1,
        ),
        "cpu.fast_td3": off_policy(
            1_792_000, value_range=(-1.0, 18.0), exploration_std=(0.07, 0.16), smoothing_std=0.09
        ),
    }
