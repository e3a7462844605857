"""The built-in tasks and robots as first released. Never change the files beside this one.

That release's runs stored neither, so they open with these.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from footfall_env_core import leniency
from footfall_env_core.built_in import is_built_in
from footfall_env_core.task import Task

_FOLDER = Path(__file__).parent


def task_descriptions() -> dict[str, Any]:
    descriptions: dict[str, Any] = json.loads((_FOLDER / "tasks.json").read_bytes())
    return descriptions


def robot_file(name: str) -> Path | None:
    return next((path for path in _FOLDER.glob("*.toml") if path.stem == name), None)


def restore_defaults(task: Task) -> None:
    """Undo today's defaults in a task that a user's file of that release has just built."""
    task.actions.clip_targets = False


def build_as_released(build: Callable[[], Task]) -> Task:
    """The task with whatever mistakes that release let through, since it trained with them."""
    with leniency.exempting_all():
        task = build()
    leniency.exempt(task)
    restore_defaults(task)
    terms = list(task.terms())
    if rules := task.evaluation:
        terms += [*rules.events.values(), *rules.terminations.values(), *rules.metrics.values()]
        terms += [rules.completion] if rules.completion else []
    for term in terms:
        # Built-in terms pass the checks, and so share their compiled code with new runs.
        if not is_built_in(term.function):
            leniency.exempt(term)
    return task
