"""Finds and chooses devices. Warp and torch are imported only when asked about."""

import os
import warnings
from collections.abc import Collection, Mapping
from typing import Any

from footfall_env_backends.common.quiet import captured_output
from footfall_env_backends.common.warp_graph import DeviceFacts, decide
from footfall_env_core.backend import Capabilities, EngineOptions
from footfall_env_core.errors import InputError, UnsupportedError
from footfall_env_core.system import cuda_support

EAGER = "eager: "  # starts the remark on a device that cannot capture graphs
_ONE_GPU_FOR_GENESIS = (
    "Genesis runs only on the first visible GPU. Give each process one GPU in its own "
    "CUDA_VISIBLE_DEVICES, with `--device cuda:0`."
)


class Devices(dict[str, str]):
    """Each usable device with a remark, and the reason and remedy if a GPU is not among them."""

    def __init__(self, remarks: Mapping[str, str], problem: str) -> None:
        super().__init__(remarks)
        self.problem = problem


def check_options(options: EngineOptions, capabilities: Capabilities) -> None:
    """Refuse the settings that this engine cannot honour."""
    engine = capabilities.engine
    if not capabilities.cuda and options.device not in ("auto", "cpu"):
        raise UnsupportedError(
            f"{engine} runs on the CPU only, not on {options.device!r}. Choose another --backend."
        )
    if options.graph == "on" and not capabilities.graphs:
        raise UnsupportedError(f"{engine} has no graph capture. Set engine.graph to auto or off.")
    if (contacts := options.contact_capacity) is not None and contacts < 1:
        raise InputError(f"engine.contact_capacity must be at least 1, got {contacts}.")


def choose_device(requested: str, available: Collection[str]) -> str:
    """`cpu` or `cuda:N`. With `auto`, a GPU if there is one: under `torchrun`, this rank's."""
    problem = available.problem if isinstance(available, Devices) else ""
    own = f"cuda:{os.environ.get('LOCAL_RANK', '0')}"
    if requested == "auto" and own not in available and "cuda:0" not in available:
        if problem:
            message = f"physics runs on one CPU thread, not on the GPU. {problem}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return "cpu"
    device = own if requested in ("auto", "cuda") else requested
    if device not in available:
        reason = f"this machine has {', '.join(available)}."
        if problem:
            reason = f"the engine can use {', '.join(available)}. {problem}"
        raise InputError(f"engine.device cannot be {device!r}: {reason}")
    return device


def start_warp() -> Any:
    import warp

    # Its banner and its notes on each module would go to standard output.
    warp.config.log_level = max(warp.config.log_level, warp.LOG_WARNING)
    with captured_output():
        warp.init()
    return warp


def warp_devices() -> Devices:
    warp = start_warp()
    support, remarks = cuda_support.of_warp(warp), {}
    for name in ("cpu", *support.usable):
        eligible, reason = decide(DeviceFacts.of(warp.get_device(name)))
        remarks[name] = ("graph: " if eligible else EAGER) + reason
    return Devices(remarks, support.problem)


def lockstep_devices() -> dict[str, str]:
    from footfall_env_core.lanes.target import Target

    return {"cpu": f"{Target.host().lanes} lanes"}


def genesis_devices() -> Devices:
    import torch

    support = cuda_support.of_torch(torch)
    # Its compiler, Quadrants, takes CUDA's device 0 whichever one torch has chosen.
    first = [name for name in support.usable if name == "cuda:0"]
    problem = support.problem
    if len(support.usable) > len(first):
        problem = f"{problem} {_ONE_GPU_FOR_GENESIS}".strip()
    return Devices(dict.fromkeys(["cpu", *first], ""), problem)
