"""Notices what a task's hooks change behind the back of its gradient.

A hook may change any weight or float parameter, but not a parameter that began as a whole number.
What it writes to the envs counts as a constant, with a warning if it also reads their state.
"""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from footfall_env_core.built_in import is_built_in
from footfall_env_core.compiler.sources import names_mentioned
from footfall_env_core.errors import InputError
from footfall_env_core.gradients.analysis import Analysis
from footfall_env_core.state import PUBLISHED, EnvRecords
from footfall_env_core.task import Task
from footfall_env_core.term import enabled


class HookWatch:
    """Checks what hooks have written, since they are plain Python and cannot be traced."""

    def __init__(self, task: Task, analysis: Analysis, records: EnvRecords) -> None:
        self._records = records
        # Tracing takes these for constants, since they may be indices or the lengths of loops.
        self._whole_numbers = {
            (term, name): term.values[name].copy()
            for term in analysis.traces
            for name in term.term.parameters
            if term.values[name].dtype.kind != "f" and task.hooks
        }
        functions = [hook.function for hook in enabled(task.hooks).values()]
        own = [each for each in functions if not is_built_in(each)]
        mentioned = set(records.names) & {name for each in own for name in names_mentioned(each)}
        writable = sorted(name for name in mentioned - PUBLISHED if records[name].dtype.kind == "f")
        self._watched = writable if mentioned & analysis.active_fields else []

    @contextmanager
    def around_hooks(self) -> Iterator[None]:
        before = {name: self._records[name].copy() for name in self._watched}
        yield
        for name, values in before.items():
            if not np.array_equal(values, self._records[name], equal_nan=True):
                self._watched.remove(name)
                warnings.warn(
                    f"a hook has written env.{name}, which gradients take for a constant. If that "
                    "follows from the robot's state or its action, write it in an event.",
                    stacklevel=2,
                )
        for (term, name), traced in self._whole_numbers.items():
            if not np.array_equal(term.values[name], traced):
                raise InputError(
                    f"a hook has changed {name} of {term.location}, which began as a whole number, "
                    "so that its gradient would be wrong. Start it as a float, such as 1.0."
                )
