"""Shares a run's threads between its ranks, and between each one's learner and collector."""

from typing import TYPE_CHECKING, NamedTuple

from footfall_env_core.system.threads import thread_budget
from footfall_rl.machine import ranks
from footfall_rl.spec import RunSpec

if TYPE_CHECKING:
    import torch


class Threads(NamedTuple):
    learner: int
    collector: int


def divide_threads(config: RunSpec, device: "torch.device") -> Threads:
    budget = threads_per_rank(config)
    if config.mode == "sync":  # The two sides take turns.
        return Threads(budget, budget)
    usual = budget - 1 if device.type == "cuda" else budget // 2
    collector = max(1, min(config.runner.collector_threads or usual, budget - 1))
    return Threads(max(1, budget - collector), collector)


def threads_per_rank(config: RunSpec) -> int:
    return max(1, thread_budget(config.threads) // ranks.on_this_host())
