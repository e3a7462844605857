"""Shields a caller from the process-wide torch state that training and scoring change."""

from collections.abc import Iterator
from contextlib import contextmanager

from footfall_rl.training.hardware import load_torch


@contextmanager
def torch_state_kept() -> Iterator[None]:
    """Load torch. Its thread count and its CPU random stream are put back afterwards."""
    load_torch()
    import torch

    threads = torch.get_num_threads()
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
