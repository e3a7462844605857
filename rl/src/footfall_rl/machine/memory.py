"""Refuses a large buffer that cannot fit, before it is allocated."""

import torch

from footfall_env_core.errors import InputError
from footfall_env_core.system.memory import available_memory_bytes
from footfall_rl.machine import ranks

_USABLE_SHARE = 0.9


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    return available_memory_bytes() // ranks.on_this_host()


def require_memory(
    needed: int, device: torch.device, what: str, setting: str, value: object
) -> None:
    """Raise InputError if `needed` bytes do not fit. Linux would kill the run as they filled."""
    if needed > _USABLE_SHARE * (free := free_bytes(device)):
        others = ", or --num-envs" if setting.endswith("_steps") else ""
        raise InputError(
            f"{what} needs {needed / 1e9:,.1f} GB, and {device} has {free / 1e9:,.1f} GB free, "
            f"of which it may take {_USABLE_SHARE:.0%}. "
            f"Lower --{setting.replace('_', '-')}, which is {value}{others}."
        )
