"""Routes what the libraries report to a console display."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from footfall_console.display import Display
from footfall_env_core.system.progress import reporting_to


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send start-up phases and Python's warnings to the display."""
    with warnings.catch_warnings(), reporting_to(display.phase):
        warnings.showwarning = lambda message, *_, **__: display.warn(str(message))
        yield
