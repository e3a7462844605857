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

_SENSORS = ("ang_vel", "gravity", "joint_offsets", "joint_vel")
_SWING_HEIGHT = 0.07


def go2_walk_robust() -> Task:
    """Unitree Go2 follows commands of up to 2 m/s, through latency, weak motors and pushes."""
    task = following_commands("go2", Size())
    task.physics = Physics(dt=0.005, collisions="all", torque_speed_limit=True)
    task.actions.max_delay_steps = 0
    task.events["command"].parameters |= {"limits": (2.0, 0.8, 1.2), "standing_chance": 0.15}
    for name in _SENSORS:
        task.observations[name].delay = (0, 1)
    for name in (*_SENSORS, "last_action"):
        task.observations[name].history = 3
    task.randomisation["friction"].parameters["bounds"] = (0.25, 1.25)
    task.randomisation["mass"].parameters["base_scale"] = (0.85, 1.8)
    task.randomisation["gains"].parameters["scale"] = (0.7, 1.2)
    task.randomisation["push"].parameters |= {"interval_s": (2.0, 6.0), "velocity": (1.5, 1.8, 0.0)}
    task.randomisation |= {
        "latency": Event(motors.latency, on="reset", bounds_s=(0.0, 0.025)),
        "joint_friction": Event(motors.joint_friction, on="startup", bounds=(0.0, 0.4)),
        "joint_damping": Event(motors.joint_damping, on="startup", bounds=(0.0, 0.1)),
        "armature": Event(motors.armature, on="startup", bounds=(0.7, 1.5)),
        "torque_limit": Event(motors.torque_limit, on="startup", bounds=(0.6, 1.0)),
        "joint_zero": Event(randomisation.joint_zero, on="startup", offset=0.02),
    }
    task.observations["motors"] = Observation(motors.motor_dynamics, privileged=True)
    task.rewards["gait"].parameters["swing_height"] = _SWING_HEIGHT
    task.rewards["track_yaw_rate"].weight = 2.0
    polish = {
        "torque": Reward(effort.torque, -3e-4),
        "power": Reward(effort.power, -1e-3),
        "joint_acceleration": Reward(effort.joint_acceleration, -5e-7),
        "smoothness": Reward(effort.smoothness, -0.01),
        "slip": Reward(feet.slip, -0.3),
        "swing_height": Reward(feet.swing_height, -1.0, height=_SWING_HEIGHT),
        "self_collisions": Reward(contacts.self_collisions, -0.5),
        "stand_still": Reward(costs.stand_still, -0.3),
    }
    task.rewards |= polish | {
        "track_closely": Reward(velocity.track_velocity, 2.0, std=0.15),
        "track_roughly": Reward(velocity.track_velocity, 2.0, std=1.0),
    }
    weights = tuple(f"rewards.{name}.weight" for name in polish)
    task.hooks = {
        "command_share": Hook(curricula.widen_commands, tolerance=0.35),
        "cost_share": Hook(curricula.ramp, settings=weights, after_steps=500, over_steps=2500),
        "push_share": Hook(
            curricula.ramp,
            settings=("randomisation.push.velocity",),
            over_steps=2000,
            first_share=0.3,
        ),
    }
    task.training["cpu.ppo"] = Recipe(
        num_envs=512,
        steps=4_096_000,
        learner={
            "rollout_steps": 16,
            "gamma": 0.97,
            "gae_lambda": 0.8,
            "clip": 0.2,
            "entropy_bonus": 0.003,
            "precision": "auto",
            "learning_rate": 2e-3,
            "final_learning_rate": 1e-4,
            "max_kl": 0.03,
        },
    )
    return task
