"""Upgrades the task of a run that an earlier release stored."""

import copy
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from footfall_env_core.physics import Terrain
from footfall_env_core.settings import Strict
from footfall_env_core.task import Task, structure
from footfall_env_core.term import Term


def upgrade_description(description: Any) -> Any:
    """Give each field that has been added since, with a safer default, its earlier value."""
    description = copy.deepcopy(description)
    description["fields"]["actions"]["fields"].setdefault("clip_targets", False)
    _keep_ramps(description)
    return description


def _keep_ramps(part: Any) -> None:
    """Up to 0.2, the faces of stairs and obstacles were ramps."""
    if isinstance(part, dict) and part.get("class") == "Terrain":
        part["fields"].setdefault("ramps", True)
    elif isinstance(part, dict) and "class" in part:
        for value in part["fields"].values():
            _keep_ramps(value)


def run_stored_file(build: Callable[[], Task]) -> Task:
    """Run a stored task file without the checks in today's constructors, which it may predate."""
    from unittest.mock import patch

    with ExitStack() as stack:
        for owner, name, unchecked in (
            (Strict, "__setattr__", object.__setattr__),
            (Terrain, "__new__", lambda kind, *_, **__: object.__new__(kind)),
            (Task, "__post_init__", lambda _: None),
            (Term, "_check_definition", lambda _: None),
            (structure, "check_structure", lambda _: None),
        ):
            stack.enter_context(patch.object(owner, name, unchecked))
        return build()
