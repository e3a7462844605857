"""The result of one check, which a subject's process prints as a line of JSON."""

import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from footfall_env_core.errors import first_line


class CheckFailedError(Exception):
    """A check has failed, for a reason that needs no traceback."""


class NotRunError(Exception):
    """This machine cannot run the check, for this reason."""


@dataclass
class CheckResult:
    check: str
    status: Literal["passed", "failed", "not run"]
    detail: str
    seconds: float = 0.0


def attempt(name: str, check: Callable[[], str]) -> CheckResult:
    started, outcome = time.perf_counter(), CheckResult(name, "failed", "")
    try:
        outcome.detail, outcome.status = check(), "passed"
    except NotRunError as reason:
        outcome.detail, outcome.status = str(reason), "not run"
    except CheckFailedError as failure:
        outcome.detail = str(failure)
    except Exception as error:  # A broken host can fail in any way. The report keeps the trace.
        outcome.detail = f"{type(error).__name__}: {first_line(error)}"
        traceback.print_exc()
    outcome.seconds = time.perf_counter() - started
    return outcome
