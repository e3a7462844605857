"""Follow motion clips with the whole body.

The terms, weights and ranges are BeyondMimic's, with mjlab's weight for self-contacts.
"""

from typing import TYPE_CHECKING, Any

from footfall_env_core import mirror
from footfall_env_core.errors import InputError, listed
from footfall_env_core.motion.reference import Motion
from footfall_env_core.physics import Physics
from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import load_robot, pattern_of
from footfall_env_core.task import Actions, Evaluation, Recipe, Task
from footfall_env_core.tasks.fitting import anatomy_of, scaled, size_of
from footfall_env_core.term import Event, Metric, Observation, Reward, Termination, bodies
from footfall_env_core.terms import contacts, costs, observations, randomisation, tracking

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy

_PUSH = {"velocity": (0.5, 0.5, 0.2), "spin": (0.52, 0.52, 0.78)}


@fits_robot
def g1_track(robot: str = "g1") -> Task:
    """Unitree G1 tracks motion clips as in BeyondMimic. It needs a GPU's budget."""
    return track(robot, g1_unless_tracked(robot))


def g1_unless_tracked(robot: str) -> "Anatomy":
    """The robot's anatomy, or G1's for one without `[tracking]`: a G1 with fewer joints."""
    return anatomy_of(robot if load_robot(robot).tracking else "g1")


def track(robot: str, anatomy: "Anatomy") -> Task:
    if (table := anatomy.scene.robot.tracking) is None:
        raise InputError(
            f"the description of {robot} has no [tracking] table, which names the bodies to "
            "track. `footfall robot init` drafts one only for a robot with two feet."
        )
    tracked, anchor, size = tuple(table.bodies), pattern_of([table.anchor]), size_of(anatomy)
    if untracked := anatomy.untracked_feet:
        raise InputError(f"add the feet to the `bodies` of [tracking]: {listed(untracked)}.")
    extremities = pattern_of([*anatomy.feet, *table.hands])
    # A larger robot gets no more room to stray.
    reach = scaled(min(size.length, 1), 0.25)
    foot_std, load = scaled(size.length, 0.06), float(f"{anatomy.weight:.2g}")
    foot_height = _straying(pattern_of(anatomy.feet), 0.08, enabled=False)
    return Task(
        robot=robot,
        motion=Motion(bodies=tracked, anchor=anchor),
        physics=Physics(dt=0.005, collisions="all"),
        episode_s=10.0,
        actions=Actions(scale=0.25, per_motor=True),
        events={
            "start": Event(
                tracking.start_on_clip,
                on="reset",
                position=(0.05, 0.05, 0.01),
                rotation=(0.1, 0.1, 0.2),
                joint_pos=0.1,
                **_PUSH,
            ),
            "advance": Event(tracking.advance, on="step"),
            "aim_at_reference": Event(tracking.aim_at_reference, on="action", enabled=False),
        },
        randomisation={
            "friction": Event(randomisation.friction, on="startup", bounds=(0.3, 1.2)),
            "joint_zero": Event(randomisation.joint_zero, on="startup", offset=0.01),
            "centre_of_mass": Event(
                randomisation.centre_of_mass,
                on="startup",
                offset=(0.025, 0.05, 0.05),
                bodies=bodies(anchor),
            ),
            "push": Event(randomisation.push, on="step", interval_s=(1.0, 3.0), **_PUSH),
        },
        observations={
            "reference_joint_pos": Observation(tracking.reference_joint_pos),
            "reference_joint_vel": Observation(tracking.reference_joint_vel),
            # This and `lin_vel` need a state estimator. Without one, make both privileged.
            "anchor_position": Observation(tracking.anchor_position, noise=0.25),
            "anchor_orientation": Observation(tracking.anchor_orientation, noise=0.05),
            "lin_vel": Observation(observations.lin_vel, noise=0.5),
            "ang_vel": Observation(observations.ang_vel, noise=0.2),
            "joint_offsets": Observation(observations.joint_offsets, noise=0.01),
            "joint_vel": Observation(observations.joint_vel, noise=0.5),
            "last_action": Observation(observations.last_action),
            "body_poses": Observation(
                tracking.body_poses,
                width=mirror.body_columns(tracked, 9),
                mirror=mirror.bodies(tracked, mirror.VECTOR, mirror.TWO_COLUMNS),
                privileged=True,
            ),
        },
        rewards={
            "anchor_position": Reward(tracking.track_anchor_position, 0.5, std=0.3),
            "anchor_orientation": Reward(tracking.track_anchor_orientation, 0.5, std=0.4),
            "body_positions": Reward(tracking.track_body_positions, 1.0, std=0.3),
            "body_orientations": Reward(tracking.track_body_orientations, 1.0, std=0.4),
            "body_lin_vel": Reward(tracking.track_body_lin_vel, 1.0, std=1.0),
            "body_ang_vel": Reward(tracking.track_body_ang_vel, 1.0, std=3.14),
            "feet": Reward(tracking.track_feet, 4.0, std=foot_std, load=load, enabled=False),
            "action_rate": Reward(costs.action_rate, -0.1),
            "joint_limits": Reward(costs.joint_limits, -10.0, free_share=0.9),
            "contacts": Reward(costs.contacts, -0.1, bodies=bodies(f"(?!(?:{extremities})$).*")),
            "self_contact": Reward(contacts.touches_itself, -10.0, outline=contacts.body_outlines),
        },
        terminations=_terminations(anchor, extremities, reach) | {"foot_height": foot_height},
        metrics=_metrics(),
        evaluation=_evaluation(_terminations(anchor, extremities, reach)),
        training=_recipes(),
    )


def _recipes() -> dict[str, dict[str, Any]]:
    def off_policy_on_cpu(**learner: Any) -> Recipe:
        learner |= {"gamma": 0.97, "action_range": None}
        # Tuned with Adam, at a gentler pace than the presets'.
        learner |= {"optimiser": "adam", "learning_rate": 1e-3, "actor_interval": 2}
        return Recipe(num_envs=64, steps=3_200_000, learner=learner)

    return {
        "gpu": Recipe(algo="flash_sac", learner={"symmetry": False}),
        "gpu.ppo": Recipe(steps=30_000 * 24 * 4096, learner={"entropy_bonus": 0.005}),
        "gpu.fast_sac": Recipe(
            num_envs=8192,
            steps=400_000 * 8192,
            learner={
                "gamma": 0.99,
                "tau": 0.05,
                "atoms": 501,
                "updates_per_step": 4,
                "actor_interval": 2,
                "target_entropy": -0.5,
                "entropy_unit": "radian",
            },
        ),
        "cpu": Recipe(
            note="g1-track is the published task, made for the billions of steps of --preset gpu. "
            "For a small budget, train g1-mimic: it is easier, and takes the same clips."
        ),
        "cpu.ppo": Recipe(
            num_envs=128,
            steps=4_608_000,
            learner={
                "critic_hidden": (256, 128),
                "rollout_steps": 24,
                "initial_std": 0.4,
                "gamma": 0.97,
                "learning_rate": 1e-3,
                "final_learning_rate": 1e-4,
                "max_kl": 0.025,
            },
        ),
        "cpu.fast_sac": off_policy_on_cpu(
            value_range=(-1.0, 9.0), tau=0.125, initial_alpha=0.001, target_entropy=-0.2
        ),
        "cpu.flash_sac": off_policy_on_cpu(initial_alpha=0.002, target_std=0.07),
        "cpu.fast_td3": off_policy_on_cpu(
            value_range=(-1.0, 9.0), tau=0.1, exploration_std=(0.05, 0.12), smoothing_std=0.07
        ),
    }


def _terminations(anchor: str, extremities: str, reach: float) -> dict[str, Termination]:
    return {
        "anchor_height": _straying(anchor, reach),
        "limb_height": _straying(extremities, reach),
        "anchor_tilt": Termination(tracking.strayed_in_tilt, limit=0.8),
    }


def _straying(pattern: str, limit: float, *, enabled: bool = True) -> Termination:
    watched = bodies(pattern)
    return Termination(tracking.strayed_in_height, bodies=watched, limit=limit, enabled=enabled)


def _metrics() -> dict[str, Metric]:
    return {
        "body_position_error": Metric(tracking.body_position_error),
        "foot_lift": Metric(costs.foot_lift),
    }


def _evaluation(terminations: dict[str, Termination]) -> Evaluation:
    """The evaluation, in which each env plays one clip from its first frame."""
    start = Event(
        tracking.start_on_clip,
        on="reset",
        position=(0.01, 0.01, 0.0),
        rotation=(0.02, 0.02, 0.05),
        joint_pos=0.02,
        free_share=1.0,
        from_beginning=True,
    )
    return Evaluation(
        events={"start": start},
        terminations=terminations,
        metrics=_metrics(),
        completion=Metric(tracking.at_clip_end),
        duration_s=1e6,
        settle_s=0.0,
    )
