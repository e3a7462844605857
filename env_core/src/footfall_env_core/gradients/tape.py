"""The adjoints of an env's memory, and the tape from which its terms are differentiated."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from footfall_env_core.compiler.binding import BoundTerm
from footfall_env_core.env.array_env import ArrayEnv
from footfall_env_core.gradients.analysis import Analysis
from footfall_env_core.gradients.kernel.interpreter import Program
from footfall_env_core.gradients.kernel.routines import Offset, Save
from footfall_env_core.gradients.pullbacks import differentiate
from footfall_env_core.gradients.scripts import Line, Scripts
from footfall_env_core.gradients.tracing.memory import RECORD, TABLE, Place
from footfall_env_core.state import EnvRecords, Values


class Adjoints:
    """A cell for every four bytes of an env's record, its table and the engine's state."""

    def __init__(self, maker: Scripts, records: EnvRecords, table: Values) -> None:
        self._layout: Any = records.array.dtype
        self._table_start = self._layout.itemsize // 4
        state_start = self._table_start + table.shape[1]
        state_size = records["qpos"].shape[1] + records["qvel"].shape[1]
        self.cells = maker.cells(maker.groups, state_start + state_size)
        self.of_state = self.cells[:, state_start:]

    def index(self, place: Place) -> int:
        return int(place.offset // 4 + (self._table_start if place.source == TABLE else 0))

    def of_field(self, name: str) -> Values:
        dtype, offset = self._layout.fields[name]
        return self.cells[:, offset // 4 : (offset + dtype.itemsize) // 4]

    def of_columns(self, columns: slice) -> Values:
        return self.cells[:, self._table_start :][:, columns]


class Tape:
    """Keeps only what each term's derivative reads, as it was just before the term ran."""

    def __init__(self, env: ArrayEnv, maker: Scripts, analysis: Analysis) -> None:
        self.adjoints = adjoints = Adjoints(maker, env.records, env._table)
        self._traces = analysis.traces  # which must outlive their pullbacks
        pullbacks = {
            term: differentiate(trace, analysis.active, adjoints.index)
            for term, trace in analysis.traces.items()
        }
        slots = sum(len(each.saved) for each in pullbacks.values())
        tape = maker.cells(maker.groups, maker.steps, slots).swapaxes(0, 1)
        most = max((each.registers for each in pullbacks.values()), default=0)
        registers = maker.cells(maker.launcher.threads, most)
        # The lines that run before a term, and save what its pullback reads.
        self.saves: dict[BoundTerm, list[Line]] = defaultdict(list)
        self._reverses: dict[BoundTerm, Line] = {}
        for term, (operations, saved, _) in pullbacks.items():
            if len(operations):
                memory = {"registers": registers, "tape": tape, "adjoints": adjoints.cells}
                reverse = maker.line("interpret", Program, operations=operations, **memory)
                self._reverses[term] = reverse
            for source, places in itertools.groupby(saved, key=lambda place: place.source):
                offsets = np.array([(place.offset,) for place in places], Offset.dtype())
                rows = _rows(env, term, source)
                save = maker.line("save", Save, source=rows, offsets=offsets, tape=tape)
                self.saves[term].append(save)
                tape = tape[:, :, len(offsets) :]

    def pull_back(self, terms: list[BoundTerm]) -> list[Line]:
        """The lines that reverse these terms, the last one first."""
        return [self._reverses[term] for term in reversed(terms) if term in self._reverses]


def _rows(env: ArrayEnv, term: BoundTerm, source: str) -> Values:
    """The memory that a `Place`'s source names, with a row for each env."""
    if source in (RECORD, TABLE):
        return env.records.bytes if source == RECORD else env._table
    value = term.values[source]
    shared = value.reshape(-1) if value.ndim else term.record[source]
    return np.broadcast_to(shared, (env.num_envs, len(shared)))
