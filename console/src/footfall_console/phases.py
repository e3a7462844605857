"""The long phases under way, such as compiling, and how long each has taken."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from footfall_console.formatting import duration
from footfall_console.text import printable


@dataclass(eq=False)
class _Phase:
    text: str
    started: float


class Phases:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._open: list[_Phase] = []

    @contextmanager
    def track(self, text: str, report: Callable[[str], None]) -> Iterator[None]:
        """Keep a phase open, then report how it ended."""
        phase = _Phase(printable(text), self._clock())
        self._open.append(phase)
        outcome = "stopped after"
        try:
            yield
            outcome = "done in"
        finally:
            self._open.remove(phase)
            report(f"{phase.text}: {outcome} {duration(self._clock() - phase.started)}")

    def describe(self) -> str:
        """The open phases from the outermost in, or an empty string."""
        now = self._clock()
        return " > ".join(f"{p.text} ({duration(now - p.started)})" for p in tuple(self._open))
