"""Choices that follow from the machine: device, preset, mode and threads."""

import gc
import os
import sys
from typing import TYPE_CHECKING, Literal, NamedTuple

from footfall_env_core.errors import InputError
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


def learner_device(requested: str) -> "torch.device":
    import torch

    if requested == "cpu" or (requested == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(requested.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= (found := torch.cuda.device_count()):
        raise InputError(
            f"there is no device cuda:{index}: torch sees {found} GPUs. Try --device cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def default_mode(config: RunConfig) -> Literal["sync", "async"]:
    """Async if the algorithm prefers it, unless it would leave a CPU learner a single thread."""
    fewest = 4 if learner_device(config.device).type == "cpu" else 2
    has_threads = _threads_per_rank(config) >= fewest
    return "async" if config.learner.prefers_async and has_threads else "sync"


def divide_threads(config: RunConfig, device: "torch.device") -> Threads:
    budget = _threads_per_rank(config)
    if config.mode == "sync":  # The two sides take turns.
        return Threads(budget, budget)
    usual = budget - 1 if device.type == "cuda" else budget // 2
    collector = max(1, min(config.runner.collector_threads or usual, budget - 1))
    return Threads(max(1, budget - collector), collector)


def _threads_per_rank(config: RunConfig) -> int:
    return max(1, thread_budget(config.threads) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")))
