"""Lets flags add an entry to a task's gains, where other flags only change what a task has."""

from collections.abc import Mapping
from typing import Any

from footfall_env_core.errors import InputError
from footfall_env_core.physics import Gains
from footfall_env_core.task import Task


def add_gains(task: Task, values: Mapping[str, Any], prefix: str = "") -> None:
    """Make an entry for each new name among these dotted settings. They then set its values."""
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
