"""Lets slow start-up work say what it is doing, to the display if there is one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

# It gets a phase's text. To show a bar, its context gives a function of (done, total).
Listener = Callable[[str], AbstractContextManager[object]]

_listener: ContextVar[Listener] = ContextVar("phase_listener", default=nullcontext)
_on_note: ContextVar[Callable[[str], None] | None] = ContextVar("note_listener", default=None)


def phase(text: str) -> AbstractContextManager[object]:
    """Mark a block that may take seconds or minutes."""
    return _listener.get()(text)


@contextmanager
def counted_phase(text: str, total: int) -> Iterator[Callable[[], None]]:
    """A phase with a progress bar. It gives a function to call as each item is done."""
    counts = iter(range(total + 1))
    with phase(text) as show:

        def advance() -> None:
            if callable(show):
                show(next(counts), total)

        advance()
        yield advance


def note(text: str) -> None:
    """Report a fact that needs no attention, and so is no warning."""
    if on_note := _on_note.get():
        on_note(text)


@contextmanager
def reporting_to(
    listener: Listener, on_note: Callable[[str], None] | None = None
) -> Iterator[None]:
    tokens = _listener.set(listener), _on_note.set(on_note)
    try:
        yield
    finally:
        _listener.reset(tokens[0])
        _on_note.reset(tokens[1])
