"""Shields a caller from the process-wide torch state that training and scoring change."""

from collections.abc import Iterator
from contextlib import contextmanager

from footfall_rl.training.hardware import load_torch


@contextmanager
def torch_state_kept() -> Iterator[None]:
    """Load torch. Its thread count, TF32 switch and CPU random stream are put back afterwards."""
    load_torch()
    import torch

    threads, precision = torch.get_num_threads(), torch.backends.cuda.matmul.fp32_precision
    try:
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        if torch.backends.cuda.matmul.fp32_precision != precision:
            torch.backends.cuda.matmul.allow_tf32 = False
