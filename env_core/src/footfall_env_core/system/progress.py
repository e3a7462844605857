"""Lets slow start-up work say what it is doing, to the display if there is one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Listener = Callable[[str], AbstractContextManager[object]]

_listener: ContextVar[Listener] = ContextVar("phase_listener", default=nullcontext)


def phase(text: str) -> AbstractContextManager[object]:
    """Mark a block that may take seconds or minutes."""
    return _listener.get()(text)


@contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
