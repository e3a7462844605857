"""Runs a command to its end, while watching its time and resources."""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from time import perf_counter
from typing import Any

from footfall_bench.core.resources import ResourceMonitor
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.commands import run_command
from footfall_env_core.system.processes import describe_exit

PYTHON = (sys.executable, "-P")  # -P keeps the working folder off the import path
FOOTFALL = (*PYTHON, "-m", "footfall_console")
_ERROR_PREFIX = "footfall: error: "
_TERMINAL_SIZE = (40, 120)


def launch(
    command: Sequence[str],
    monitor: ResourceMonitor | None = None,
    environment: Mapping[str, str] | None = None,
    *,
    on_terminal: bool = False,
) -> float:
    """Run `command`, and return the seconds that it took. A failure raises its own message."""
    variables = {**os.environ, **(environment or {})}
    if on_terminal:
        variables["TERM"] = "xterm-256color"
    with _pseudo_terminal() if on_terminal else nullcontext(subprocess.DEVNULL) as screen:
        started = perf_counter()
        with (
            # An interrupted run may take as long as it needs to save.
            run_command(command, exit_timeout_s=None, stdout=screen, env=variables) as running,
            monitor.watching(running.process.pid) if monitor else nullcontext(),
        ):
            status = running.process.wait()
            seconds = perf_counter() - started
    output = running.errors.strip()
    if status == 0:
        print(output, end="\n" if output else "", file=sys.stderr)
        return seconds
    _, explained, message = output.rpartition(_ERROR_PREFIX)
    if not explained:
        message = "\n".join([f"its process {describe_exit(status)}.", *output.splitlines()[-5:]])
    raise (InputError if status == InputError.exit_status else RunError)(message)


@contextmanager
def _pseudo_terminal() -> Iterator[Any]:
    """A terminal whose output is read and dropped."""
    try:
        import termios
    except ImportError:
        raise InputError("timing the panel needs a POSIX terminal.") from None

    def drain() -> None:
        with suppress(OSError):
            while os.read(ours, 1 << 16):
                pass
        os.close(ours)

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, _TERMINAL_SIZE)
    threading.Thread(target=drain, daemon=True).start()
    try:
        yield theirs
    finally:
        os.close(theirs)
