"""Starts a child process, exchanges messages with it, notices its death and ends it.

The child ignores Ctrl-C, SIGTERM and SIGHUP, and dies with its parent. Unlike a child of
`multiprocessing`, it never runs the parent's `__main__`, so scripts need no guard, and it may use
another interpreter.
"""

import math
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

PICKLE_PROTOCOL = 4  # which every interpreter that a child may use can read

_SCRIPT = Path(__file__).with_name("process_main.py")
_POLL_S = 0.5


class ChildEndedError(Exception):
    """A child has gone. The text completes "the process ...". `status` is None if it runs on."""

    def __init__(self, status: int | None) -> None:
        super().__init__("closed its connection" if status is None else describe_exit(status))
        self.status = status


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {number.value: number.name for number in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"


class ChildProcess:
    """Calls `target(connection)` in a new interpreter, with a `multiprocessing` connection.

    `target` is `package.module:function` or `path/to/file.py:function`. The child has this
    process's `sys.path`, unless `python` names another interpreter. `exit_timeout_s` is how long
    it may take to exit. Store the object before `start`, so that it can be ended wherever Ctrl-C
    lands.
    """

    def __init__(self, target: str, exit_timeout_s: float, python: str | None = None) -> None:
        self._target, self._exit_timeout_s, self._python = target, exit_timeout_s, python
        self._process: subprocess.Popen[bytes] | None = None
        self._owes_reply = False
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        # A thread reads, so that a child frozen half-way through a message cannot block us.
        self._reader = threading.Thread(target=self._read, daemon=True)

    @property
    def pid(self) -> int:
        return self._started.pid

    def start(self, shared: Sequence[int] = (), **popen_options: Any) -> None:
        """Start the child, which inherits the `shared` handles."""
        self._channel, channel = Pipe()
        lifeline, self._lifeline = Pipe()  # Nothing is sent. The child exits when our end closes.
        handles = (channel.fileno(), lifeline.fileno())
        command = [self._python or sys.executable, str(_SCRIPT), self._target, *map(str, handles)]
        options = _inheriting((*handles, *shared)) | popen_options
        try:
            with _deferred_interrupts(), channel, lifeline:
                self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, **options)
                self._reader.start()
            is_main = threading.current_thread() is threading.main_thread()
            self.send((None if self._python else sys.path, is_main))
        except BaseException:
            self.kill()
            raise

    def send(self, message: object) -> None:
        data = pickle.dumps(message, PICKLE_PROTOCOL)
        with suppress(OSError):  # `receive` reports a dead child.
            self._channel.send_bytes(data)

    def receive(self, timeout_s: float = math.inf) -> Any:
        """The next message, or None if none came in time. After the last, `ChildEndedError`."""
        deadline = time.monotonic() + timeout_s
        while True:
            try:
                data = self._inbox.get(timeout=min(max(deadline - time.monotonic(), 0), _POLL_S))
            except queue.Empty:
                # The child's own children may hold the connection open after its death.
                if self._started.poll() is not None:
                    self._reader.join(_POLL_S)
                    self._inbox.put(None)
                elif time.monotonic() >= deadline:
                    return None
            else:
                if data is None:
                    raise ChildEndedError(self._wait())
                return pickle.loads(data)

    def ask(self, request: object) -> Any:
        """Send a request, and wait for its reply."""
        if self._owes_reply:  # to a request that was interrupted
            self.receive()
        self.send(request)
        self._owes_reply = True
        reply = self.receive()
        self._owes_reply = False
        return reply

    def stop(self, last_message: object) -> None:
        """Send the message that makes the child exit. Kill it if it is busy, or takes too long."""
        try:
            if self._process is not None and not self._owes_reply:
                self.send(last_message)
                self._wait()
        finally:
            self.kill()

    def kill(self) -> None:
        """Kill the child, and wait for it. This is safe before `start`, and more than once."""
        if self._process is None:
            return
        self._process.kill()
        self._process.wait()
        self._lifeline.close()
        if self._reader.is_alive():
            self._reader.join(_POLL_S)
        self._channel.close()

    @property
    def _started(self) -> "subprocess.Popen[bytes]":
        assert self._process is not None, "the process has not been started"
        return self._process

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._inbox.put(self._channel.recv_bytes())
        self._inbox.put(None)

    def _wait(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            self._started.wait(self._exit_timeout_s)
        return self._started.returncode


@contextmanager
def _deferred_interrupts() -> Iterator[None]:
    """Hold SIGINT back until the block ends. A process started in it has SIGINT blocked."""
    caught: list[int] = []
    with ExitStack() as restore:
        # Another thread can still take the signal, and Python then runs the handler in this one.
        if threading.current_thread() is threading.main_thread():
            handler = signal.signal(signal.SIGINT, lambda number, _: caught.append(number))
            restore.callback(signal.signal, signal.SIGINT, handler)
        if hasattr(signal, "pthread_sigmask"):
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            restore.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield
    if caught:
        signal.raise_signal(signal.SIGINT)


def _inheriting(handles: Sequence[int]) -> dict[str, Any]:
    """The options of `Popen` that hand these to the child."""
    if sys.platform == "win32":
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return {"startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})}
    return {"pass_fds": handles}
