"""Choices that follow from the machine: mode and threads."""

import gc
import os
import sys
from typing import TYPE_CHECKING, Literal, NamedTuple

from footfall_env_core.system.threads import shorten_openmp_spin, thread_budget
from footfall_rl.config import RunConfig

if TYPE_CHECKING:
    import torch


class Threads(NamedTuple):
    learner: int
    collector: int


def load_torch() -> None:
    if "torch" in sys.modules:
        return
    shorten_openmp_spin()
    # The import makes many long-lived objects, and scanning them for garbage doubles its time.
    gc.disable()
    try:
        import torch  # noqa: F401
    finally:
        gc.freeze()
        gc.enable()


def is_leader() -> bool:
    """Whether this is the only process, or rank 0 of a `torchrun` job."""
    return os.environ.get("RANK", "0") == "0"


def default_mode(config: RunConfig, device: "torch.device") -> Literal["sync", "async"]:
    """Async if the algorithm prefers it, unless it would leave a CPU learner a single thread.

    A GPU's updates overlap with collection in one process, so it needs no second.
    """
    gains = device.type == "cpu" and threads_per_rank(config) >= 4
    return "async" if config.learner.prefers_async and gains else "sync"


def divide_threads(config: RunConfig, device: "torch.device") -> Threads:
    budget = threads_per_rank(config)
    if config.mode == "sync":  # The two sides take turns.
        return Threads(budget, budget)
    usual = budget - 1 if device.type == "cuda" else budget // 2
    collector = max(1, min(config.runner.collector_threads or usual, budget - 1))
    return Threads(max(1, budget - collector), collector)


def threads_per_rank(config: RunConfig) -> int:
    return max(1, thread_budget(config.threads) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
