"""Routes what the libraries report to a console display."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from footfall_console.display import Display, open_display
from footfall_console.stats import RunTitle
from footfall_env_core.system.progress import reporting_to


@contextmanager
def shown_on(display: Display) -> Iterator[None]:
    """Send start-up phases, notes and Python's warnings to the display."""
    with warnings.catch_warnings(), reporting_to(display.phase, display.note):
        warnings.showwarning = lambda message, *_, **__: display.warn(str(message))
        yield


@contextmanager
def logged_to_stderr(task: str, algo: str, backend: str) -> Iterator[Display]:
    """Show phases and warnings as a plain log, which leaves standard output to the results."""
    title = RunTitle(task, algo, backend)
    with open_display(title, sys.stderr, style="log") as display, shown_on(display):
        yield display
