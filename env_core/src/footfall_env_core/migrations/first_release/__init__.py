"""Opens the runs of 0.1, which stored neither their task nor their robot.

The files beside this one are that release's built-in tasks and robots. Never change them.
"""

import json
from pathlib import Path
from typing import Any

from footfall_env_core import registry
from footfall_env_core.built_in import is_built_in
from footfall_env_core.task import Task
from footfall_env_core.term import Observation, Term

_FOLDER = Path(__file__).parent


def task_descriptions() -> dict[str, Any]:
    descriptions: dict[str, Any] = json.loads((_FOLDER / "tasks.json").read_bytes())
    return descriptions


def robot_file(name: str) -> Path | None:
    return next((path for path in _FOLDER.glob("*.toml") if path.stem == name), None)


def manifest(folder: Path, task: str, robot: str) -> dict[str, Any]:
    """A manifest without a description, so that the task is what its builder returns."""
    located, own_robot = registry.task_file(task), Path("robot", "robot.toml")
    return {
        "task": None,
        "has_code": ":" in task,
        "builder": f"task/{located[0].name}:{located[1]}" if located else task,
        "loaded_tasks": task_descriptions(),
        "robot": str(own_robot if (folder / own_robot).exists() else robot_file(robot) or ""),
    }


def restore_defaults(task: Task) -> None:
    """Undo today's defaults in a task that a file of that release has just built."""
    task.training, task.actions.clip_targets = {}, False
    for terrain in filter(None, (task.terrain, getattr(task.evaluation, "terrain", None))):
        terrain.ramps = True


def restore_terms(task: Task) -> None:
    """Make the user's terms do what they did in that release, mistakes included."""
    from footfall_env_core.migrations.first_release.terms import with_writable_arguments

    terms: list[Term] = list(task.terms())
    if rules := task.evaluation:
        terms += [*rules.events.values(), *rules.terminations.values(), *rules.metrics.values()]
        terms += filter(None, [rules.completion])
    for term in {id(term): term for term in terms if not is_built_in(term.function)}.values():
        term.function = with_writable_arguments(term.function)
        if isinstance(term, Observation):  # It had neither field, so a parameter could take these.
            for name in term.parameters.keys() & {"history", "delay"}:
                term.parameters[name] = getattr(term, name)
                setattr(term, name, getattr(Observation, name))
