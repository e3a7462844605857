"""Turns Ctrl-C, SIGTERM and SIGHUP into a request to stop at the next safe point."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from footfall_console.interrupts import interrupts_kept

# torchrun and uv forward a Ctrl-C that we also get directly. That is not a second press.
_SAME_REQUEST_S = 1.0


def _stop_signals() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []
    # Under nohup, SIGHUP is ignored and the run is meant to outlive its terminal.
    hangs_up = hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    numbers = [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hangs_up else [])]
    # A handler that Python did not install, such as an embedding program's, cannot be put back.
    return [number for number in numbers if signal.getsignal(number) is not None]


class StopRequest:
    """Handles the signals. Until `defer` there is nothing to save, so one interrupts at once."""

    def __init__(self) -> None:
        self._requested_at: float | None = None
        self._deferring = self._has_interrupted = False
        self._cleanup = ExitStack()

    def is_set(self) -> bool:
        return self._requested_at is not None

    def defer(self, deferring: bool = True) -> None:
        self._deferring = deferring
        if not deferring and self.is_set():
            raise KeyboardInterrupt

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Put off a stop until the block has ended."""
        self.defer()
        yield
        self.defer(False)

    def __enter__(self) -> Self:
        self._cleanup.enter_context(interrupts_kept(lambda: self._has_interrupted))
        for number in _stop_signals():
            self._cleanup.callback(signal.signal, number, signal.signal(number, self._handle))
        return self

    def __exit__(self, *error: Any) -> None:
        self._cleanup.__exit__(*error)

    def _handle(self, number: int, _: object) -> None:
        now = time.monotonic()
        if self._requested_at is None:
            self._requested_at, interrupts = now, not self._deferring
        else:
            interrupts = number == signal.SIGINT and now - self._requested_at > _SAME_REQUEST_S
        if interrupts:
            self._has_interrupted = True
            raise KeyboardInterrupt
