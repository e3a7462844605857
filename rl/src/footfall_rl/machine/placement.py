"""Chooses the learner's device. A GPU that is there and goes unused is given a reason."""

import os
import warnings
from typing import NamedTuple

import torch

from footfall_env_core.errors import InputError, first_line
from footfall_env_core.system import cuda_support
from footfall_rl.machine import memory, ranks

_CPU = torch.device("cpu")
_LEAST_FREE_BYTES = 1e9  # once CUDA has started


class Placement(NamedTuple):
    device: torch.device
    reason: str = ""  # a sentence, unless the user chose the CPU or there is no GPU


def place_learner(requested: str, *, cpu_only: bool = False) -> Placement:
    """`auto` falls back to the CPU. A GPU that is named and cannot work is an error."""
    if requested == "cpu":
        return Placement(_CPU)
    if cpu_only:
        note = "Learning on the CPU, where the physics' gradients are. --algo ppo uses the GPU."
        return Placement(_CPU, note if cuda_support.count_gpus(torch) else "")
    index = int(requested.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    found, local_ranks = cuda_support.count_gpus(torch), ranks.on_this_host()
    obstacle = None if found else cuda_support.of_torch(torch).problem
    if requested == "auto" and found < local_ranks:  # Every rank on this node comes to this answer.
        why = f"There are {local_ranks} ranks and {found} GPU(s)." if found else obstacle
        return Placement(_CPU, f"Learning on the CPU. {why}" if why else "")
    if index >= found:
        why = obstacle or f"Torch sees {found} GPU(s)."
        raise InputError(f"there is no device cuda:{index}. {why} Try --device cpu.")
    device = torch.device("cuda", index)
    if (obstacle := _start(device)) is not None:
        # A rank cannot fall back alone.
        if requested != "auto" or ranks.in_job() > 1:
            raise InputError(f"cannot use {device}. {obstacle}")
        return Placement(_CPU, f"Learning on the CPU. {obstacle}")
    name, free = torch.cuda.get_device_name(device), memory.free_bytes(device)
    facts = f"{name}, with {free / 1e9:.1f} GB free"
    if requested == "auto" and local_ranks == 1 and free < _LEAST_FREE_BYTES:
        return Placement(_CPU, f"Learning on the CPU. The GPU is too full: {facts}.")
    torch.backends.cuda.matmul.allow_tf32 = True
    return Placement(device, f"Learning on {device} ({facts}).")


def _start(device: torch.device) -> str | None:
    """Run a kernel, which is the only proof. Returns what is wrong, if anything."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's page on an old card
            torch.cuda.set_device(device)
            torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        if "no kernel image" in str(error) and (problem := cuda_support.of_torch(torch).problem):
            return problem
        return f"CUDA failed on it: {first_line(error).rstrip('.')}. See nvidia-smi."
    return None
