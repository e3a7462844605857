"""Runs a trial in a process of its own: engines keep global state, and some can crash."""

import multiprocessing
import os
import pkgutil
import signal
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple, Protocol

from footfall_bench.core.builders import Measured
from footfall_bench.core.bundles import Bundle, Scalar
from footfall_bench.core.resources import ResourceMonitor
from footfall_bench.measurements.interleaving import announce
from footfall_console.plain_log import open_plain_log
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.interrupts import start_shielded
from footfall_env_core.system.progress import reporting_to

# Genesis writes its kernel cache as its process exits.
_EXIT_TIMEOUT_S = 120


class Description(NamedTuple):
    settings: dict[str, Scalar]
    stages_ms: dict[str, float]
    fields: dict[str, float]  # further arguments for the bundle's builder


class Trial(Protocol):
    """Its constructor builds and warms up whatever it times."""

    def measure(self) -> dict[str, float]:
        """The figures of one repeat."""

    def describe(self) -> Description: ...

    def close(self) -> None: ...


class Hosted:
    """`trial` names a class as `module:Class`, so that only the child imports it."""

    def __init__(
        self,
        measured: Measured,
        build: Callable[..., Bundle],
        trial: str,
        arguments: Mapping[str, Any],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.measured, self._build = measured, build
        self._orders = (trial, arguments, environment or {})
        self._monitor = ResourceMonitor()
        self._process: Any = None
        self._is_busy = False

    def start(self) -> None:
        announce(self.measured, "starting")
        spawner = multiprocessing.get_context("spawn")
        self._connection, theirs = spawner.Pipe()
        self._process = spawner.Process(target=_serve, args=(theirs, *self._orders))
        start_shielded(self._process)
        theirs.close()
        self._ask("start")

    def repeat(self, index: int) -> None:
        with self._monitor.watching(self._process.pid):
            self.measured.samples.append(self._ask("measure"))

    def finish(self) -> Bundle:
        description = self._ask("describe")
        self.measured.settings |= description.settings
        self.measured.stages_ms = description.stages_ms
        self.measured.resources = self._monitor.summary()
        return self._build(self.measured, **description.fields)

    def close(self) -> None:
        if self._process is not None and self._process.pid is not None:
            self._connection.close()
            self._process.join(0 if self._is_busy else _EXIT_TIMEOUT_S)
            self._process.kill()
            self._process.join()

    def _ask(self, request: str) -> Any:
        self._is_busy = True
        try:
            self._connection.send(request)
            reply = self._connection.recv()
        except (EOFError, OSError):
            self._process.join(_EXIT_TIMEOUT_S)
            raise RunError(f"its process {how_it_ended(self._process.exitcode)}.") from None
        self._is_busy = False
        if isinstance(reply, Exception):
            raise reply
        return reply


def how_it_ended(status: int | None) -> str:
    if status is not None and status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


def _serve(
    connection: Any, trial: str, arguments: Mapping[str, Any], environment: Mapping[str, str]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides when this one stops.
    os.environ.update(environment)
    os.dup2(2, 1)  # Standard output is for the result alone.
    try:
        connection.recv()
        with open_plain_log(None, sys.stderr) as log, reporting_to(log.phase):
            subject: Trial = pkgutil.resolve_name(trial)(**arguments)
        with closing(subject), suppress(EOFError):
            connection.send(None)
            while request := connection.recv():
                connection.send(getattr(subject, request)())
    except BaseException as error:  # A Rust engine's panic is no `Exception`.
        if not isinstance(error, InputError | RunError):
            traceback.print_exc()
            error = RunError(f"{type(error).__name__}: {error}")
        with suppress(OSError):
            connection.send(error)
