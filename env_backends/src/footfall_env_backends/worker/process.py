"""Starts a worker, calls it, and explains its failures."""

import pickle
import signal
import subprocess
import tempfile
import warnings
from contextlib import suppress
from multiprocessing import Pipe
from typing import Any

from footfall_env_backends.worker import host
from footfall_env_core.errors import InputError, RunError, UnsupportedError

_USER_ERRORS = {kind.__name__: kind for kind in (InputError, UnsupportedError, RunError)}
_POLL_S = 1.0
_EXIT_WAIT_S = 20.0  # Genesis saves its kernels as it exits
_LOG_LINES_SHOWN = 15


class WorkerProcess:
    def __init__(self, name: str, python: str, memory: int) -> None:
        self._name, self._python = name, python
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._channel, theirs = Pipe()
        self._awaiting_reply = False
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [python, host.__file__, str(theirs.fileno()), str(memory)],
                    stdin=subprocess.PIPE,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=(theirs.fileno(), memory),
                    # Ctrl-C is the parent's to handle, and it may still need the engine's state.
                    start_new_session=True,
                )
        except OSError as error:
            self._channel.close()
            self._log.close()
            raise InputError(
                f"engine.worker_python cannot be {python!r}: {error.strerror}."
            ) from None

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            if self._awaiting_reply:  # to a call that was interrupted
                self._receive()
            host.send(self._channel, (method, arguments))
            result, failure, heard = self._receive()
        except (EOFError, ConnectionError):
            raise self._death() from None
        for message in heard:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
        if failure:
            raise self._explain(*failure)
        return result

    def stop(self) -> None:
        if self._process.poll() is None and not self._awaiting_reply:
            with suppress(ConnectionError, subprocess.TimeoutExpired):
                host.send(self._channel, ("close", ()))
                self._process.wait(_EXIT_WAIT_S)
        self.kill()

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._channel.close()
        self._log.close()

    def _receive(self) -> Any:
        self._awaiting_reply = True
        # A process that the engine forked could keep the channel open after the worker's death.
        while not self._channel.poll(_POLL_S):
            if self._process.poll() is not None and not self._channel.poll():
                raise EOFError
        reply = pickle.loads(self._channel.recv_bytes())
        self._awaiting_reply = False
        return reply

    def _explain(self, kind: str, message: str, trace: str) -> Exception:
        if kind in _USER_ERRORS:
            return _USER_ERRORS[kind](message)
        if kind == "ModuleNotFoundError":
            return InputError(
                f"{self._python} cannot run the backend {self._name!r}: {message}. "
                "Install the engine and its adapter for that interpreter."
            )
        return RunError(f"the {self._name} worker failed:\n{trace.rstrip()}")

    def _death(self) -> RunError:
        try:
            status = self._process.wait(_EXIT_WAIT_S)
        except subprocess.TimeoutExpired:
            how = "stopped answering"
        else:
            how = f"exited with status {status}"
            if status < 0:
                how = f"was killed by {signal.Signals(-status).name}"
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
        output = "\n".join([" Its last output:", *lines]) if lines else ""
        return RunError(f"the {self._name} worker (process {self._process.pid}) {how}.{output}")
