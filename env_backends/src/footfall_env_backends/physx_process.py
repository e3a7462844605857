"""Starts PhysX's worker on a device, and acts on what the engine logs.

This module is outside engines/, since the catalogue starts the worker to list PhysX's devices.
"""

import warnings
from pathlib import Path
from typing import Any

from footfall_env_backends.common.devices import choose_device
from footfall_env_backends.worker.process import WorkerProcess
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system import cuda_support
from footfall_env_core.system.own_environment import OwnEnvironment

_NVIDIA_TERMS = "https://www.nvidia.com/en-us/agreements/enterprise-software"
ENVIRONMENT = OwnEnvironment(
    # Exact, since the worker uses the engine's own declarations of its C API.
    (
        *("ovphysx==0.7.0.74035321", "physx-usd-schemas==25.11.2.72696984"),
        *("newton-usd-schemas==0.6.0", "numpy"),
    ),
    notice=(
        "PhysX comes from NVIDIA as the packages ovphysx, ovstage and physx-usd-schemas (1.1 GB).\n"
        "They are not open source. To download or use them is to agree to the\n"
        "NVIDIA Software License Agreement and the Product Specific Terms for Omniverse:\n"
        f"  {_NVIDIA_TERMS}/nvidia-software-license-agreement/\n"
        f"  {_NVIDIA_TERMS}/product-specific-terms-for-omniverse"
    ),
)
_SERVER = Path(__file__).parent / "engines" / "physx" / "worker.py"
_NO_CUDA = "requires a CUDA context manager"
_ON_THE_CPU = (_NO_CUDA, "EnvIds requested")  # Collision groups do the work of env ids.
_MORE_ROOM = " For more room, raise engine.contact_capacity."
_GPU_PROBLEM = (
    "PhysX could not start CUDA. It needs an NVIDIA driver for CUDA 12.8 (R570 or later)."
)


def listed_devices() -> list[str]:
    return ["cpu", *(f"cuda:{index}" for index in range(cuda_support.count_driver_gpus()))]


def devices() -> dict[str, str]:
    """The usable devices. The engine is started once, so that a broken environment shows."""
    Process(EngineOptions("cpu"), threads=1).close()
    return dict.fromkeys(listed_devices(), "in a worker")


class Process:
    def __init__(self, options: EngineOptions, threads: int) -> None:
        self._may_fall_back = options.device == "auto"
        self.device = choose_device(options.device, listed_devices())
        python = options.worker_python or str(ENVIRONMENT.python)
        self._worker = WorkerProcess("physx", python, server=_SERVER)
        gpu = None if self.device == "cpu" else int(self.device.removeprefix("cuda:"))
        try:
            self.versions = self.call("start", ENVIRONMENT.requirements[0], threads, gpu)
        except BaseException as error:
            self.close()
            if options.worker_python is None and isinstance(error, InputError | RunError):
                repair = f"{registry.install_command('physx')} --force"
                raise RunError(f"{error}\nTo repair PhysX's environment: {repair}") from None
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        return self._worker.call(method, *arguments)

    def step(self, dt: float, substeps: int) -> None:
        """Step, and raise the errors that PhysX only logs, such as a full buffer."""
        for message, is_error in self.call("step", dt, substeps).items():
            if self.device != "cpu" and _NO_CUDA in message:
                self._fall_back()
            elif is_error:
                hint = "" if self.device == "cpu" else _MORE_ROOM
                raise RunError(f"PhysX reports: {message}{hint}")
            elif not any(expected in message for expected in _ON_THE_CPU):
                warnings.warn(f"PhysX reports: {message}", RuntimeWarning, stacklevel=2)

    def close(self) -> None:
        self._worker.stop()

    def _fall_back(self) -> None:
        if not self._may_fall_back:
            raise InputError(f"engine.device cannot be {self.device!r}: {_GPU_PROBLEM}")
        warnings.warn(f"physics runs on the CPU. {_GPU_PROBLEM}", RuntimeWarning, stacklevel=2)
        self.device = "cpu"
