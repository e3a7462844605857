"""Walking that is meant for a real robot: late senses, imperfect motors and hard pushes."""

from footfall_env_core.physics import Physics
from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks.fitting import Size
from footfall_env_core.tasks.walk import following_commands
from footfall_env_core.term import Event, Hook, Observation, Reward
from footfall_env_core.terms import (
    contacts,
    costs,
    curricula,
    effort,
    feet,
    motors,
    randomisation,
    velocity,
)

_FILTERED = ("ang_vel", "gravity", "joint_vel")  # A robot filters these, which makes them late.
_SWING_HEIGHT = 0.07


def go2_walk_robust() -> Task:
    """Unitree Go2 follows commands of up to 2 m/s, through latency, weak motors and pushes."""
    task = following_commands("go2", Size())
    task.events["command"].parameters |= {"limits": (2.0, 0.8, 1.2), "standing_chance": 0.25}
    _add_hardware_faults(task)
    _reward_precision(task)
    polish = _polish()
    task.rewards |= polish
    weights = tuple(f"rewards.{name}.weight" for name in polish)
    pushes = ("randomisation.push.velocity",)
    task.hooks = {
        "command_share": Hook(curricula.widen_commands, tolerance=0.45),
        "cost_share": Hook(curricula.ramp, settings=weights, after_steps=800, over_steps=2000),
        "push_share": Hook(curricula.ramp, settings=pushes, over_steps=1500, first_share=0.3),
    }
    task.training["cpu.apg"] = Recipe(
        num_envs=128,
        steps=2_048_000,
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
    return task


def _add_hardware_faults(task: Task) -> None:
    task.physics = Physics(dt=0.005, collisions="all", torque_speed_limit=True)
    task.actions.max_delay_steps = 0  # The latency takes its place.
    task.randomisation["friction"].parameters["bounds"] = (0.25, 1.25)
    task.randomisation["mass"].parameters["base_scale"] = (0.7, 1.6)
    task.randomisation["gains"].parameters["scale"] = (0.7, 1.3)
    task.randomisation["push"].parameters |= {"interval_s": (1.5, 4.5), "velocity": (1.9, 1.9, 0.0)}
    task.randomisation |= {
        "latency": Event(motors.latency, on="reset", bounds_s=(0.0, 0.02)),
        "joint_friction": Event(motors.joint_friction, on="startup", bounds=(0.0, 0.2)),
        "joint_damping": Event(motors.joint_damping, on="startup", bounds=(0.0, 0.05)),
        "armature": Event(motors.armature, on="startup", bounds=(0.7, 1.5)),
        "torque_limit": Event(motors.torque_limit, on="startup", bounds=(0.6, 1.0)),
        "joint_zero": Event(randomisation.joint_zero, on="startup", offset=0.02),
    }
    task.observations["motors"] = Observation(motors.motor_dynamics, privileged=True)
    for name in _FILTERED:
        task.observations[name].delay = (0, 1)
    # From its history, the policy can tell which robot it has drawn.
    for name in (*_FILTERED, "joint_offsets", "last_action"):
        task.observations[name].history = 4


def _reward_precision(task: Task) -> None:
    task.rewards["gait"].parameters["swing_height"] = _SWING_HEIGHT
    task.rewards["gait"].weight = 8.0
    task.rewards["tilt"].weight = -20.0
    task.rewards["track_yaw_rate"].weight = 3.0
    task.rewards |= {
        "track_closely": Reward(velocity.track_velocity, 4.0, std=0.2),
        "velocity_error": Reward(velocity.velocity_error, -4.5),
        "yaw_rate_error": Reward(velocity.yaw_rate_error, -4.5),
        # It keeps a step above the floor while the robot staggers, so that costs still guide it.
        "alive": Reward(costs.alive, 10.0),
    }


def _polish() -> dict[str, Reward]:
    """Costs that wait until the robot has a gait."""
    return {
        "torque": Reward(effort.torque, -2e-4),
        "power": Reward(effort.power, -5e-4),
        "joint_acceleration": Reward(effort.joint_acceleration, -5e-7),
        "smoothness": Reward(effort.smoothness, -0.2),
        "slip": Reward(feet.slip, -0.3),
        "clearance": Reward(feet.clearance, -3.0, height=_SWING_HEIGHT),
        "self_collision": Reward(contacts.touches_itself, -1.0, outline=contacts.body_outlines),
        "stand_still": Reward(costs.stand_still, -0.3),
    }
