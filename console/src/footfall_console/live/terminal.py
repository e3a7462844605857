"""Taking a terminal over, and giving it back as it was."""

import os
import select
import signal
import time
from contextlib import ExitStack, suppress
from typing import Any

try:
    import termios
except ImportError:
    HAS_TERMIOS = False
else:
    HAS_TERMIOS = True

# The alternate screen survives resizing, which makes lines on the main screen reflow.
TAKE_SCREEN = "\x1b[?1049h\x1b[?25l"
RELEASE_SCREEN = "\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l"
_CLEAR = "\x1b[H\x1b[J"
_LOCAL_MODES, _CONTROL_CHARACTERS = 3, 6


class Terminal:
    """A terminal with a descriptor of its own, which works while standard output is captured."""

    def __init__(self, descriptor: int, cleanup: ExitStack) -> None:
        self.file = cleanup.enter_context(os.fdopen(os.dup(descriptor), "wb", buffering=0))
        self.is_taken = False
        self.keyboard = 0 if HAS_TERMIOS and self.is_behind(0) else None
        self.saved_modes: list[Any] | None = None

    def is_behind(self, descriptor: int) -> bool:
        """Whether `descriptor` leads to this terminal."""
        return os.isatty(descriptor) and os.path.sameopenfile(descriptor, self.file.fileno())

    def in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.file.fileno()) == os.getpgrp()
        except (AttributeError, OSError):  # no job control here
            return True

    def size(self) -> tuple[int, int]:
        try:
            columns, rows = os.get_terminal_size(self.file.fileno())
        except OSError:
            columns = rows = 0
        return columns or 80, rows or 24

    def take(self) -> None:
        self.is_taken = True
        if self.keyboard is not None:
            with suppress(termios.error):
                self.saved_modes = termios.tcgetattr(self.file)
                modes = termios.tcgetattr(self.file)
                modes[_LOCAL_MODES] &= ~(termios.ECHO | termios.ICANON)
                modes[_CONTROL_CHARACTERS][termios.VMIN] = 0
                modes[_CONTROL_CHARACTERS][termios.VTIME] = 0
                self._set_modes(modes)
        self.write(TAKE_SCREEN)

    def release(self) -> None:
        # Once we are in the background, the shell has put its own modes in place.
        if self.saved_modes is not None and self.in_foreground():
            with suppress(termios.error):
                self._set_modes(self.saved_modes)
        # Clearing is for terminals that have no alternate screen.
        self.write(_CLEAR + RELEASE_SCREEN)
        self.is_taken = False

    def draw(self, rows: list[str], height: int) -> None:
        """Paint over the last frame. With wrapping off, a resize midway cannot scroll it."""
        body = "".join(f"\x1b[{number};1H{row}" for number, row in enumerate(rows, start=1))
        below = f"\x1b[{len(rows) + 1};1H\x1b[J" if len(rows) < height else ""
        self.write(f"\x1b[?7l{body}{below}\x1b[?7h")

    def wait_for_key(self, timeout_s: float) -> bool:
        if self.keyboard is None or not self.is_taken:
            time.sleep(timeout_s)
            return False
        return bool(select.select([self.keyboard], [], [], timeout_s)[0])

    def read_keys(self) -> str:
        with suppress(OSError):
            if self.keyboard is not None and (typed := os.read(self.keyboard, 256)):
                return typed.decode(errors="ignore")
        return ""

    def write(self, text: str | bytes) -> None:
        """Write, and ignore errors, so that a terminal that hangs up does not end the run."""
        data = text.encode(errors="replace") if isinstance(text, str) else text
        with suppress(OSError):
            while data:
                written = self.file.write(data)
                if not written:  # another program left the terminal non-blocking
                    time.sleep(0.01)
                data = data[written or 0 :]

    def _set_modes(self, modes: list[Any]) -> None:
        # If the shell takes the terminal at this very moment, SIGTTOU would stop the run.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTTOU})
        try:
            termios.tcsetattr(self.file, termios.TCSANOW, modes)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
