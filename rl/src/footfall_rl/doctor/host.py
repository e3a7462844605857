"""Checks of the driver, torch's build and NVML."""

from contextlib import closing

import torch

from footfall_console.gpu import GpuSampler
from footfall_env_core.system.cuda_support import ask_driver
from footfall_rl.doctor.outcomes import CheckFailedError, NotRunError

_SIZE = 512
_PROBE_BYTES = 256_000_000


def driver() -> str:
    if (found := ask_driver()) is None:
        raise NotRunError("no NVIDIA GPU is visible")
    with closing(GpuSampler()) as sampler:
        version = sampler.driver_version() or "of unknown version"
    facts = f"{version}, for CUDA up to {found.version[0]}.{found.version[1]}"
    if found.error:
        raise CheckFailedError(f"{facts}, fails to start with CUDA error {found.error}")
    return facts


def build(device: torch.device) -> str:
    """Check torch's build by a matrix product, against the CPU's in double precision."""
    first, second = torch.randn(2, _SIZE, _SIZE, generator=torch.Generator())
    expected = first.double() @ second.double()
    product = (first.to(device) @ second.to(device)).cpu()
    error = float((product - expected).norm() / expected.norm())
    facts = f"torch {torch.__version__}"
    if device.type == "cuda":
        major, minor = torch.cuda.get_device_capability(device)
        facts += f" on {torch.cuda.get_device_name(device)} (sm_{major}{minor})"
    if not error < 1e-3:  # TF32 gives about 3e-4.
        raise CheckFailedError(f"{facts} multiplies with an error of {error:.0e}")
    return f"{facts} multiplies to within {error:.0e}"


def nvml(device: torch.device) -> str:
    """Check that the panel's gauges read the card that the learner is on."""
    if device.type != "cuda":
        raise NotRunError("the device is no GPU")
    with closing(GpuSampler()) as sampler:
        if len(before := sampler.sample()) <= device.index:
            raise CheckFailedError("it cannot read this card, so the panel will show n/a")
        held = torch.empty(_PROBE_BYTES, dtype=torch.uint8, device=device)
        first, second = before[device.index], sampler.sample()[device.index]
    del held
    if first.memory is None or second.memory is None:
        raise NotRunError(f"{first.name} reports no memory of its own")
    if (rise := second.memory.used_bytes - first.memory.used_bytes) < _PROBE_BYTES / 2:
        raise CheckFailedError(f"allocating {_PROBE_BYTES / 1e6:.0f} MB showed as {rise / 1e6:.0f}")
    return f"it saw an allocation on card {first.index}, of {first.memory.total_bytes / 1e9:.0f} GB"
