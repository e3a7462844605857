"""Follow a commanded velocity.

The rewards for four feet, their floor at zero and the clock are retuned from mjbatch's Go1 example.
"""

from typing import TYPE_CHECKING

from footfall_env_core.physics import Physics, Terrain
from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import pattern_of
from footfall_env_core.task import Actions, Evaluation, Gains, Recipe, Task
from footfall_env_core.tasks.fitting import Size, anatomy_of, scaled, size_of, times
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

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy

_OFF_POLICY_GAMMA = 0.95
_SMALL_BIPED_SPEED = 0.85  # a `Size.speed`, which legs of 0.25 m have


@fits_robot
def walk(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, follows velocity commands on flat ground."""
    anatomy = anatomy_of(robot)
    if anatomy.is_biped:
        return _on_two_feet(robot, anatomy)
    task = following_commands(robot, size_of(anatomy))
    lead_feet(task)
    task.training["cpu"] = Recipe(algo="apg")
    task.training["cpu.apg"] = Recipe(steps=409_600, learner={"gamma": 0.95, "gradient_clip": 5.0})
    task.training["cpu.ppo"] = Recipe(steps=1_228_800)
    return task


def lead_feet(task: Task) -> None:
    """Give four feet a slope to rise along. Without one, a long window can settle for standing."""
    timing = {key: task.rewards["gait"].parameters[key] for key in ("offsets", "swing_height")}
    task.rewards["swing"] = Reward(gait.swing_in_time, 2.0, **timing)
    for algo in ("fast_sac", "fast_td3"):  # Returns grow by as much.
        task.training[f"cpu.{algo}"] = Recipe(learner={"value_range": (-0.5, 5.0)})


def widen_value_range(task: Task) -> None:
    """Have the critics of FastSAC and FastTD3 hold a return with every reward at its weight."""
    most = sum(max(reward.weight, 0.0) for reward in task.rewards.values())
    highest = round(most * task.physics.control_dt / (1 - _OFF_POLICY_GAMMA))
    for algo in ("fast_sac", "fast_td3"):
        task.training[f"cpu.{algo}"] = Recipe(learner={"value_range": (-0.5, float(highest))})


def go1_walk() -> Task:
    """Unitree Go1 follows velocity commands on flat ground."""
    return _unitree_quadruped("go1")


def go2_walk() -> Task:
    """Unitree Go2 follows velocity commands on flat ground."""
    task = _unitree_quadruped("go2")
    # Tuned for this robot: bolder updates need fewer steps than the preset.
    learner = {"gamma": 0.92, "clip": 0.4, "learning_rate": 6e-3}
    task.training["cpu.ppo"] = Recipe(steps=307_200, learner=learner)
    return task


def g1_walk() -> Task:
    """Unitree G1 follows velocity commands on flat ground."""
    task = walk("g1")
    task.actions = Actions(scale=0.25, per_motor=True, max_delay_steps=1)
    task.training["cpu.ppo"] |= Recipe(steps=5_529_600)
    task.training["cpu.apg"] |= Recipe(steps=348_160)
    return task


def _unitree_quadruped(robot: str) -> Task:
    task = following_commands(robot, Size())
    task.training["cpu"] = Recipe(algo="apg")
    # This task learns in less, but a harder variant, such as one with high steps, then may not.
    task.training["cpu.apg"] = Recipe(steps=230_400, learner={"window_steps": 24, "gamma": 0.93})
    return task


def _on_two_feet(robot: str, anatomy: "Anatomy") -> Task:
    size = size_of(anatomy)
    task = following_commands(robot, size)
    task.physics.dt = min(task.physics.dt, 0.02 / 3)
    task.actions.scale = scaled(size.softness, 0.4)
    task.gains = _stiff_waist(anatomy)
    clock = {"frequency_hz": scaled(1 / size.time, 1.7), "braking_cycles": 2}
    task.events["clock"].parameters |= clock
    task.events["start"].parameters["joint_pos"] = 0.05
    task.events["command"].parameters |= {"standing_chance": 0.3, "hold_s": (1.5, 4.0)}
    stiffness = {anatomy.swing_joints: 0.02, anatomy.waist_joints: 2.0}
    importance = per_joint({pattern_of(names): k for names, k in stiffness.items() if names}, 0.5)
    feet = {"offsets": gait.alternating_feet, "touch": size.touch}
    height = scaled(size.length, 0.07)
    gap, legs = round(anatomy.stance_width / 2, 2), pattern_of(anatomy.leg_joints)
    task.rewards |= {
        "track_velocity": Reward(velocity.track_velocity, 6.0, std=scaled(size.speed, 0.35)),
        "track_yaw_rate": Reward(velocity.track_yaw_rate, 4.0, std=0.5),
        "velocity_error": Reward(velocity.velocity_error, scaled(1 / size.speed, -8.0)),
        "yaw_rate_error": Reward(velocity.yaw_rate_error, -2.0),
        **_bending_knees(anatomy),
        "load": Reward(gait.shift_load_in_time, 3.0, **feet),
        "gait": Reward(gait.step_in_time, 4.0, swing_height=height, **feet),
        "swing": Reward(gait.swing_in_time, 12.0, offsets=feet["offsets"], swing_height=height),
        "posture": Reward(costs.posture, 1.0, importance=importance),
        "tilt": Reward(costs.tilt, -15.0),
        "action_rate": Reward(costs.action_rate, -0.2),
        "foot_tilt": Reward(costs.foot_tilt, -0.5, up=anatomy.foot_ups),
        "feet_too_close": Reward(costs.feet_too_close, -1.0, gap=gap),
    }
    trunk = bodies(pattern_of(anatomy.trunk))
    task.terminations["touched"] = Termination(terminations.touched, bodies=trunk)
    task.training["cpu"] = Recipe(algo="apg")
    # Short legs on geared servos work near their limits, and take longer to hold a heading.
    # So do legs with play or springs in them.
    has_passive_joints = len(anatomy.scene.motor_names) < len(anatomy.scene.joint_names)
    steps = 614_400 * (4 if size.speed < _SMALL_BIPED_SPEED else 2 if has_passive_joints else 1)
    # A standing biped topples over a second or two, which a lower gamma hardly sees.
    task.training["cpu.apg"] = Recipe(steps=steps, learner={"joints": legs, "gamma": 0.965})
    task.training["cpu.ppo"] = Recipe(
        num_envs=512,
        steps=8_294_400,
        learner={
            "joints": legs,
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


def _stiff_waist(anatomy: "Anatomy") -> dict[str, Gains]:
    """Gains with which the waist, which the policy leaves alone, holds the torso up by itself."""
    needed = {joint: anatomy.toppling_stiffness(joint) for joint in anatomy.waist_joints}
    weak = [joint for joint in needed if anatomy.kp(joint) < 2 * needed[joint]]
    if not weak:
        return {}
    kp = float(f"{10 * max(needed.values()):.1g}")
    return {"waist": Gains(pattern_of(weak), kp, kd=kp / 40, optional=True)}


def _bending_knees(anatomy: "Anatomy") -> dict[str, Reward]:
    if not (knees := anatomy.knees):
        return {}
    reward = Reward(
        gait.bend_knees_in_time,
        4.0,
        offsets=gait.alternating_feet(anatomy.scene)[[knee.foot for knee in knees]],
        knees=joints(pattern_of(knee.name for knee in knees)),
        signs=tuple(knee.sign for knee in knees),
    )
    return {"knees": reward}


def following_commands(robot: str, size: Size) -> Task:
    """The task for four feet, from which the others start."""
    return Task(
        robot=robot,
        physics=Physics(dt=0.01 if size.speed == 1 else 0.005),
        episode_s=10.0,
        actions=Actions(scale=scaled(size.softness, 0.35), max_delay_steps=1),
        events={
            "start": Event(randomisation.scatter_start, on="reset"),
            "command": Event(
                velocity.draw_command,
                on="step",
                limits=(*times(size.speed, 1.1, 0.5), 1.0),
                hold_s=(2.0, 6.0),
                nonzero_chance=(0.95, 0.8, 0.8),
                standing_chance=0.05,
            ),
            "clock": Event(gait.advance_clock, on="step", frequency_hz=scaled(1 / size.time, 2.5)),
        },
        randomisation={
            "friction": Event(randomisation.friction, on="startup", bounds=(0.4, 1.2)),
            "mass": Event(
                randomisation.mass, on="startup", base_scale=(0.85, 1.25), link_scale=(0.9, 1.1)
            ),
            "centre_of_mass": Event(
                randomisation.centre_of_mass,
                on="startup",
                offset=times(min(size.length, 1), 0.03, 0.03, 0.03),
                bodies=root_body,
            ),
            "gains": Event(randomisation.gains, on="startup", scale=(0.9, 1.1)),
            "push": Event(
                randomisation.push,
                on="step",
                interval_s=(3.0, 8.0),
                velocity=times(size.speed, 0.5, 0.5, 0.0),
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
            "track_velocity": Reward(velocity.track_velocity, 4.0, std=scaled(size.speed, 0.4)),
            "track_yaw_rate": Reward(velocity.track_yaw_rate, 1.5),
            # With less, exploration noise does the lifting, and the mean policy drags its feet.
            "gait": Reward(
                gait.step_in_time,
                3.0,
                offsets=gait.alternating_feet,
                swing_height=scaled(size.length, 0.06),
                touch=size.touch,
            ),
            "posture": Reward(costs.posture, 0.2, importance=costs.free_knees),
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
        evaluation=_evaluation(size.speed),
    )


def _tracking_errors() -> dict[str, Metric]:
    return {
        "velocity_error": Metric(velocity.velocity_error),
        "yaw_rate_error": Metric(velocity.yaw_rate_error),
    }


def _evaluation(speed: float) -> Evaluation:
    """256 envs for 10 s, each holding one command."""
    return Evaluation(
        events={
            "start": Event(randomisation.scatter_start, on="reset"),
            "command": Event(
                velocity.draw_command,
                on="step",
                limits=(*times(speed, 1.0, 0.4), 0.8),
                hold_s=(1e3, 1e3),
            ),
        },
        terminations={"fell": Termination(terminations.fell, tilt_deg=60.0, height_share=0.5)},
        metrics=_tracking_errors() | {"foot_lift": Metric(costs.foot_lift)},
        terrain=Terrain(),
        own_rough_ground=True,
        verdict="walks",
        limits={"velocity_error": scaled(speed, 0.15), "yaw_rate_error": 0.15, "fall_rate": 0.02},
    )
