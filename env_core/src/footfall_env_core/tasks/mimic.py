"""Follow motion clips, in a task that is built to learn fast and to deploy."""

from footfall_env_core.task import Task
from footfall_env_core.tasks.track import _PUSH, g1_track
from footfall_env_core.term import Reward
from footfall_env_core.terms import tracking


def g1_mimic() -> Task:
    """Unitree G1 follows motion clips, in an easier task that a CPU can learn."""
    task = g1_track()
    del task.training["cpu"]  # the note that points here
    task.physics.dt = 0.02 / 3
    task.events["aim_at_reference"].enabled = True
    # Without these, standing still scores nearly as well as stepping.
    task.rewards["feet"].enabled = task.terminations["foot_height"].enabled = True
    task.rewards["body_positions"] = Reward(tracking.track_body_positions, 4.0, std=0.07)
    task.rewards["action_rate"].weight = -0.03
    # Learning to recover from the published disturbances would take most of the steps.
    task.noise_scale = 0.3
    gentle = {name: tuple(0.25 * limit for limit in limits) for name, limits in _PUSH.items()}
    task.randomisation["push"].parameters |= gentle
    task.events["start"].parameters |= gentle | {"rotation": (0.03, 0.03, 0.1), "joint_pos": 0.03}
    return task
