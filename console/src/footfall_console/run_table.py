"""The progress of many runs: one live table on a terminal, and plain lines elsewhere."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import Enum
from typing import TextIO

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from footfall_console.display import is_capable
from footfall_console.formatting import count, duration, number, percent
from footfall_console.panel import styles
from footfall_console.plain_log import PROGRESS_PERIOD_S, warning_text, write_line
from footfall_console.stats import Stats
from footfall_console.text import printable

_FRAME_S = 0.25
_OTHER_LINES = 4  # the table's heading and footer, and room for a warning


class State(Enum):
    """In the order of their claim to a row, when not all fit."""

    RUNNING = "running"
    FAILED = "failed"
    STOPPED = "stopped"
    WAITING = "waiting"
    DONE = "done"


_STYLES = {State.FAILED: styles.BAD, State.DONE: styles.GOOD, State.WAITING: styles.FAINT}


@dataclass
class Row:
    name: str
    state: State = State.WAITING
    note: str = ""  # the phase that it is in, or why it failed
    stats: Stats | None = None


class RunTable:
    """Writes a line as each run ends, and one on those under way every few seconds."""

    def __init__(self, names: Sequence[str], stream: TextIO) -> None:
        self._rows = {name: Row(name) for name in names}
        self._stream, self._warned = stream, set[str]()
        self._started = self._shown_at = time.monotonic()

    @property
    def rows(self) -> list[Row]:
        return list(self._rows.values())

    def set_state(self, name: str, state: State, note: str) -> None:
        row = self._rows[name]
        row.state, row.note = state, note
        if state is not State.RUNNING:
            self._ended(row)

    def update(self, name: str, stats: Stats) -> None:
        self._rows[name].stats = stats

    def warn(self, name: str, text: str) -> None:
        """Show a run's warning, unless another run has given the same."""
        if text not in self._warned:
            self._warned.add(text)
            self._print(warning_text(f"{name}: {text}"))

    def refresh(self) -> None:
        if time.monotonic() - self._shown_at >= PROGRESS_PERIOD_S:
            self._shown_at = time.monotonic()
            running = (row for row in self.rows if row.state is State.RUNNING)
            parts = (
                f"{row.name}: {row.note or percent(row.stats.progress if row.stats else 0)}"
                for row in running
            )
            self._print(printable(" | ".join([self._totals(), *parts])))

    def _ended(self, row: Row) -> None:
        cause = f": {row.note}" if row.note else ""
        self._print(printable(f"{self._totals()} | {row.name} {row.state.value}{cause}"))

    def _totals(self) -> str:
        states = Counter(row.state for row in self.rows)
        counts = ", ".join(f"{states[state]} {state.value}" for state in State if states[state])
        return f"[{duration(time.monotonic() - self._started):>7}] {counts}"

    def _print(self, line: str) -> None:
        write_line(self._stream, line)


class _LiveTable(RunTable):
    """The terminal may hang up at any time, and the runs must still be able to save."""

    def __init__(self, names: Sequence[str], stream: TextIO) -> None:
        super().__init__(names, stream)
        self.live = Live(console=Console(file=stream), auto_refresh=False, transient=True)

    def refresh(self) -> None:
        if time.monotonic() - self._shown_at >= _FRAME_S:
            self._shown_at = time.monotonic()
            with suppress(OSError):
                self.live.update(Group(self._table(), Text(self._totals())), refresh=True)

    def _ended(self, row: Row) -> None:
        pass

    def _print(self, line: str) -> None:
        with suppress(OSError):
            self.live.console.print(Text(line))

    def _table(self) -> Table:
        table = Table(
            Column("run", no_wrap=True, max_width=self.live.console.width * 2 // 5),
            Column("", width=10),
            *(Column(name, justify="right", width=7) for name in ("steps/s", "return", "ETA")),
            Column("", no_wrap=True, ratio=1),
            box=None,
            expand=True,
            pad_edge=False,
            header_style=styles.HEADING,
        )
        by_claim = sorted(self.rows, key=lambda row: list(State).index(row.state))
        shown = {row.name for row in by_claim[: max(1, self.live.console.height - _OTHER_LINES)]}
        for row in (row for row in self.rows if row.name in shown):
            stats, is_running = row.stats or Stats(0), row.state is State.RUNNING
            figures = (
                count(stats.env_steps_per_s),
                number(stats.episode_return),
                duration(stats.eta_s) * is_running,
            )
            table.add_row(
                Text(printable(row.name)),
                ProgressBar(
                    1, stats.progress or 0, complete_style=styles.ACCENT, finished_style=styles.GOOD
                ),
                *(figures if row.stats else ("", "", "")),
                Text(printable(row.note or row.state.value), _STYLES.get(row.state, "")),
            )
        return table


@contextmanager
def open_run_table(title: str, names: Sequence[str], stream: TextIO) -> Iterator[RunTable]:
    write_line(stream, printable(title))
    if not (stream.isatty() and is_capable(stream)):
        yield RunTable(names, stream)
        return
    table = _LiveTable(names, stream)
    table.live.start()
    try:
        yield table
    finally:
        with suppress(OSError):
            table.live.stop()
