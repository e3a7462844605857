"""Runs a command to its end, while watching its time and resources."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from time import perf_counter
from typing import Any

from footfall_bench.core.resources import ResourceMonitor
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.processes import describe_exit

PYTHON = (sys.executable, "-P")  # which keeps the working folder off the import path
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
    """The seconds from launch to exit. A failure raises the command's own message."""
    variables = {**os.environ, **(environment or {})}
    if on_terminal:
        variables["TERM"] = "xterm-256color"
    with (
        tempfile.TemporaryFile() as errors,
        _pseudo_terminal() if on_terminal else nullcontext(subprocess.DEVNULL) as screen,
    ):
        started = perf_counter()
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=screen, stderr=errors, env=variables
        )
        try:
            with monitor.watching(process.pid) if monitor else nullcontext():
                status = process.wait()
                seconds = perf_counter() - started
        finally:
            process.terminate()
            process.wait()
        errors.seek(0)
        output = errors.read().decode(errors="replace").strip()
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
