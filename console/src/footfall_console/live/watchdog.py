"""A tiny process that restores the terminal when the run dies without a chance to.

After a segfault, an abort, SIGQUIT or SIGKILL it also prints the captured output, which holds
the reason for the crash. This file is run as a script, so it imports only the standard library.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from typing import IO

_TAKEN, _RELEASED = b"t", b"r"


class Watchdog:
    def __init__(
        self, terminal: IO[bytes], unprinted: IO[bytes], release_screen: str, cleanup: ExitStack
    ) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        if os.name != "posix":
            return
        # The panel works without one, should no process be allowed to start.
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", __file__, str(unprinted.fileno()), release_screen],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=terminal,
                stderr=subprocess.DEVNULL,
                pass_fds=[unprinted.fileno()],
                start_new_session=True,  # out of reach of Ctrl-C, Ctrl-Z and job control
            )
        cleanup.callback(self._dismiss)

    def taken(self, saved_modes: object) -> None:
        self._send(_TAKEN + repr(saved_modes).encode())

    def released(self) -> None:
        self._send(_RELEASED)

    def _send(self, line: bytes) -> None:
        if self._process is not None and self._process.stdin is not None:
            with suppress(OSError):
                self._process.stdin.write(line + b"\n")

    def _dismiss(self) -> None:
        if self._process is not None:
            with self._process:
                self._process.kill()


def _watch(unprinted: int, release_screen: str) -> None:
    import ast
    import termios

    taken, modes = False, None
    for line in sys.stdin.buffer:  # ends when the run does
        taken = line.startswith(_TAKEN)
        modes = ast.literal_eval(line[1:].decode()) if taken else None
    with suppress(termios.error):
        # Leave the modes if a shell's line editor has set its own, which wait for a byte.
        if modes is not None and termios.tcgetattr(1)[6][termios.VMIN] == 0:
            termios.tcsetattr(1, termios.TCSANOW, modes)
    if taken:
        os.write(1, release_screen.encode())
    while chunk := os.read(unprinted, 65536):
        sys.stdout.buffer.write(chunk.replace(b"\0", b""))


if __name__ == "__main__":
    _watch(int(sys.argv[1]), sys.argv[2])
