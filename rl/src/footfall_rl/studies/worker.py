"""The process in which a sweep trains run after run, so that torch and the terms load once."""

import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from footfall_console.display import Display
from footfall_console.phases import ShowProgress
from footfall_console.stats import Stats
from footfall_env_core.errors import InputError, RunError, first_line
from footfall_env_core.task import Task
from footfall_env_core.task.description import describe, rebuild
from footfall_rl.resolve import Request
from footfall_rl.runs.folder import RunFolder
from footfall_rl.runs.snapshot.pickling import pickle_code
from footfall_rl.runs.snapshot.stored import unpickle_code
from footfall_rl.studies.grid import check_unchanged, request_for
from footfall_rl.studies.manifest import Member
from footfall_rl.training.runner import run_training

STOP, EXIT = "stop", "exit"
_SIGNAL_PERIOD_S = 0.1

PackedTask = tuple[Any, bytes]


class Job(NamedTuple):
    member: Member
    folder: Path
    threads: int
    trust: bool
    task: PackedTask | None  # if it was given as an object


class Phase(NamedTuple):
    text: str  # empty between phases


class Warned(NamedTuple):
    text: str


class Ended(NamedTuple):
    error: str | None = None


def pack_task(task: Task) -> PackedTask:
    description, code = describe(task)
    return description, pickle_code(code)


def log_file(run: Path) -> Path:
    return run.with_name(f"{run.name}.log")


def serve(connection: Any) -> None:
    """Answer each `Job` with its phases, stats and warnings, and then `Ended`."""
    jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(connection, jobs), daemon=True).start()
    while job := jobs.get():
        error = None
        try:
            with log_file(job.folder).open("ab") as log:
                for stream in (sys.stdout, sys.stderr):
                    stream.flush()
                    os.dup2(log.fileno(), stream.fileno())
            request = _request(job)
            run_dir = None if request.resume else job.folder
            run_training(request, run_dir, sys.stdout, lambda log: _Relay(log, connection.send))
        except KeyboardInterrupt:
            pass
        except (InputError, RunError) as refusal:
            print(f"error: {(error := str(refusal))}", flush=True)
        except Exception as fault:
            traceback.print_exc()
            error = f"{type(fault).__name__}: {first_line(fault)}"
        connection.send(Ended(error))


def _listen(connection: Any, jobs: "queue.SimpleQueue[Job | None]") -> None:
    while (message := connection.recv()) != EXIT:
        if message != STOP:
            jobs.put(message)
            continue
        # A run that has not yet set its handler ignores the signal, so it is repeated.
        while not connection.poll(_SIGNAL_PERIOD_S):
            signal.raise_signal(signal.SIGTERM)
    jobs.put(None)


def _request(job: Job) -> Request:
    member, folder = job.member, RunFolder(job.folder)
    flags: dict[str, Any] = {"threads": job.threads}
    if folder.has_checkpoint():
        if member.minutes is not None:  # They bound one launch, and the sweep means them for all.
            used = folder.read_summary().get("wall_time_s", 0.0) / 60
            flags["minutes"] = max(member.minutes - used, 1e-9)
            flags["steps"] = folder.launch_settings().get("steps")
        return Request(None, flags, resume=job.folder, trust=job.trust)
    task = job.task and rebuild(job.task[0], unpickle_code(job.task[1]))
    request = request_for(member, task, trust=job.trust)
    if task is None:  # The user may have edited its files while it waited.
        check_unchanged(member, request)
    return replace(request, flags={**request.flags, **flags})


class _Relay:
    """A display that writes to the run's log, and tells the sweep what its table needs."""

    def __init__(self, log: Display, send: Callable[[object], None]) -> None:
        self._log, self._send = log, send
        self._phases = [""]

    @contextmanager
    def phase(self, text: str) -> Iterator[ShowProgress]:
        self._phases.append(text)
        self._send(Phase(text))
        try:
            with self._log.phase(text) as show_progress:
                yield show_progress
        finally:
            self._phases.pop()
            self._send(Phase(self._phases[-1]))

    def update(self, stats: Stats) -> None:
        self._log.update(stats)
        self._send(stats)

    def note(self, text: str) -> None:
        self._log.note(text)

    def warn(self, text: str) -> None:
        self._log.warn(text)
        self._send(Warned(text))
