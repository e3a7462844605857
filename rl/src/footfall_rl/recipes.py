"""Picks a task's training defaults for a preset and an algorithm."""

from typing import Any

from footfall_env_core.task import Task
from footfall_rl.algorithms import find_algorithm


def recipe_defaults(task: Task, preset: str, algo: str | None) -> dict[str, Any]:
    """Dotted settings, with "algo" among them. `algo` is the user's choice, if there is one."""
    defaults = {"algo": "ppo"} | task.training.get("all", {}) | task.training.get(preset, {})
    algo = algo or defaults["algo"]
    tuned_as = find_algorithm(algo).recipe  # A variant of PPO starts from what was tuned for PPO.
    defaults |= task.training.get(f"{preset}.{tuned_as}", {})
    return defaults | task.training.get(f"{preset}.{algo}", {}) | {"algo": algo}
