"""Calls the methods of a worker's `Server`, and explains its failures."""

import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from footfall_env_backends.worker import host
from footfall_env_core.errors import InputError, RunError, UnsupportedError
from footfall_env_core.system.processes import ChildEndedError, ChildProcess

_USER_ERRORS = {kind.__name__: kind for kind in (InputError, UnsupportedError, RunError)}
_EXIT_TIMEOUT_S = 20.0  # Genesis saves its kernels as it exits
_LOG_LINES_SHOWN = 15


class WorkerProcess:
    def __init__(
        self, name: str, python: str | None, shared: Sequence[int] = (), server: Path | None = None
    ) -> None:
        """Start a worker that inherits `shared`. `server` is a file with another `Server`."""
        if os.name != "posix":
            raise UnsupportedError("a worker process needs Linux or macOS.")
        self._name, self._python = name, python or sys.executable
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = ChildProcess(f"{host.__file__}:main", _EXIT_TIMEOUT_S, python)
        try:
            # In a session of its own, since an engine or its launch script may handle signals.
            self._process.start(shared, stdout=self._log, stderr=self._log, start_new_session=True)
        except OSError as error:
            self._log.close()
            raise InputError(
                f"engine.worker_python cannot be {self._python!r}: {error.strerror}."
            ) from None
        self._process.send(server and str(server))

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            result, failure, messages = self._process.ask((method, arguments))
        except ChildEndedError as ended:
            raise self._explain_death(ended) from None
        for message in messages:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        if failure:
            raise self._explain(*failure)
        return result

    def stop(self) -> None:
        self._process.stop(("close", ()))
        self._log.close()

    def kill(self) -> None:
        self._process.kill()
        self._log.close()

    def _explain(self, kind: str, message: str, trace: str) -> Exception:
        if kind in _USER_ERRORS:
            return _USER_ERRORS[kind](message)
        if kind == "ModuleNotFoundError":
            return InputError(
                f"{self._python} cannot run the backend {self._name!r}: {message}. "
                "Install the engine and its adapter for that interpreter."
            )
        return RunError(f"the {self._name} worker failed:\n{trace.rstrip()}")

    def _explain_death(self, ended: ChildEndedError) -> RunError:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
        output = "\n".join([" Its last output:", *lines]) if lines else ""
        return RunError(f"the {self._name} worker (process {self._process.pid}) {ended}.{output}")
