"""Walking that is meant for a real robot: late senses, imperfect motors and hard pushes."""

from typing import TYPE_CHECKING

from footfall_env_core.registry import fits_robot
from footfall_env_core.robots import pattern_of
from footfall_env_core.task import Actions, Gains, Recipe, Task
from footfall_env_core.tasks import walk
from footfall_env_core.tasks.fitting import Size, anatomy_of, scaled, size_of
from footfall_env_core.tasks.hardware import add_hardware_faults, add_history
from footfall_env_core.tasks.style import human_cycle
from footfall_env_core.term import Event, Hook, Reward, joints, per_joint, with_role
from footfall_env_core.terms import (
    balance,
    contacts,
    costs,
    curricula,
    effort,
    feet,
    gait,
    randomisation,
    velocity,
)

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy

_FILTERED = ("ang_vel", "gravity", "joint_vel")  # A robot filters these, which makes them late.
_SWING_HEIGHT = 0.07
_GO2_WEIGHT = 149.2  # N
_PUSHES = ("randomisation.push.velocity",)


@fits_robot
def walk_robust(robot: str = "go2") -> Task:
    """Your own robot, named by --robot, walks through latency, weak motors and pushes."""
    anatomy, task = anatomy_of(robot), walk.walk(robot)
    (_on_two_feet if anatomy.is_biped else _on_four_feet)(task, anatomy)
    if not task.physics.torque_speed_limit:
        note = "The robot's motors have no `speed`, so this trains without a torque-speed limit."
        task.training["all"] = Recipe(note=note)
    return task


def go2_walk_robust() -> Task:
    """Unitree Go2 follows commands of up to 2 m/s, through latency, weak motors and pushes."""
    task = walk.following_commands("go2", Size())
    task.events["command"].parameters["limits"] = (2.0, 0.8, 1.2)
    _on_four_feet(task, anatomy_of("go2"))
    return task


def g1_walk_robust() -> Task:
    """Unitree G1 walks like a person, through latency, weak motors and pushes."""
    return walk_robust("g1")


def _on_four_feet(task: Task, anatomy: "Anatomy") -> None:
    harden_quadruped(task, anatomy)
    # Unitree's model of Go2 gives its feet a friction of 0.02 m in twisting and 0.01 m in rolling.
    task.randomisation["foot_drag"] = Event(
        randomisation.foot_drag,
        on="step",
        weight_n=scaled(1.0, anatomy.weight),
        slowing=0.15,
        twisting=scaled(1 / size_of(anatomy).length, 5.0),
    )
    for name in _FILTERED:
        task.observations[name].delay = (0, 1)
    add_history(task, dict.fromkeys((*_FILTERED, "joint_offsets", "last_action"), 4))


def _on_two_feet(task: Task, anatomy: "Anatomy") -> None:
    size = size_of(anatomy)
    task.gains |= _firm_legs(anatomy)
    task.actions = Actions(scale=0.3)
    # The cadence is the same at every speed, since a controller's clock has a fixed period.
    task.events["clock"].parameters["frequency_hz"] = scaled(1 / size.time, 1.07)
    harden_biped(task, anatomy)
    # Most falls come at the top speed, so training goes past the fastest walk that is scored.
    command = task.events["command"].parameters
    forward, *others = command["limits"]
    command |= {"limits": (scaled(forward, 1.18), *others), "backward_share": 0.85}
    # Most of a humanoid's joints hold still, and each frame of them slows the learner.
    add_history(task, {"ang_vel": 6, "gravity": 4, "joint_offsets": 3, "last_action": 2})
    task.training["cpu.apg"] |= Recipe(steps=8_192_000, learner={"precision": "auto"})
    task.rewards.pop("knees", None)
    if anatomy.knees:
        speed = scaled(size.speed, 0.65)
        task.rewards["cycle"] = human_cycle(anatomy, speed, knee=(0.22, 1.05), arm_swing=0.22)
    move_joints(task, anatomy, *anatomy.shoulders)


def harden_quadruped(task: Task, anatomy: "Anatomy") -> None:
    """Give a walking task real faults, and the rewards that cope. Its senses and actions stay."""
    size = size_of(anatomy)
    add_hardware_faults(task, anatomy)
    task.events["command"].parameters["standing_chance"] = 0.25
    _reward_precision(task, size)
    polish = _polish(size, anatomy.weight)
    task.rewards |= polish
    weights = tuple(f"rewards.{name}.weight" for name in polish)
    task.hooks = {
        "command_share": Hook(curricula.widen_commands, tolerance=0.45),
        "cost_share": Hook(curricula.ramp, settings=weights, after_steps=800, over_steps=2000),
        "push_share": Hook(curricula.ramp, settings=_PUSHES, over_steps=1500, first_share=0.3),
    }
    task.training["cpu"] = Recipe(algo="apg")
    task.training["cpu.apg"] = Recipe(
        num_envs=128,
        steps=1_843_200,
        learner={
            "gamma": 0.95,
            "gradient_clip": 5.0,
            "action_step": 0.25,
            "learning_rate": 2e-3,
            "final_learning_rate": 2e-4,
        },
    )
    task.training["cpu.ppo"] = Recipe(
        num_envs=1024,
        steps=9_830_400,
        learner={
            "minibatches": 4,
            "initial_std": 0.6,
            "gamma": 0.96,
            "entropy_bonus": 0.004,
            "precision": "auto",
            "learning_rate": 3e-3,
            "final_learning_rate": 1e-4,
            "max_kl": 0.05,
        },
    )


def harden_biped(task: Task, anatomy: "Anatomy") -> None:
    """Give a walking task real faults, and the rewards that cope. Its senses and actions stay."""
    add_hardware_faults(task, anatomy)
    # With self-collision, a hand that brushes a hip would count as a fall.
    del task.terminations["touched"]
    task.terminations["fell"].parameters |= {"tilt_deg": 45.0, "height_share": 0.6}
    task.hooks["push_share"] = Hook(
        curricula.ramp, settings=_PUSHES, over_steps=6000, first_share=0.3
    )
    reward_balance(task, anatomy)


def reward_balance(task: Task, anatomy: "Anatomy") -> None:
    """Give a walking biped the rewards and the recipe with which it learns to catch itself."""
    size, rewards = size_of(anatomy), task.rewards
    task.events["command"].parameters |= {"standing_chance": 0.15, "hold_s": (2.0, 6.0)}
    weights = {"velocity_error": scaled(1 / size.speed, -35.0), "yaw_rate_error": -30.0}
    for name, weight in (weights | {"swing": 8.0, "foot_tilt": -3.0, "action_rate": -0.1}).items():
        rewards[name].weight = weight
    rewards["track_velocity"].parameters["std"] = scaled(size.speed, 0.25)
    rewards["track_yaw_rate"].parameters["std"] = 0.3
    cycle_s = 1 / task.events["clock"].parameters["frequency_hz"]
    rewards |= {
        "alive": Reward(costs.alive, 60.0),
        "foothold": Reward(
            balance.foothold_error,
            scaled(1 / size.length, -50.0),
            offsets=gait.alternating_feet,
            half_width=scaled(0.42, anatomy.stance_width),
            reach_s=scaled(cycle_s, 0.25),
            lead_s=scaled(size.time, 0.33),
            slack=scaled(size.length, 0.08),
        ),
        "toppling": Reward(
            balance.toppling_sideways,
            scaled(1 / size.length, -120.0),
            offsets=gait.alternating_feet,
            lead_s=scaled(size.time, 0.25),
            length=scaled(size.length, 0.08),
            weight_n=scaled(0.6, anatomy.weight),
        ),
        "pitching": Reward(
            balance.toppling_lengthways,
            scaled(1 / size.length, -70.0),
            lead_s=scaled(size.time, 0.28),
        ),
        "sag": Reward(costs.sag, -50.0),
        "slip": Reward(feet.slip, -2.0),
        "impact": Reward(feet.impact, -1.5, free=scaled(1.3, anatomy.weight)),
        "landing": Reward(feet.landing_speed, -4.0, height=scaled(size.length, 0.02)),
        "smoothness": Reward(effort.smoothness, -0.04),
    }
    # A recovery's gradients are large and rare, and the usual clip would throw them away.
    task.training["cpu.apg"] |= Recipe(
        num_envs=128,
        steps=6_144_000,
        learner={
            "actor_hidden": (256, 128),
            "critic_hidden": (128, 128),
            "activation": "elu",
            "gamma": 0.975,
            "gae_lambda": 0.9,
            "gradient_clip": 15.0,
            "clip_warmup": 0.2,
            "action_step": 0.15,
            "exploration_std": 0.1,
            "learning_rate": 3e-3,
            "final_learning_rate": 1e-4,
            "averaging": 0.96,
        },
    )


def move_joints(task: Task, anatomy: "Anatomy", *arm_joints: str) -> None:
    """Let a biped's policy move its legs, twist its waist, and move these joints of its arms."""
    moved = pattern_of((*anatomy.leg_joints, *anatomy.twist_joints, *arm_joints))
    for algo in ("apg", "ppo"):
        task.training[f"cpu.{algo}"] |= Recipe(learner={"joints": moved})
    stiffness = {anatomy.swing_joints: 0.02, arm_joints: 0.1, anatomy.waist_joints: 2.0}
    importance = per_joint({pattern_of(names): k for names, k in stiffness.items() if names}, 0.5)
    task.rewards["posture"].parameters["importance"] = importance
    # Without it, the legs may turn outwards and the waist twist, for a little more precision.
    straight = set(anatomy.hips) - set(anatomy.swing_joints) | set(anatomy.twist_joints)
    if straight:
        chosen = joints(pattern_of(sorted(straight)))
        task.rewards["straight"] = Reward(costs.joint_deviation, -1.5, joints=chosen)


def _firm_legs(anatomy: "Anatomy") -> dict[str, Gains]:
    """Raise the gains that are too soft to place a foot in time, or to hold a heading."""
    knees = tuple(knee.name for knee in anatomy.knees)
    ankles = tuple(j for j in anatomy.leg_joints if j not in (*anatomy.hips, *knees))
    # Each group's kp as a share of the weight times the leg's length, and its kd / kp in s.
    groups = {
        "hips": (anatomy.hips, 0.625, 0.031),
        "knees": (knees, 0.77, 0.031),
        "ankles": (ankles if knees else (), 0.192, 0.05),
        "twist": (anatomy.twist_joints, 0.72, 0.033),
    }
    gains = {}
    for name, (names, share, lag_s) in groups.items():
        kp = scaled(share, anatomy.weight * anatomy.leg_length)
        if soft := [joint for joint in names if anatomy.kp(joint) < kp]:
            gains[name] = Gains(pattern_of(soft), kp, scaled(lag_s, kp), optional=True)
    return gains


def _reward_precision(task: Task, size: Size) -> None:
    for term in with_role(task.rewards, "gait").values():
        term.parameters["swing_height"] = scaled(size.length, _SWING_HEIGHT)
    task.rewards["gait"].weight = 8.0
    task.rewards["tilt"].weight = -20.0
    task.rewards["track_yaw_rate"].weight = 3.0
    task.rewards |= {
        "track_closely": Reward(velocity.track_velocity, 4.0, std=scaled(size.speed, 0.2)),
        "velocity_error": Reward(velocity.velocity_error, -4.5),
        "yaw_rate_error": Reward(velocity.yaw_rate_error, -4.5),
        # It keeps a step above the floor while the robot staggers, so that costs still guide it.
        "alive": Reward(costs.alive, 10.0),
    }


def _polish(size: Size, weight: float) -> dict[str, Reward]:
    """Costs that wait until the robot has a gait."""
    strength = weight * size.length / _GO2_WEIGHT
    return {
        "torque": Reward(effort.torque, scaled(strength**-2, -2e-4)),
        "power": Reward(effort.power, scaled(1 / strength, -5e-4)),
        "joint_acceleration": Reward(effort.joint_acceleration, -5e-7),
        "smoothness": Reward(effort.smoothness, -0.2),
        "slip": Reward(feet.slip, -0.3),
        "clearance": Reward(feet.clearance, -3.0, height=scaled(size.length, _SWING_HEIGHT)),
        "self_collision": Reward(contacts.touches_itself, -1.0, outline=contacts.body_outlines),
        "stand_still": Reward(costs.stand_still, -0.3),
    }
