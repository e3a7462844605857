"""Shares independent jobs between this process and workers, once they are worth starting."""

import math
import os
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from typing import Any

from footfall_env_core.errors import RunError
from footfall_env_core.system.cache_folder import cache_folder
from footfall_env_core.system.memory import available_memory_bytes
from footfall_env_core.system.processes import ChildEndedError, ChildProcess
from footfall_env_core.system.progress import reporting_to

_WORK_PER_WORKER_S = 3.0  # about twice what one takes to start
_WORKER_BYTES = 1e9  # what its libraries and a large job may need
_POLL_S, _EXIT_TIMEOUT_S = 0.1, 1.0
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

Setup = Callable[[], Callable[[Any], Any]]


def run_jobs(
    setup: Setup,
    jobs: Sequence[tuple[str, Any]],
    on_result: Callable[[int, Any], None],
    processes: int,
) -> None:
    """Do each (description, job) in one of at most this many processes, this one included.

    Each process calls `setup` once, for the function that does a job, so `setup` must pickle.
    `on_result` gets a job's index and result as soon as it is done: one call at a time, from any
    thread. No worker outlives the call.
    """
    if jobs:
        _Pool(setup, jobs, on_result).run(processes)


class _Pool:
    """The calling thread does jobs itself. Each worker has a thread, which feeds it."""

    def __init__(
        self, setup: Setup, jobs: Sequence[tuple[str, Any]], on_result: Callable[[int, Any], None]
    ) -> None:
        self._setup, self._jobs, self._on_result = setup, jobs, on_result
        with reporting_to(nullcontext):  # It is part of the caller's phase.
            self._work = setup()  # Anything that it compiles is then cached for the workers.
        self._began, self._taken, self._done = time.monotonic(), 0, 0
        self._lock, self._is_over = threading.Lock(), threading.Event()
        self._error: Exception | None = None

    def run(self, processes: int) -> None:
        workers = min(processes, len(self._jobs)) - 1
        if workers:
            workers = min(workers, math.floor(available_memory_bytes() / _WORKER_BYTES))
        feeders = [
            threading.Thread(target=self._feed, args=(rank + 1,), daemon=True)
            for rank in range(workers)
        ]
        try:
            for feeder in feeders:
                feeder.start()
            while (index := self._take()) is not None:
                self._finish(index, self._work(self._jobs[index][1]))
            while not self._is_over.wait(_POLL_S):  # On Windows, Ctrl-C cannot end an endless wait.
                pass
        finally:
            self._is_over.set()
            for feeder in filter(threading.Thread.is_alive, feeders):
                feeder.join()
        if self._error is not None:
            raise self._error

    def _take(self) -> int | None:
        with self._lock:
            if self._is_over.is_set() or self._taken == len(self._jobs):
                return None
            self._taken += 1
            return self._taken - 1

    def _finish(self, index: int, result: Any) -> None:
        with self._lock:
            self._on_result(index, result)
            self._done += 1
            if self._done == len(self._jobs):
                self._is_over.set()

    def _waiting_s(self) -> float:
        """How long the jobs that are not yet taken would last, at the pace so far."""
        pace = (time.monotonic() - self._began) / max(self._taken, 1)
        return pace * (len(self._jobs) - self._taken)

    def _feed(self, rank: int) -> None:
        while not self._is_over.wait(_POLL_S):
            if self._waiting_s() > rank * _WORK_PER_WORKER_S:
                break
        else:
            return
        worker, doing = ChildProcess(f"{__name__}:serve", _EXIT_TIMEOUT_S), "starting"
        variables = dict.fromkeys(_THREAD_VARIABLES, "1")
        variables["FOOTFALL_CACHE_DIR"] = str(cache_folder())
        try:
            try:
                worker.start(env=os.environ | variables)
            except OSError:  # At a limit on processes, the others do its share.
                return
            self._ask(worker, self._setup)
            while (index := self._take()) is not None:
                doing, job = self._jobs[index]
                if reply := self._ask(worker, job):
                    self._finish(index, *reply)
        except ChildEndedError as ended:
            self._fail(
                RunError(
                    f"a worker process {ended} while {doing}. If memory ran out, lower --threads. "
                    "At 1, no workers start."
                )
            )
        except Exception as error:
            self._fail(error)
        finally:
            worker.kill()

    def _ask(self, worker: ChildProcess, request: Any) -> tuple[Any] | None:
        """The worker's reply, or None if the pool ended first."""
        worker.send(request)
        reply = None
        while reply is None and not self._is_over.is_set():
            reply = worker.receive(_POLL_S)
        return reply

    def _fail(self, error: Exception) -> None:
        self._error = self._error or error
        self._is_over.set()


def serve(connection: Connection) -> None:
    """A worker's loop. Each reply is a tuple of one, since a result may be None."""
    with suppress(EOFError, ConnectionError):  # The parent has ended.
        with warnings.catch_warnings(action="ignore"):  # The parent's own setup has warned.
            work = connection.recv()()
        connection.send(("ready",))
        while True:
            connection.send((work(connection.recv()),))
