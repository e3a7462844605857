"""The long phases under way, such as compiling, and how long each has taken."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from footfall_console.formatting import duration
from footfall_console.text import printable


class Phases:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._open: list[tuple[str, float]] = []  # each one's text, and when it started

    @contextmanager
    def track(self, text: str, report: Callable[[str], None]) -> Iterator[None]:
        """Keep a phase open, then report how it ended."""
        text, started = printable(text), self._clock()
        self._open.append((text, started))
        outcome = "stopped after"
        try:
            yield
            outcome = "done in"
        finally:
            self._open.remove((text, started))
            report(f"{text}: {outcome} {duration(self._clock() - started)}")

    def describe(self) -> str:
        """The open phases from the outermost in, or an empty string."""
        now = self._clock()
        return " > ".join(f"{text} ({duration(now - start)})" for text, start in tuple(self._open))
