"""Hands a sweep's runs to worker processes, and follows them to their ends."""

import subprocess
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from footfall_console.run_table import RunTable, State
from footfall_console.stats import Stats
from footfall_env_core.system.processes import ChildEndedError, ChildProcess
from footfall_rl.runs.folder import RunFolder
from footfall_rl.studies import worker
from footfall_rl.studies.manifest import Member
from footfall_rl.studies.worker import Ended, Job, Phase, Warned

_POLL_S = 0.02
_EXIT_TIMEOUT_S = 10.0


@dataclass
class _Slot:
    process: ChildProcess | None = None
    job: Job | None = None
    is_stopping: bool = False

    def close(self) -> None:
        if self.process is not None and self.job is None:
            self.process.stop(worker.EXIT)
        elif self.process is not None:
            self.process.kill()
        self.process = None


def is_finished(member: Member, summary: Mapping[str, object]) -> bool:
    return summary.get("status") == "completed" and (
        "evaluation" in summary or not member.is_scored
    )


def train_all(
    jobs: Sequence[Job], at_once: int, table: RunTable, should_stop: Callable[[], bool]
) -> None:
    """Train until every job has ended, or those under way have saved for a stop."""
    waiting, slots = deque(jobs), [_Slot() for _ in range(at_once)]
    with ExitStack() as stack:
        for slot in slots:
            stack.callback(slot.close)
        while any(slot.job for slot in slots) or (waiting and not should_stop()):
            for slot in slots:
                if slot.job is None and waiting and not should_stop():
                    _start(slot, waiting.popleft(), table)
                if slot.job and slot.process and should_stop() and not slot.is_stopping:
                    slot.is_stopping = True
                    slot.process.send(worker.STOP)
                _follow(slot, table)
            table.refresh()
            time.sleep(_POLL_S)


def _start(slot: _Slot, job: Job, table: RunTable) -> None:
    if slot.process is None:
        slot.process = ChildProcess(f"{worker.__name__}:serve", _EXIT_TIMEOUT_S)
        slot.process.start(stdout=subprocess.DEVNULL)
    slot.job = job
    slot.process.send(job)
    table.set_state(job.member.name, State.RUNNING, "Starting")


def _follow(slot: _Slot, table: RunTable) -> None:
    while slot.job and slot.process:
        name = slot.job.member.name
        try:
            message = slot.process.receive(timeout_s=0)
        except ChildEndedError as ending:
            message = Ended(f"its process {ending}.")
        match message:
            case None:
                return
            case Stats():
                table.update(name, message)
            case Phase(text):
                table.set_state(name, State.RUNNING, text)
            case Warned(text):
                table.warn(name, text)
            case Ended(error):
                summary = RunFolder(slot.job.folder).read_summary()
                is_done = is_finished(slot.job.member, summary)
                state = State.DONE if is_done else State.FAILED if error else State.STOPPED
                table.set_state(name, state, error or "")
                slot.job = None
                if error:  # What failed may have left the process in any state.
                    slot.close()
