"""Tidying up before a signal has its default effect."""

import os
import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from types import FrameType


def around_default_action(
    name: str, context: Callable[[], AbstractContextManager[object]], cleanup: ExitStack
) -> None:
    """Let the signal end or stop the process inside `context`, unless someone handles it."""
    number = getattr(signal, name, None)
    if number is None or threading.current_thread() is not threading.main_thread():
        return
    if signal.getsignal(number) is not signal.SIG_DFL:
        return
    owner = os.getpid()
    installed = True

    def handle(received: int, frame: FrameType | None) -> None:
        # A forked child inherits this handler, and a runner may restore it after the panel closes.
        with context() if installed and os.getpid() == owner else ExitStack():
            previous = signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
            if number != getattr(signal, "SIGTSTP", None):
                os._exit(128 + number)  # a container's first process ignores default actions
            signal.signal(number, previous)

    def uninstall() -> None:
        nonlocal installed
        installed = False
        if signal.getsignal(number) is handle:
            signal.signal(number, signal.SIG_DFL)

    cleanup.callback(uninstall)
    signal.signal(number, handle)
