"""Follow a commanded velocity."""

from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.task import Actions, Evaluation, Gains, Recipe, Task
from footfall_env_core.term import (
    Event,
    Metric,
    Observation,
    Reward,
    Termination,
    bodies,
    joints,
    per_joint,
    root_body,
)
from footfall_env_core.terms import costs, gait, observations, randomisation, terminations, velocity


def walk(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, follows velocity commands on flat ground."""
    return Task(
        robot=robot,
        physics=Physics(dt=0.01),
        episode_s=10.0,
        actions=Actions(scale=0.35, max_delay_steps=1),
        events={
            "start": Event(randomisation.scatter_start, on="reset"),
            "command": Event(
                velocity.draw_command,
                on="step",
                limits=(1.1, 0.5, 1.0),
                hold_s=(2.0, 6.0),
                nonzero_chance=(0.95, 0.8, 0.8),
                standing_chance=0.05,
            ),
            "clock": Event(gait.advance_clock, on="step", frequency_hz=2.5),
        },
        randomisation={
            "friction": Event(randomisation.friction, on="startup", bounds=(0.4, 1.2)),
            "mass": Event(
                randomisation.mass, on="startup", base_scale=(0.85, 1.25), link_scale=(0.9, 1.1)
            ),
            "centre_of_mass": Event(
                randomisation.centre_of_mass,
                on="startup",
                offset=(0.03, 0.03, 0.03),
                bodies=root_body,
            ),
            "gains": Event(randomisation.gains, on="startup", scale=(0.9, 1.1)),
            "push": Event(
                randomisation.push, on="step", interval_s=(3.0, 8.0), velocity=(0.5, 0.5, 0.0)
            ),
        },
        observations={
            # The actor gets what an IMU, joint encoders and the controller itself can supply.
            "ang_vel": Observation(observations.ang_vel, noise=0.2),
            "gravity": Observation(observations.gravity, noise=0.05),
            "joint_offsets": Observation(observations.joint_offsets, noise=0.01),
            "joint_vel": Observation(observations.joint_vel, noise=1.0),
            "last_action": Observation(observations.last_action),
            "command": Observation(velocity.command),
            "clock": Observation(gait.clock),
            "lin_vel": Observation(observations.lin_vel, privileged=True),
            "base_height": Observation(observations.base_height, privileged=True),
            "foot_height": Observation(observations.foot_height, privileged=True),
            "foot_contact": Observation(observations.foot_contact, privileged=True),
            "dynamics": Observation(observations.dynamics, privileged=True),
        },
        rewards={
            "track_velocity": Reward(velocity.track_velocity, 4.0, std=0.4),
            "track_yaw_rate": Reward(velocity.track_yaw_rate, 1.5),
            # With less, exploration noise does the lifting, and the mean policy drags its feet.
            "gait": Reward(gait.step_in_time, 3.0, offsets=gait.alternating_feet),
            "posture": Reward(costs.posture, 0.2, importance=costs.lenient_knees),
            "tilt": Reward(costs.tilt, -5.0),
            "bounce": Reward(costs.bounce, -0.5),
            "wobble": Reward(costs.wobble, -0.03),
            "joint_limits": Reward(costs.joint_limits, -1.0),
            "action_rate": Reward(costs.action_rate, -0.01),
        },
        # If a step could earn less than nothing, falling over would be a way out.
        reward_floor=0.0,
        terminations={"fell": Termination(terminations.fell)},
        metrics=_tracking_errors(),
        evaluation=_evaluation(),
    )


def go1_walk() -> Task:
    """Unitree Go1 follows velocity commands on flat ground."""
    return walk("go1")


def go2_walk() -> Task:
    """Unitree Go2 follows velocity commands on flat ground."""
    task = walk("go2")
    # Tuned for this robot: bolder updates need fewer steps than the preset.
    task.training["cpu.ppo"] = Recipe(
        steps=307_200, learner={"gamma": 0.92, "clip": 0.4, "learning_rate": 6e-3}
    )
    return task


def g1_walk() -> Task:
    """Unitree G1 follows velocity commands on flat ground."""
    task = walk("g1")
    task.physics = Physics(dt=0.02 / 3)
    task.actions = Actions(scale=0.25, per_motor=True, max_delay_steps=1)
    task.events["clock"].parameters |= {"frequency_hz": 1.7, "braking_cycles": 2}
    task.events["start"].parameters["joint_pos"] = 0.05
    # PPO's policy leaves the waist alone, and G1's own springs there cannot hold the torso up.
    task.gains["waist"] = Gains("waist_(roll|pitch)_joint", kp=200.0, kd=5.0, optional=True)
    task.events["command"].parameters |= {"standing_chance": 0.25, "hold_s": (1.5, 4.0)}
    stiffness = per_joint({".*_(hip_pitch|knee|ankle_pitch)_joint": 0.02, "waist_.*": 2.0}, 0.5)
    legs = {"offsets": gait.alternating_feet}
    task.rewards |= {
        "track_velocity": Reward(velocity.track_velocity, 6.0, std=0.35),
        "track_yaw_rate": Reward(velocity.track_yaw_rate, 4.0, std=0.5),
        "velocity_error": Reward(velocity.velocity_error, -3.0),
        "yaw_rate_error": Reward(velocity.yaw_rate_error, -2.0),
        "knees": Reward(gait.bend_knees_in_time, 2.0, knees=joints(".*_knee_joint"), **legs),
        "load": Reward(gait.shift_load_in_time, 3.0, **legs),
        "gait": Reward(gait.step_in_time, 4.0, swing_height=0.07, **legs),
        "posture": Reward(costs.posture, 1.0, importance=stiffness),
        "tilt": Reward(costs.tilt, -15.0),
        "foot_tilt": Reward(costs.foot_tilt, -0.5),
        "feet_too_close": Reward(costs.feet_too_close, -1.0, gap=0.12),
    }
    trunk = bodies("pelvis|.*_(hip|shoulder)_.*")
    task.terminations["touched"] = Termination(terminations.touched, bodies=trunk)
    task.training["cpu.ppo"] = Recipe(
        num_envs=512,
        steps=5_529_600,
        learner={
            "joints": ".*_(hip|knee|ankle)_.*",
            "precision": "auto",
            "clip": 0.2,
            "initial_std": 0.6,
            "learning_rate": 2e-3,
            "gamma": 0.98,
            "gae_lambda": 0.7,
            "final_learning_rate": 1e-4,
            "entropy_bonus": 0.003,
            "max_kl": 0.02,
        },
    )
    return task


def _tracking_errors() -> dict[str, Metric]:
    return {
        "velocity_error": Metric(velocity.velocity_error),
        "yaw_rate_error": Metric(velocity.yaw_rate_error),
    }


def _evaluation() -> Evaluation:
    """256 envs for 10 s, each holding one command."""
    return Evaluation(
        events={
            "start": Event(randomisation.scatter_start, on="reset"),
            "command": Event(
                velocity.draw_command, on="step", limits=(1.0, 0.4, 0.8), hold_s=(1e3, 1e3)
            ),
        },
        terminations={"fell": Termination(terminations.fell, tilt_deg=60.0, height_share=0.5)},
        metrics=_tracking_errors() | {"foot_lift": Metric(costs.foot_lift)},
        terrain=Terrain(),
        verdict="walks",
        limits={"velocity_error": 0.15, "yaw_rate_error": 0.15, "fall_rate": 0.02},
    )
