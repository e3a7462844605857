"""Decides what this host can be checked for, and runs that side by side within a time limit."""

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
from footfall_rl.doctor.outcomes import CheckResult, attempt
from footfall_rl.doctor.subjects import Findings
from footfall_rl.machine import memory
from footfall_rl.machine.placement import place_learner

# What one subject's process may take, on the host and on the card.
_HOST_BYTES = 3e9
_CARD_BYTES = 3e9

# Gives a command, or the reason why there is none.
_Plan = Callable[[torch.device], list[str] | str]


def examine_host(
    requested: str,
    backends: Sequence[str],
    num_envs: int,
    limit: subjects.TimeLimit,
    on_finished: Callable[[Findings], None],
) -> list[Findings]:
    own, device = _host_findings(requested)
    on_finished(own)

    def examine(subject: str, plan: _Plan) -> Findings:
        command = "there is no usable GPU" if device is None else plan(device)
        if isinstance(command, str):
            return Findings(subject, [CheckResult(subjects.EVERY_CHECK, "not run", command)])
        on_finished(findings := subjects.examine(subject, command, limit))
        return findings

    plans: dict[str, _Plan] = {algo: partial(_learner, algo) for algo in subjects.LEARNERS}
    plans[subjects.RANKS] = _ranks
    plans |= {name: partial(_engine, name, num_envs) for name in backends}
    with ThreadPoolExecutor(_processes(device)) as pool:
        return [own, *pool.map(examine, plans, plans.values())]


def _host_findings(requested: str) -> tuple[Findings, torch.device | None]:
    outcomes = [attempt("driver", host.driver)]
    try:
        device = place_learner("cuda" if requested == "auto" else requested).device
    except InputError as error:
        return Findings("host", [*outcomes, CheckResult("torch", "failed", str(error))]), None
    outcomes.append(attempt("torch", partial(host.build, device)))
    return Findings("host", [*outcomes, attempt("NVML", partial(host.nvml, device))]), device


def _learner(algo: str, device: torch.device) -> list[str]:
    return subjects.learner_command(algo, str(device))


def _ranks(device: torch.device) -> list[str] | str:
    if device.type == "cuda" and count_gpus(torch) < 2:
        return "NCCL needs two cards"
    return subjects.ranks_command(device.type)


def _engine(name: str, num_envs: int, device: torch.device) -> list[str] | str:
    if name not in registry.installed_backends():
        return f"not installed. To install it: {registry.install_command(name)}"
    where = str(device) if registry.backend_capabilities(name).cuda else "cpu"
    return subjects.engine_command(name, where, num_envs)


def _processes(device: torch.device | None) -> int:
    limits = [available_cpus(), available_memory_bytes() // _HOST_BYTES]
    if device is not None and device.type == "cuda":
        limits.append(memory.free_bytes(device) // _CARD_BYTES)
    return max(1, int(min(limits)))
