"""Loads torch, and shields a caller from the process-wide state that training changes."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from footfall_env_core.system.garbage import collection_paused
from footfall_env_core.system.threads import shorten_openmp_spin


def load_torch() -> None:
    """Import torch as quickly as it can be, with a short spin for its idle threads."""
    if "torch" in sys.modules:
        return
    shorten_openmp_spin()
    with collection_paused():
        import torch  # noqa: F401

        gc.freeze()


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
