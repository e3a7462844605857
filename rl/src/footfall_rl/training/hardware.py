"""Choices that follow from the machine: mode and threads."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from footfall_env_core.system.threads import thread_budget
from footfall_rl.machine import ranks
from footfall_rl.spec import RunSpec

if TYPE_CHECKING:
    import torch


class Threads(NamedTuple):
    learner: int
    collector: int


def default_mode(config: RunSpec, device: "torch.device") -> Literal["sync", "async"]:
    """Async if the algorithm prefers it, unless it would leave a CPU learner a single thread.

    A GPU's updates overlap with collection in one process, so it needs no second.
    """
    gains = device.type == "cpu" and threads_per_rank(config) >= 4
    return "async" if config.learner.prefers_async and gains else "sync"


def divide_threads(config: RunSpec, device: "torch.device") -> Threads:
    budget = threads_per_rank(config)
    if config.mode == "sync":  # The two sides take turns.
        return Threads(budget, budget)
    usual = budget - 1 if device.type == "cuda" else budget // 2
    collector = max(1, min(config.runner.collector_threads or usual, budget - 1))
    return Threads(max(1, budget - collector), collector)


def threads_per_rank(config: RunSpec) -> int:
    return max(1, thread_budget(config.threads) // ranks.on_this_host())
