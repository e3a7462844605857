"""Starts PhysX's worker on a device, and acts on what the engine logs."""

import warnings
from pathlib import Path
from typing import Any

from footfall_env_backends.catalogue import PHYSX, PHYSX_ENVIRONMENT
from footfall_env_backends.common.devices import choose_device
from footfall_env_backends.worker.process import WorkerProcess
from footfall_env_core import registry
from footfall_env_core.backend import EngineOptions
from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system import cuda_support

_NO_CUDA = "requires a CUDA context manager"
_ON_THE_CPU = (_NO_CUDA, "EnvIds requested")  # Collision groups do the work of env ids.
_GPU_PROBLEM = (
    "PhysX could not start CUDA. It needs an NVIDIA driver for CUDA 12.8 (R570 or later)."
)


def listed_devices() -> list[str]:
    return ["cpu", *(f"cuda:{index}" for index in range(cuda_support.count_driver_gpus()))]


def devices() -> dict[str, str]:
    """This starts the engine, so that a broken environment shows."""
    Process(EngineOptions("cpu"), threads=1).close()
    return dict.fromkeys(listed_devices(), "in a worker")


class Process:
    def __init__(self, options: EngineOptions, threads: int) -> None:
        self._may_fall_back = options.device == "auto"
        self._python = options.worker_python
        self.device = choose_device(options.device, listed_devices())
        python = options.worker_python or str(PHYSX_ENVIRONMENT.python)
        self._worker = WorkerProcess("physx", python, server=Path(__file__).with_name("worker.py"))
        gpu = None if self.device == "cpu" else int(self.device.removeprefix("cuda:"))
        try:
            self.versions = self.call("start", PHYSX_ENVIRONMENT.requirements[0], threads, gpu)
        except BaseException as error:
            self.close()
            if self._python is None and isinstance(error, InputError | RunError):
                repair = f"{registry.install_command('physx')} --force"
                raise RunError(f"{error}\nTo repair PhysX's environment: {repair}") from None
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        return self._worker.call(method, *arguments)

    def step(self, dt: float, substeps: int) -> None:
        """PhysX goes on after an error, such as a full buffer, and only logs it."""
        for message, is_error in self.call("step", dt, substeps).items():
            if self.device != "cpu" and _NO_CUDA in message:
                self._fall_back()
            elif is_error:
                hint = (
                    "" if self.device == "cpu" else " For more room, raise engine.contact_capacity."
                )
                raise RunError(f"{PHYSX.engine} reports: {message}{hint}")
            elif not any(expected in message for expected in _ON_THE_CPU):
                warnings.warn(f"{PHYSX.engine} reports: {message}", RuntimeWarning, stacklevel=2)

    def close(self) -> None:
        self._worker.stop()

    def _fall_back(self) -> None:
        if not self._may_fall_back:
            raise InputError(f"engine.device cannot be {self.device!r}: {_GPU_PROBLEM}")
        warnings.warn(f"physics runs on the CPU. {_GPU_PROBLEM}", RuntimeWarning, stacklevel=2)
        self.device = "cpu"
