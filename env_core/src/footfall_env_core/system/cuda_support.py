"""Says why Warp or torch cannot use this machine's GPU, and what to do about it."""

import ctypes
import os
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Version = tuple[int, int]

_DRIVER_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_NO_GPU = (34, 100)  # CUDA_ERROR_STUB_LIBRARY and CUDA_ERROR_NO_DEVICE
_FIRST_DRIVERS = {12: " (R525 or later)", 13: " (R580 or later)"}  # by CUDA's major version


class Driver(NamedTuple):
    version: Version  # of the newest CUDA that it supports
    error: int = 0  # what `cuInit` returned


@dataclass(frozen=True)
class CudaSupport:
    library: str
    toolkit: Version | None  # the CUDA that it was built with, if any
    driver: Driver | None  # None unless a GPU is visible
    gpus: Mapping[str, int] = field(default_factory=dict)  # those it lists: 89 for sm_89
    oldest_gpu: int = 0

    @property
    def usable(self) -> list[str]:
        return [name for name, arch in self.gpus.items() if arch >= self.oldest_gpu]

    @property
    def problem(self) -> str:
        """The cause and the remedy. Empty if every GPU is usable, or there is none."""
        library, toolkit, driver = self.library, self.toolkit, self.driver
        if too_old := [f"{n} is sm_{a}" for n, a in self.gpus.items() if n not in self.usable]:
            return (
                f"This build of {library} needs a GPU of sm_{self.oldest_gpu} or later, and "
                f"{', '.join(too_old)}. Choose a newer GPU with CUDA_VISIBLE_DEVICES, or install "
                f"{library} built for an older CUDA."
            )
        if self.gpus or driver is None:
            return ""
        if toolkit is None:
            return f"This build of {library} has no CUDA. Install a CUDA build of {library}."
        if driver.version[0] < toolkit[0]:
            return (
                f"This build of {library} needs an NVIDIA driver for CUDA {toolkit[0]}"
                f"{_FIRST_DRIVERS.get(toolkit[0], '')}, and the one installed supports CUDA "
                f"{driver.version[0]}.{driver.version[1]}. Update the driver, or install "
                f"{library} built for an older CUDA."
            )
        code = f" (CUDA error {driver.error})" if driver.error else ""
        return (
            f"{library} could not start the NVIDIA driver{code}. Check that nvidia-smi works, "
            "and reboot if the driver has been updated."
        )


def of_warp(warp: Any) -> CudaSupport:
    # Warp knows the driver's version only if that is CUDA 12 or later, and it started.
    version = warp.get_cuda_driver_version()
    return CudaSupport(
        "Warp",
        warp.get_cuda_toolkit_version(),
        Driver(version) if version else ask_driver(),
        {gpu.alias: gpu.arch for gpu in warp.get_cuda_devices()},
        min(warp.get_cuda_supported_archs(), default=0),
    )


def count_gpus(torch: Any) -> int:
    # `device_count` alone asks NVML, which also counts the GPUs that torch cannot start.
    with warnings.catch_warnings(action="ignore"):  # `problem` says the same, with a remedy
        return int(torch.cuda.device_count()) if torch.cuda.is_available() else 0


def of_torch(torch: Any) -> CudaSupport:
    if torch.version.cuda is None:
        return CudaSupport("torch", None, ask_driver())
    capabilities = (torch.cuda.get_device_capability(index) for index in range(count_gpus(torch)))
    gpus = {f"cuda:{i}": 10 * major + minor for i, (major, minor) in enumerate(capabilities)}
    major, minor = map(int, torch.version.cuda.split(".")[:2])
    built_for = (int(arch.split("_")[1].rstrip("af")) for arch in torch.cuda.get_arch_list())
    return CudaSupport("torch", (major, minor), ask_driver(), gpus, min(built_for, default=0))


def ask_driver() -> Driver | None:
    """The NVIDIA driver, if it may have a GPU for this process. This opens no CUDA context."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    try:
        cuda = ctypes.CDLL(_DRIVER_LIBRARY)
    except OSError:
        return None
    version, error = ctypes.c_int(), cuda.cuInit(0)
    cuda.cuDriverGetVersion(ctypes.pointer(version))
    major, rest = divmod(version.value, 1000)
    return None if error in _NO_GPU else Driver((major, rest // 10), error)


def count_driver_gpus() -> int:
    """The GPUs that the driver shows, for an engine that has no list of its own."""
    count = ctypes.c_int()
    if ask_driver() is not None:
        ctypes.CDLL(_DRIVER_LIBRARY).cuDeviceGetCount(ctypes.pointer(count))
    return count.value
