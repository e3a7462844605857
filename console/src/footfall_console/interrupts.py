"""Keeps an interrupt from turning into another error on its way up."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn


@contextmanager
def interrupts_kept(was_interrupted: Callable[[], bool]) -> Iterator[None]:
    """Turn any error that follows an interrupt back into `KeyboardInterrupt`.

    An extension module that is interrupted as it loads raises `ImportError` in its place, and a
    destructor or a callback prints it as a traceback.
    """
    report = sys.unraisablehook

    def report_others(unraisable: "sys.UnraisableHookArgs") -> None:
        if not issubclass(unraisable.exc_type, KeyboardInterrupt):
            report(unraisable)

    sys.unraisablehook = report_others
    try:
        yield
    except Exception as error:
        if was_interrupted():
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = report


@contextmanager
def ctrl_c_kept() -> Iterator[None]:
    """`interrupts_kept`, for Python's own handling of Ctrl-C."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    presses: list[int] = []

    def interrupt(number: int, _: object) -> NoReturn:
        presses.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        with interrupts_kept(lambda: bool(presses)):
            yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
