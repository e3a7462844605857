"""Allocates large buffers, refusing first those that cannot fit."""

import math
import os

import torch
from torch import Tensor

from footfall_console.system import available_memory_bytes
from footfall_env_core.errors import InputError


def allocate_rows(shape: tuple[int, ...], device: torch.device, what: str, setting: str) -> Tensor:
    """Checked first, since Linux overcommits and would kill the run only as the buffer fills."""
    needed = 4 * math.prod(shape)
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
    else:
        free = available_memory_bytes() // int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if needed > 0.9 * free:
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB, and {device} has {free / 1e9:,.1f} GB free. "
            f"Lower --{setting} or --num-envs."
        )
    return torch.empty(shape, device=device)
