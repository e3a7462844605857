"""The adjoints of an env's memory, and the tape from which its terms are differentiated."""

import itertools
from typing import Any

import numpy as np

from footfall_env_core.compiler.binding import BoundTerm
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

    def __init__(
        self, maker: Scripts, analysis: Analysis, adjoints: Adjoints, sources: dict[str, Values]
    ) -> None:
        self._maker, self._adjoints, self._sources = maker, adjoints, sources
        found = {
            term: differentiate(trace, analysis.active, adjoints.index)
            for term, trace in analysis.traces.items()
        }
        self._pullbacks = {term: each for term, each in found.items() if len(each.operations)}
        sizes = [len(each.saved) for each in self._pullbacks.values()]
        memory = maker.cells(maker.groups, maker.steps, sum(sizes)).swapaxes(0, 1)
        self._tapes = dict(
            zip(self._pullbacks, np.split(memory, np.cumsum(sizes), 2), strict=False)
        )
        most = max((each.registers for each in found.values()), default=0)
        self._registers = maker.cells(maker.launcher.threads, most)

    def save(self, term: BoundTerm) -> list[Line]:
        """The lines that save what a term's pullback reads. They run before the term."""
        places, lines, first = self._pullbacks[term].saved if term in self._tapes else [], [], 0
        for source, own in itertools.groupby(places, key=lambda place: place.source):
            offsets = np.array([(place.offset,) for place in own], Offset.dtype())
            tape, rows = self._tapes[term][:, :, first:], self._rows(term, source)
            lines.append(self._maker.line("save", Save, source=rows, offsets=offsets, tape=tape))
            first += len(offsets)
        return lines

    def pull_back(self, terms: list[BoundTerm]) -> list[Line]:
        """The lines that reverse these terms, the last one first."""
        return [
            self._maker.line(
                "interpret",
                Program,
                operations=self._pullbacks[term].operations,
                registers=self._registers,
                tape=self._tapes[term],
                adjoints=self._adjoints.cells,
            )
            for term in reversed(terms)
            if term in self._tapes
        ]

    def _rows(self, term: BoundTerm, source: str) -> Values:
        if source in (RECORD, TABLE):
            return self._sources[source]
        value = term.values[source]
        shared = value.reshape(-1) if value.ndim else term.record[source]
        return np.broadcast_to(shared, (self._maker.num_envs, len(shared)))
