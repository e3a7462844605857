"""The tasks that the included walkers train on, so that they are fit for hardware.

Each keeps the senses, actions, gains and clock of the task whose name it has, so its policy runs
in that task's envs.

    uv run footfall train scripts/included_tasks.py:g1_walk --run-dir runs/g1-walk
    uv run scripts/include_policy.py runs/g1-walk g1-walk
"""

from footfall_env_core import load_task
from footfall_env_core.task import Recipe, Task
from footfall_env_core.tasks import robust
from footfall_env_core.tasks.fitting import anatomy_of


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
    task.training["cpu.apg"] |= Recipe(steps=4_505_600)
    return task
