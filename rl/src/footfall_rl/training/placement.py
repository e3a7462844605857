"""Chooses the learner's device. A GPU that is there and goes unused is given a reason."""

import os
import warnings
from contextlib import closing
from typing import NamedTuple

import torch

from footfall_console.gpu import Driver, GpuSampler
from footfall_env_core.errors import InputError, first_line
from footfall_rl.storage import allocation

_CPU = torch.device("cpu")
_LEAST_FREE_BYTES = 1e9  # once CUDA has started
_BUILDS = "https://pytorch.org/get-started/locally"
_FIRST_DRIVERS = {12: "R525", 13: "R580"}  # by CUDA's major version


class Placement(NamedTuple):
    device: torch.device
    reason: str = ""  # a sentence, unless the user chose the CPU or there is no GPU


def place_learner(requested: str) -> Placement:
    """`auto` falls back to the CPU. A GPU that is named and cannot work is an error."""
    if requested == "cpu":
        return Placement(_CPU)
    index = int(requested.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    found, ranks = count_gpus(), int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    obstacle = None if found else _why_torch_sees_none()
    if requested == "auto" and found < ranks:  # Every rank on this node comes to this answer.
        why = f"There are {ranks} ranks and {found} GPU(s)." if found else obstacle
        return Placement(_CPU, f"Learning on the CPU. {why}" if why else "")
    if index >= found:
        why = obstacle or f"torch sees {found} GPUs."
        raise InputError(f"there is no device cuda:{index}: {why} Try --device cpu.")
    device = torch.device("cuda", index)
    if (obstacle := _start(device)) is not None:
        # A rank cannot fall back alone.
        if requested != "auto" or os.environ.get("WORLD_SIZE", "1") != "1":
            raise InputError(f"cannot use {device}. {obstacle}")
        return Placement(_CPU, f"Learning on the CPU. {obstacle}")
    name, free = torch.cuda.get_device_name(device), allocation.free_bytes(device)
    facts = f"{name}, with {free / 1e9:.1f} GB free"
    if requested == "auto" and ranks == 1 and free < _LEAST_FREE_BYTES:
        return Placement(_CPU, f"Learning on the CPU. The GPU is too full: {facts}.")
    torch.backends.cuda.matmul.allow_tf32 = True
    return Placement(device, f"Learning on {device} ({facts}).")


def count_gpus() -> int:
    with warnings.catch_warnings(action="ignore"):  # `_why_torch_sees_none` says it better.
        return torch.cuda.device_count() if torch.cuda.is_available() else 0


def nvidia_driver() -> Driver | None:
    """None without a visible NVIDIA GPU."""
    with closing(GpuSampler()) as sampler:
        return sampler.driver()


def _why_torch_sees_none() -> str | None:
    if (driver := nvidia_driver()) is None:
        return None
    if torch.version.cuda is None:
        return (
            f"There is an NVIDIA GPU, but torch {torch.__version__} was built without CUDA. "
            f"Install a CUDA build: {_BUILDS}"
        )
    needed = int(torch.version.cuda.partition(".")[0])
    major, minor = driver.cuda
    if major < needed:
        return (
            f"The NVIDIA driver, {driver.version}, supports CUDA {major}.{minor}, "
            f"and this torch needs CUDA {needed}. Update the driver to "
            f"{_FIRST_DRIVERS.get(needed, 'the newest')} or later, or install a torch built for "
            f"CUDA {major}: {_BUILDS}"
        )
    return (
        f"The NVIDIA driver, {driver.version}, sees a GPU, and torch cannot start CUDA. After a "
        "driver update or a suspend, restart the machine. In a container, check that it is given "
        "the GPU's compute libraries."
    )


def _start(device: torch.device) -> str | None:
    """Run a kernel, which is the only proof. Returns what is wrong, if anything."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch's page on an old card
            torch.cuda.set_device(device)
            torch.ones(1, device=device).add_(1).item()
    except RuntimeError as error:
        if "no kernel image" not in str(error):
            return f"CUDA failed on it: {first_line(error).rstrip('.')}. See nvidia-smi."
        major, minor = torch.cuda.get_device_capability(device)
        return (
            f"The {torch.cuda.get_device_name(device)} is sm_{major}{minor}, and this torch is "
            f"built for {', '.join(torch.cuda.get_arch_list())}. Install a build for it: {_BUILDS}"
        )
    return None
