"""`footfall doctor --gpu`: its table, and its report."""

import json
import os
import platform
import sys
import textwrap
import time
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from footfall_console.cli import INTERRUPTED
from footfall_console.formatting import duration, table
from footfall_console.text import printable
from footfall_env_core import limits, registry
from footfall_env_core.settings import Count, Positive, convert
from footfall_env_core.system.outputs import require_replaceable, write_output
from footfall_env_core.system.threads import available_cpus
from footfall_rl.doctor.outcomes import CheckResult
from footfall_rl.doctor.subjects import Findings, TimeLimit
from footfall_rl.machine.torch_loading import torch_state_kept
from footfall_rl.resolve.checks import check_device_name
from footfall_rl.training.signals import StopRequest

_PACKAGES = ("footfall-rl", "torch", "triton", "numba", "tbb", "nvidia-ml-py")
# Only these, since other variables may hold secrets.
_VARIABLES = (
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_TF32_OVERRIDE"),
    *("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "OMP_NUM_THREADS"),
)
_MOST_ROWS = 6  # An engine's many passes are folded into one row.
_EXIT_MARGIN_S = 5.0


def prove_host(
    device: str, backend: str | None, num_envs: int, minutes: float, output: Path, as_json: bool
) -> int:
    started = time.monotonic()
    check_device_name(device)
    convert("num_envs", num_envs, Count)
    convert("minutes", minutes, Positive)
    limits.NUM_ENVS.check("num_envs", num_envs)
    require_replaceable(output)
    if backend is not None:
        registry.require_backend(backend)
    backends = [backend] if backend else registry.names(registry.BACKENDS)
    deadline = started + 60 * minutes - min(_EXIT_MARGIN_S, 6 * minutes)
    print(f"Checking this host, for at most {duration(60 * minutes)}.", file=sys.stderr)
    with StopRequest() as stop, torch_state_kept():
        from footfall_rl.doctor.examination import examine_host

        stop.defer()  # What has been found by then is still reported.
        limit = TimeLimit(deadline, stop.is_set)
        found = examine_host(device, backends, num_envs, limit, _announce)
    report: dict[str, Any] = {
        "device": device,
        "num_envs": num_envs,
        "seconds": time.monotonic() - started,
        "finished": all(each.is_finished for each in found),
        "python": platform.python_version(),
        "platform": platform.platform(),
        "cpus": available_cpus(),
        "versions": registry.package_versions(_PACKAGES) | registry.engine_versions(*backends),
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
        "checks": [
            {"subject": each.subject, **asdict(outcome)}
            for each in found
            for outcome in each.outcomes
        ],
        "logs": {each.subject: each.log for each in found if each.log},
    }
    print(json.dumps(report) if as_json else _text(found, report["seconds"]))
    write_output(output, f"{json.dumps(report, indent=1)}\n".encode())
    print(f"To report a fault, attach {printable(str(output))}.", file=sys.stderr)
    if stop.is_set():
        return INTERRUPTED
    has_failed = any(each["status"] == "failed" for each in report["checks"])
    return int(has_failed or not report["finished"])


def _announce(findings: Findings) -> None:
    sys.stderr.write(f"{findings.subject}: {_tally([findings])}\n")  # One write: threads call this.


def _tally(found: list[Findings]) -> str:
    counts = Counter(outcome.status for findings in found for outcome in findings.outcomes)
    return ", ".join(f"{count} {status}" for status, count in counts.most_common())


def _text(found: list[Findings], seconds: float) -> str:
    rows: list[tuple[str, ...]] = []
    for findings in found:
        groups: dict[str, list[CheckResult]] = {}
        for outcome in findings.outcomes:
            folds = len(findings.outcomes) > _MOST_ROWS and outcome.status != "failed"
            reason = outcome.detail if outcome.status == "not run" else ""
            groups.setdefault(reason if folds else outcome.check, []).append(outcome)
        for first, *others in groups.values():
            check = f"{1 + len(others)} checks" if others else first.check
            detail = "" if others and first.status == "passed" else first.detail
            line, *more = textwrap.wrap(detail, 70) or [""]
            rows.append((findings.subject, check, first.status, line))
            rows += [("", "", "", line) for line in more]
    heading = ("subject", "check", "result", "detail")
    verdict = "" if all(each.is_finished for each in found) else " The checks did not finish."
    return f"\n{table(heading, rows)}\n\n{_tally(found)}, in {duration(seconds)}.{verdict}"
