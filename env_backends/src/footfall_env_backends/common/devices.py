"""Finds and chooses devices. Warp and torch are imported only when asked about."""

import os
from collections.abc import Collection
from typing import Any

from footfall_env_backends.common.quiet import captured_output
from footfall_env_backends.engines.warp import graph
from footfall_env_core.backend import Capabilities, EngineOptions
from footfall_env_core.errors import InputError, UnsupportedError

EAGER = "eager: "  # starts the remark on a device that cannot capture graphs


def check_options(options: EngineOptions, capabilities: Capabilities) -> None:
    """Refuse the settings that this engine cannot honour."""
    engine = capabilities.engine
    if not capabilities.cuda and options.device not in ("auto", "cpu"):
        raise UnsupportedError(
            f"{engine} runs on the CPU only, not on {options.device!r}. Choose another --backend."
        )
    if options.graph == "on" and not capabilities.graphs:
        raise UnsupportedError(f"{engine} has no graph capture. Set engine.graph to auto or off.")
    if options.contact_capacity is not None and options.contact_capacity < 1:
        raise InputError(
            f"engine.contact_capacity must be at least 1, got {options.contact_capacity}."
        )


def choose_device(requested: str, available: Collection[str]) -> str:
    """`cpu` or `cuda:N`. With `auto`, a GPU if there is one: under `torchrun`, this rank's."""
    if requested == "auto" and "cuda:0" not in available:
        return "cpu"
    own = f"cuda:{os.environ.get('LOCAL_RANK', '0')}"
    device = own if requested in ("auto", "cuda") else requested
    if device not in available:
        raise InputError(
            f"engine.device cannot be {device!r}: this machine has {', '.join(available)}."
        )
    return device


def start_warp() -> Any:
    import warp

    # Its banner and its notes on each module would go to standard output.
    warp.config.log_level = max(warp.config.log_level, warp.LOG_WARNING)
    with captured_output():
        warp.init()
    return warp


def warp_devices() -> dict[str, str]:
    decisions = {
        device.alias: graph.decide(graph.DeviceFacts.of(device))
        for device in start_warp().get_devices()
    }
    return {
        alias: ("graph: " if decision.eligible else EAGER) + decision.reason
        for alias, decision in decisions.items()
    }


def lockstep_devices() -> dict[str, str]:
    from footfall_env_backends.engines.lockstep.build import Target

    return {"cpu": f"{Target.host().lanes} lanes"}


def torch_devices() -> dict[str, str]:
    import torch

    return dict.fromkeys(["cpu", *(f"cuda:{i}" for i in range(torch.cuda.device_count()))], "")
