"""What setting a task's fields by dotted path entails, beyond the values themselves."""

from collections.abc import Iterable, Mapping
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Gains
from footfall_env_core.task import Task
from footfall_env_core.term import with_role

_INHERITED_DT = "_inherited_dt"


def add_gains(task: Task, values: Mapping[str, Any], prefix: str = "") -> None:
    """Add an entry to the task's gains for each new name among these dotted settings."""
    for path in values:
        if not path.startswith(f"{prefix}gains."):
            continue
        entry, _, _ = path.rpartition(".")
        name = entry.removeprefix(f"{prefix}gains").lstrip(".")
        if name.replace("-", "_") in (known.replace("-", "_") for known in task.gains):
            continue
        if not name or f"{entry}.joints" not in values:
            entry = entry if name else f"{entry}.NAME"
            known = f" The task's own entries are: {', '.join(task.gains)}." if task.gains else ""
            raise InputError(
                f"{path} names no entry of the task's gains. To add one, set {entry}.joints to a "
                f"pattern such as '.*', with {entry}.kp, {entry}.kd or both.{known}"
            )
        task.gains[name] = Gains(str(values[f"{entry}.joints"]))


def mark_inherited_dt(task: Task) -> None:
    """Note that `physics.dt` came with a task for flat ground, and is not its user's choice."""
    vars(task)[_INHERITED_DT] = None if task.terrain.is_rough else task.physics.dt


def implied_settings(task: Task, given: Iterable[str], prefix: str = "") -> dict[str, Any]:
    """The changes that a new task's other settings call for. `given` names the user's own.

    An inherited physics step is shortened for rough ground, and pushes come due within episodes.
    """
    physics, inherited = task.physics, vars(task).pop(_INHERITED_DT, None)
    implied: dict[str, Any] = {}
    is_chosen = physics.dt != inherited or any(name.endswith("physics.dt") for name in given)
    if task.terrain.is_rough and not is_chosen and physics.standard_dt < physics.dt:
        implied[f"{prefix}physics.dt"] = physics.standard_dt
    for section in ("events", "randomisation"):
        for name, event in with_role(getattr(task, section), "pushes").items():
            interval = event.parameters["interval_s"]
            if not callable(interval) and min(interval) >= task.episode_s:
                implied[f"{prefix}{section}.{name}.start_midway"] = True
    return implied
