"""The long phases under way, such as compiling, how long each has taken, and how far it is."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from footfall_console.formatting import duration
from footfall_console.text import printable

_BAR_WIDTH = 20

ShowProgress = Callable[[int, int], None]  # of (done, total)


@dataclass(eq=False)
class _Phase:
    text: str
    started: float
    progress: tuple[int, int] = (0, 0)

    def show_progress(self, done: int, total: int) -> None:
        self.progress = done, total

    def describe(self, now: float) -> str:
        (done, total), elapsed = self.progress, now - self.started
        if not total:
            return f"{self.text} ({duration(elapsed)})"
        bar = ("#" * (_BAR_WIDTH * done // total)).ljust(_BAR_WIDTH, "-")
        eta = f", ETA {duration(elapsed * (total - done) / done)}" if done else ""
        return f"{self.text} [{bar}] {done:,}/{total:,} ({duration(elapsed)}{eta})"


class Phases:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._open: list[_Phase] = []

    @contextmanager
    def track(self, text: str, report: Callable[[str], None]) -> Iterator[ShowProgress]:
        """Keep a phase open, then report how it ended."""
        self._open.append(phase := _Phase(printable(text), self._clock()))
        outcome = "stopped after"
        try:
            yield phase.show_progress
            outcome = "done in"
        finally:
            self._open.remove(phase)
            report(f"{phase.text}: {outcome} {duration(self._clock() - phase.started)}")

    def describe(self) -> str:
        """The open phases from the outermost in, or an empty string."""
        now = self._clock()
        return " > ".join(phase.describe(now) for phase in tuple(self._open))
