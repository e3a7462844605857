"""Runs each subject's checks in a process, so that a crash or a hang loses only its own."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import IO, NamedTuple

import msgspec
import psutil

from footfall_rl.doctor.outcomes import CheckResult

LEARNERS = ("ppo", "fast_sac", "fast_td3", "flash_sac", "distill")
RANKS = "two ranks"
EVERY_CHECK = "every check"  # of a subject that has not named them

_WORKER = "footfall_rl.doctor.worker"
_POLL_S = 0.1
_DYING_S = 5.0
_LOG_CHARACTERS = 6000
_OUT_OF_TIME = "out of time. Raise --minutes"


@dataclass
class Findings:
    subject: str
    outcomes: list[CheckResult] = field(default_factory=list)
    log: str = ""  # the end of what its process printed, if a check failed
    is_finished: bool = True


class TimeLimit(NamedTuple):
    deadline: float  # on the monotonic clock
    is_interrupted: Callable[[], bool]

    def why_stop(self) -> str | None:
        if self.is_interrupted():
            return "interrupted"
        return _OUT_OF_TIME if time.monotonic() >= self.deadline else None


class _Announcement(msgspec.Struct):
    checks: list[str]


def learner_command(algo: str, device: str) -> list[str]:
    return [sys.executable, "-m", _WORKER, algo, device]


def ranks_command(device: str) -> list[str]:
    torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    return [sys.executable, "-m", *torchrun, "--nproc-per-node=2", "-m", _WORKER, RANKS, device]


def engine_command(backend: str, device: str, num_envs: int) -> list[str]:
    module = "footfall_env_backends.conformance"
    return [sys.executable, "-m", module, backend, f"--device={device}", f"--num-envs={num_envs}"]


def examine(subject: str, command: Sequence[str], limit: TimeLimit) -> Findings:
    if cut_short := limit.why_stop():
        return Findings(
            subject, [CheckResult(EVERY_CHECK, "not run", cut_short)], is_finished=False
        )
    with _text_file() as output, _text_file() as errors:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=errors)
        # Ctrl-C reaches the process too, and that is no failure of its own.
        while not (cut_short := limit.why_stop()) and (status := process.poll()) is None:
            time.sleep(_POLL_S)
        if cut_short:
            _kill_tree(process)
        output.seek(0)
        errors.seek(0)
        lines, log = output.readlines(), errors.read()
    outcomes, unfinished = _parse(lines)
    if cut_short:
        outcomes += [CheckResult(name, "not run", cut_short) for name in unfinished]
    elif unfinished or (status and all(each.status != "failed" for each in outcomes)):
        last_words = log.strip().rpartition("\n")[2]
        ending = f"its process ended with status {status}. {last_words}".strip()
        running, *rest = unfinished or ["exit"]
        outcomes.append(CheckResult(running, "failed", ending))
        outcomes += [CheckResult(name, "not run", "its process had ended") for name in rest]
    has_failed = any(each.status == "failed" for each in outcomes)
    log = log[-_LOG_CHARACTERS:] if has_failed else ""
    return Findings(subject, outcomes, log, is_finished=not (cut_short and unfinished))


def _parse(lines: list[str]) -> tuple[list[CheckResult], list[str]]:
    """The outcomes, and the checks that have none."""
    names, outcomes = [EVERY_CHECK], []
    for line in lines:  # A native library may print lines of its own among them.
        with suppress(msgspec.DecodeError):
            names = msgspec.json.decode(line, type=_Announcement).checks
        with suppress(msgspec.DecodeError):
            outcomes.append(msgspec.json.decode(line, type=CheckResult))
    finished = {outcome.check for outcome in outcomes}
    return outcomes, [name for name in names if name not in finished]


def _text_file() -> IO[str]:
    return tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace")


def _kill_tree(process: psutil.Popen) -> None:
    members: list[psutil.Process] = [process]
    with suppress(psutil.Error):
        members[:0] = process.children(recursive=True)
    for member in members:
        with suppress(psutil.Error):
            member.kill()
    # A killed process takes a moment to end, and holds its share of the card until then.
    psutil.wait_procs(members, timeout=_DYING_S)
