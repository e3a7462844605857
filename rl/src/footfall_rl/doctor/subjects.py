"""Runs each subject's checks in a process, so that a crash or a hang loses only its own."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from footfall_env_core.system.commands import run_command
from footfall_rl.doctor.outcomes import CheckResult

LEARNERS = ("ppo", "fast_sac", "fast_td3", "flash_sac", "distill")
RANKS = "two ranks"
EVERY_CHECK = "every check"  # of a subject that has not named them

_POLL_S = 0.1
_LOG_CHARACTERS = 6000
_OUT_OF_TIME = "out of time. Raise --minutes"


@dataclass
class Findings:
    subject: str
    outcomes: list[CheckResult]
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


def examine(subject: str, command: Sequence[str], limit: TimeLimit) -> Findings:
    """Run a command that prints the names of its checks, and then their outcomes, as JSON."""
    if cut_short := limit.why_stop():
        not_run = CheckResult(EVERY_CHECK, "not run", cut_short)
        return Findings(subject, [not_run], is_finished=False)
    with run_command(command, exit_timeout_s=0) as running:
        # Ctrl-C reaches the process too, and that is no failure of its own.
        while not (cut_short := limit.why_stop()) and running.process.poll() is None:
            time.sleep(_POLL_S)
    status, log = running.process.returncode, running.errors
    outcomes, unfinished = _parse(running.output.split("\n"))
    if cut_short:
        outcomes += [CheckResult(name, "not run", cut_short) for name in unfinished]
    elif unfinished or (status and all(each.status != "failed" for each in outcomes)):
        last_words = log.strip().rpartition("\n")[2]
        ending = f"its process ended with status {status}. {last_words}".strip()
        current, *rest = unfinished or ["exit"]
        outcomes.append(CheckResult(current, "failed", ending))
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
