"""What a real robot brings: latency, imperfect motors, other loads and floors, and hard pushes."""

from typing import TYPE_CHECKING

from footfall_env_core.physics import Physics
from footfall_env_core.task import Task
from footfall_env_core.tasks.fitting import scaled, size_of, times
from footfall_env_core.term import Event, Observation
from footfall_env_core.terms import motors, randomisation

if TYPE_CHECKING:
    from footfall_env_core.scene.anatomy import Anatomy

_HEAVIEST_PAYLOAD = 0.23  # of the whole robot's mass, on its base
# The most dry friction, as a share of a motor's torque. Unitree's data gives G1's legs 1.8%, and
# a fit to a real Go2's log gives its knees 2.4%, and its hips 0.5 N m s of damping.
_FRICTION_SHARE, _MOST_DAMPING = 0.027, 0.6
_SHARED = 0.85  # of those draws: a robot's joints are alike, and its model has none of either


def add_hardware_faults(task: Task, anatomy: "Anatomy") -> None:
    """Randomise a walking task as widely as real robots differ from their models."""
    size, model, is_biped = size_of(anatomy), anatomy.scene.model, anatomy.is_biped
    has_speeds = anatomy.scene.robot.has_speeds
    task.physics = Physics(dt=0.005, collisions="all", torque_speed_limit=has_speeds)
    task.actions.max_delay_steps = 0  # The latency takes its place.
    trunk_mass = model.body_mass[1 + anatomy.scene.trunk]
    heaviest = max(1 + _HEAVIEST_PAYLOAD * model.body_mass.sum() / trunk_mass, 1.6)
    # Two feet cannot catch as much as four, and learn less from what they cannot catch.
    push, weakest = (1.1, 0.7) if is_biped else (1.9, 0.6)
    drawn = task.randomisation
    drawn["friction"].parameters["bounds"] = (0.35, 1.0) if is_biped else (0.25, 1.25)
    drawn["mass"].parameters["base_scale"] = (0.7, round(float(heaviest), 1))
    drawn["gains"].parameters |= {"scale": (0.85, 1.15), "shared": (weakest, 1.1)}
    drawn["push"].parameters["interval_s"] = (1.2, 3.6) if is_biped else (1.5, 4.5)
    drawn["push"].parameters["velocity"] = times(size.speed, push, push, 0.0)
    friction = (0.0, scaled(_FRICTION_SHARE, float(model.actuator_forcerange.max())))
    damping = (0.0, scaled(size.touch, _MOST_DAMPING))
    drawn |= {
        "latency": Event(motors.latency, on="reset", bounds_s=(0.0, 0.028 if is_biped else 0.025)),
        "joint_friction": Event(
            motors.joint_friction, on="startup", bounds=friction, shared=_SHARED, per_motor=True
        ),
        "joint_damping": Event(
            motors.joint_damping, on="startup", bounds=damping, shared=_SHARED, per_motor=is_biped
        ),
        "armature": Event(motors.armature, on="startup", bounds=(0.7, 1.5)),
        "torque_limit": Event(motors.torque_limit, on="startup", bounds=(weakest, 1.0)),
        "joint_zero": Event(randomisation.joint_zero, on="startup", offset=0.02),
    }


def add_history(task: Task, frames: dict[str, int]) -> None:
    """From its last few readings, the policy can tell which robot it has drawn."""
    task.observations["motors"] = Observation(motors.motor_dynamics, privileged=True)
    for name, count in frames.items():
        task.observations[name].history = count
