"""Runs a command line, keeps what it prints, and ends it with all its descendants.

For a Python function that exchanges messages with its parent, see `processes.ChildProcess`.
"""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil

_DYING_S = 5.0


@dataclass
class Running:
    process: "subprocess.Popen[bytes]"
    output: str = ""  # These two are filled in as the block ends.
    errors: str = ""


@contextmanager
def run_command(
    command: Sequence[str], exit_timeout_s: float | None, **popen_options: Any
) -> Iterator[Running]:
    """Start `command`. If it outlasts the block it gets SIGTERM, and that long to exit."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        popen_options = {"stdout": output, "stderr": errors, **popen_options}
        running = Running(subprocess.Popen(command, stdin=subprocess.DEVNULL, **popen_options))
        try:
            yield running
        finally:
            if running.process.poll() is None:
                _end(running.process, exit_timeout_s)
        output.seek(0)
        errors.seek(0)
        running.output = output.read().decode(errors="replace")
        running.errors = errors.read().decode(errors="replace")


def process_tree(pid: int) -> list[psutil.Process]:
    """A process and all its descendants, or nothing if it has ended."""
    try:
        root = psutil.Process(pid)
        ended = root.status() == psutil.STATUS_ZOMBIE
        return [] if ended else [root, *root.children(recursive=True)]
    except (psutil.Error, OSError):
        return []


def _end(process: "subprocess.Popen[bytes]", timeout_s: float | None) -> None:
    members = process_tree(process.pid)
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(timeout_s)
    for member in members:
        with suppress(psutil.Error):
            member.kill()
    # A killed process takes a moment to end, and holds its share of a GPU until then.
    psutil.wait_procs(members, timeout=_DYING_S)
    process.poll()
