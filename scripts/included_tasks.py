"""The tasks that the included policies train on, so that they are fit for hardware.

Each keeps the senses, actions, gains and clock of the task whose name it has, so its policy runs
in that task's envs.

    uv run footfall train scripts/included_tasks.py:g1_walk --run-dir runs/g1-walk
    uv run scripts/include_policy.py runs/g1-walk g1-walk

`g1_mimic_any` is a second stage. Give it the first stage's clips, and that run as `--init`.
"""

from footfall_env_core import load_task
from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks import robust
from footfall_env_core.tasks.fitting import anatomy_of
from footfall_env_core.term import Event
from footfall_env_core.terms import motors, randomisation


def go2_walk() -> Task:
    task = load_task("go2-walk")
    robust.harden_quadruped(task, anatomy_of("go2"))
    task.events = load_task("go2-walk").events  # It can then teach on that task's commands.
    return task


def g1_walk() -> Task:
    task, anatomy = load_task("g1-walk"), anatomy_of("g1")
    robust.harden_biped(task, anatomy)
    robust.move_joints(task, anatomy)
    task.rewards["foothold"].parameters["lead_s"] = 0.26  # Its steps are quicker.
    task.rewards["yaw_rate_error"].weight = -40.0  # Its hips are softer.
    return task


def g1_mimic_any() -> Task:
    task = load_task("g1-mimic-any")
    task.physics.torque_speed_limit = True
    task.actions.max_delay_steps = 0  # The latency takes its place.
    task.randomisation["push"].parameters |= {"velocity": (0.85, 0.85, 0.2), "interval_s": (1.5, 4)}
    task.randomisation |= {
        "mass": Event(randomisation.mass, on="startup", base_scale=(0.8, 2.6), link_scale=(1, 1)),
        "gains": Event(randomisation.gains, on="startup", scale=(0.9, 1.1), shared=(0.75, 1.1)),
        "latency": Event(motors.latency, on="reset", bounds_s=(0.0, 0.025)),
        "torque_limit": Event(motors.torque_limit, on="startup", bounds=(0.75, 1.0)),
    }
    learner = {"gradient_clip": 6.0, "learning_rate": 1.2e-3, "final_learning_rate": 1e-4}
    task.training["cpu.apg.init"] = Recipe(steps=6_144_000, steps_per_clip_s=1, learner=learner)
    return task
