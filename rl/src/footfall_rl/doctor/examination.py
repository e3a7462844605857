"""Chooses the checks that this host can run, and runs them side by side within a time limit."""

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch

from footfall_env_core import registry
from footfall_env_core.errors import InputError
from footfall_env_core.system.cuda_support import count_gpus
from footfall_env_core.system.memory import available_memory_bytes
from footfall_env_core.system.threads import available_cpus
from footfall_rl.doctor import host, subjects
from footfall_rl.doctor.outcomes import CheckResult, NotRunError, attempt
from footfall_rl.doctor.subjects import Findings
from footfall_rl.machine import memory
from footfall_rl.machine.placement import place_learner

# What one subject's process may take, on the host and on the card.
_HOST_BYTES = 3e9
_CARD_BYTES = 3e9

_WORKER = ("-m", "footfall_rl.doctor.worker")
_TORCHRUN = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")
_CONFORMANCE = ("-m", "footfall_env_backends.conformance")


def examine_host(
    requested: str,
    backends: Sequence[str],
    num_envs: int,
    limit: subjects.TimeLimit,
    on_finished: Callable[[Findings], None],
) -> list[Findings]:
    own, device = _host_findings(requested)
    on_finished(own)

    def examine(subject: str) -> Findings:
        try:
            command = [sys.executable, *_python_arguments(subject, device, num_envs)]
        except NotRunError as reason:
            return Findings(subject, [CheckResult(subjects.EVERY_CHECK, "not run", str(reason))])
        on_finished(findings := subjects.examine(subject, command, limit))
        return findings

    with ThreadPoolExecutor(_processes(device)) as pool:
        return [own, *pool.map(examine, [*subjects.LEARNERS, subjects.RANKS, *backends])]


def _host_findings(requested: str) -> tuple[Findings, torch.device | None]:
    outcomes = [attempt("driver", host.driver)]
    try:
        device = place_learner("cuda" if requested == "auto" else requested).device
    except InputError as error:
        return Findings("host", [*outcomes, CheckResult("torch", "failed", str(error))]), None
    outcomes.append(attempt("torch", partial(host.build, device)))
    return Findings("host", [*outcomes, attempt("NVML", partial(host.nvml, device))]), device


def _python_arguments(subject: str, device: torch.device | None, num_envs: int) -> list[str]:
    """What Python runs to check a learner, the ranks or an engine."""
    if device is None:
        raise NotRunError("there is no usable GPU")
    if subject in subjects.LEARNERS:
        return [*_WORKER, subject, str(device)]
    if subject == subjects.RANKS:
        if device.type == "cuda" and count_gpus(torch) < 2:
            raise NotRunError("NCCL needs two cards")
        return [*_TORCHRUN, "--nproc-per-node=2", *_WORKER, subject, device.type]
    if subject not in registry.installed_backends():
        raise NotRunError(f"not installed. To install it: {registry.install_command(subject)}")
    where = device if registry.backend_capabilities(subject).cuda else "cpu"
    return [*_CONFORMANCE, subject, f"--device={where}", f"--num-envs={num_envs}"]


def _processes(device: torch.device | None) -> int:
    limits = [available_cpus(), available_memory_bytes() // _HOST_BYTES]
    if device is not None and device.type == "cuda":
        limits.append(memory.free_bytes(device) // _CARD_BYTES)
    return max(1, int(min(limits)))
