"""One life of the collector's process, as the learner sees it."""

import multiprocessing
import pickle
import queue
import signal
import threading
from contextlib import suppress

from footfall_env_core.system.interrupts import start_shielded
from footfall_rl.training.async_mode import messages, worker_main
from footfall_rl.training.async_mode.worker import Assignment


class CollectorProcess:
    """Keep hold of it before `start`, so that it can be stopped wherever Ctrl-C lands."""

    def __init__(self, assignment: Assignment) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, self._theirs = context.Pipe()
        orders = (self._theirs, pickle.dumps(assignment))
        self._process = context.Process(target=worker_main.main, args=orders)
        self._inbox: queue.SimpleQueue[object] = queue.SimpleQueue()

    def start(self) -> None:
        start_shielded(self._process)
        self._theirs.close()
        # A thread reads, so that a child frozen half-way through a message cannot block us.
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, message: object) -> None:
        with suppress(OSError):  # A dead child is reported by `receive`.
            self._connection.send(message)

    def receive(self, timeout_s: float) -> object | None:
        """The next message, or None if none came. A death arrives as `Failed`."""
        try:
            message = self._inbox.get(timeout=timeout_s)
        except queue.Empty:
            # Its own children may hold the pipe open, so its closing is not the only sign.
            has_ended = timeout_s > 0 and not self._process.is_alive() and self._inbox.empty()
            return self._death() if has_ended else None
        return self._death() if message is EOFError else message

    def stop(self, patience_s: float) -> None:
        if self._process.pid is None:
            return
        self.send(messages.Finish())
        self._process.join(patience_s)
        self._process.kill()
        self._process.join()

    def _read(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._inbox.put(self._connection.recv())
        self._inbox.put(EOFError)

    def _death(self) -> messages.Failed:
        self._process.join(2.0)
        code = self._process.exitcode
        if code is None:
            return messages.Failed("it closed its connection")
        if code >= 0:
            return messages.Failed(f"it exited with status {code}")
        hint = " (out of memory?)" if -code == signal.SIGKILL else ""
        return messages.Failed(f"it was killed by {signal.Signals(-code).name}{hint}")
