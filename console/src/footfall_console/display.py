"""What a runner shows its progress on, and the choice between panel, log and silence."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Literal, Protocol, TextIO, get_args

from footfall_console.phases import ShowProgress
from footfall_console.plain_log import PlainLog, open_plain_log, warning_text, write_line
from footfall_console.stats import RunTitle, Stats

DisplayStyle = Literal["auto", "panel", "log", "off"]


class Display(Protocol):
    def phase(self, text: str) -> AbstractContextManager[ShowProgress]:
        """Show that something long is happening, and for how long. Phases may nest.

        The block gets a function of (done, total), which adds a progress bar.
        """

    def update(self, stats: Stats) -> None:
        """Take the latest snapshot, about once a second."""

    def note(self, text: str) -> None:
        """Report a one-off fact."""

    def warn(self, text: str) -> None:
        """Report something that may need the user's attention."""


class _WarningsOnly(PlainLog):
    def warn(self, text: str) -> None:
        write_line(sys.stderr, warning_text(text))


@contextmanager
def open_display(
    title: RunTitle, stream: TextIO | None = None, *, style: DisplayStyle = "auto"
) -> Iterator[Display]:
    """A live panel where `stream` is a capable terminal, and a plain log elsewhere."""
    if style not in get_args(DisplayStyle):
        raise ValueError(f"unknown display style {style!r}; choose from {get_args(DisplayStyle)}")
    stream = sys.stdout if stream is None else stream
    if style == "off":
        yield _WarningsOnly(write=lambda line: None)
        return
    with ExitStack() as stack:
        failure = None
        if stream.isatty() and (style == "panel" or (style == "auto" and is_capable(stream))):
            from footfall_console.live.live_panel import LivePanel

            try:
                panel = stack.enter_context(LivePanel(title).shown_on(stream))
            except OSError as error:  # no temporary folder, say, or no descriptors left
                failure = error
            else:
                yield panel
                return
        log = stack.enter_context(open_plain_log(title, stream))
        if failure is not None:
            log.warn(f"the panel could not start, so a plain log follows: {failure}")
        yield log


def is_capable(terminal: TextIO) -> bool:
    """Whether a terminal can show a live display."""
    if sys.platform == "win32":
        from rich.console import detect_legacy_windows

        if detect_legacy_windows():
            return False
    is_dumb = os.environ.get("TERM", "").lower() in ("dumb", "unknown")
    is_unicode = (terminal.encoding or "").lower().replace("-", "") == "utf8"
    return is_unicode and not is_dumb
