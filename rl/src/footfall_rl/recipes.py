"""Picks a task's training defaults for a preset and an algorithm."""

from typing import Any

from footfall_env_core.task import Task


def recipe_defaults(task: Task, preset: str, algo: str | None) -> dict[str, Any]:
    """Dotted settings, with "algo" among them. `algo` is the user's choice, if there is one."""
    defaults = {"algo": "ppo"} | task.training.get("all", {}) | task.training.get(preset, {})
    algo = algo or defaults["algo"]
    return defaults | task.training.get(f"{preset}.{algo}", {}) | {"algo": algo}
