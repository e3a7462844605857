"""Throughput and time remaining, counted from the first ingested batch."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

_SMOOTHING_S = 60.0


@dataclass(frozen=True)
class Rates:
    env_steps_per_s: float | None = None
    updates_per_s: float | None = None


class _Mark(NamedTuple):
    time: float
    env_steps: int
    updates: int


class Pace:
    """Rates between records, so that neither start-up nor a resumed count inflates them."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._window_start: _Mark | None = None
        self._latest: _Mark | None = None
        self._rates = Rates()
        # Steps and seconds decay at the same rate, so their ratio needs no warm-up correction.
        self._recent_steps = 0.0
        self._recent_s = 0.0

    def record(self, env_steps: int, updates: int) -> None:
        """Note the run's totals after a batch. The first call anchors time and counts."""
        mark = _Mark(self._clock(), env_steps, updates)
        if self._latest is None:
            self._window_start = mark
        else:
            seconds = mark.time - self._latest.time
            kept = math.exp(-seconds / _SMOOTHING_S)
            self._recent_steps = kept * self._recent_steps + env_steps - self._latest.env_steps
            self._recent_s = kept * self._recent_s + seconds
        self._latest = mark

    def window(self) -> Rates:
        """Rates since the previous window, which are repeated if nothing was recorded since."""
        start, end = self._window_start, self._latest
        if start is not None and end is not None and end.time > start.time:
            seconds = end.time - start.time
            self._rates = Rates(
                (end.env_steps - start.env_steps) / seconds, (end.updates - start.updates) / seconds
            )
            self._window_start = end
        return self._rates

    def eta_s(self, remaining_steps: int) -> float | None:
        """Seconds left at the rate of the last minute or so."""
        if remaining_steps <= 0:
            return 0.0
        if self._recent_steps <= 0 or self._recent_s <= 0:
            return None
        return remaining_steps * self._recent_s / self._recent_steps
