"""Runs a trial in a process of its own: engines keep global state, and some can crash."""

import os
import pkgutil
import sys
import traceback
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from footfall_bench.core.builders import build
from footfall_bench.core.bundles import Bundle, Scalar
from footfall_bench.measurements.interleaving import Benchmark
from footfall_console.plain_log import open_plain_log
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.processes import ChildEndedError, ChildProcess
from footfall_env_core.system.progress import reporting_to

# Genesis writes its kernel cache as its process exits.
_EXIT_TIMEOUT_S = 120


@dataclass
class Description:
    settings: dict[str, Scalar] = field(default_factory=dict)
    stages_ms: dict[str, float] = field(default_factory=dict)
    fields: dict[str, float] = field(default_factory=dict)  # the bundle's, beside its metrics


@dataclass(eq=False)
class Hosted(Benchmark):
    """A benchmark whose `trial`, named as `module:Class`, only a child process imports.

    The trial's constructor takes `arguments`, and builds and warms it up. Its `measure` gives the
    metrics of one repeat, its `describe` gives a `Description`, and its `close` ends it.
    """

    kind: type[Bundle]
    trial: str
    arguments: Mapping[str, Any]
    environment: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._process = ChildProcess(f"{__name__}:serve", _EXIT_TIMEOUT_S)

    def start(self) -> None:
        self.announce("starting")
        self._process.start(env={**os.environ, **self.environment})
        self._ask((self.trial, self.arguments))

    def repeat(self, index: int) -> None:
        with self.monitor.watching(self._process.pid):
            self.measured.samples.append(self._ask("measure"))

    def finish(self) -> Bundle:
        description = self._ask("describe")
        self.measured.settings |= description.settings
        self.measured.stages_ms = description.stages_ms
        self.measured.resources = self.monitor.summary()
        return build(self.kind, self.measured, **description.fields)

    def close(self) -> None:
        self._process.stop(None)

    def _ask(self, request: object) -> Any:
        try:
            reply = self._process.ask(request)
        except ChildEndedError as ended:
            raise RunError(f"its process {ended}.") from None
        if isinstance(reply, Exception):
            raise reply
        return reply


def serve(connection: Any) -> None:
    """The child's side: build the trial, then call each method that is named, until None."""
    os.dup2(2, 1)  # Standard output is for the result alone.
    try:
        trial, arguments = connection.recv()
        with open_plain_log(None, sys.stderr) as log, reporting_to(log.phase):
            subject = pkgutil.resolve_name(trial)(**arguments)
        with closing(subject), suppress(EOFError):
            connection.send("ready")
            while request := connection.recv():
                connection.send(getattr(subject, request)())
    except BaseException as error:  # A Rust engine's panic is no `Exception`.
        if not isinstance(error, InputError | RunError):
            traceback.print_exc()
            error = RunError(f"{type(error).__name__}: {error}")
        with suppress(OSError):
            connection.send(error)
