"""GPU load and memory, read in-process through NVML."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Memory:
    used_bytes: int
    total_bytes: int

    @property
    def available_bytes(self) -> int:
        return max(0, self.total_bytes - self.used_bytes)


@dataclass(frozen=True)
class Gpu:
    load: float | None  # 0 to 1
    memory: Memory | None
    index: int | None = None  # NVML's
    name: str | None = None


class GpuSampler:
    """Samples the GPUs that CUDA_VISIBLE_DEVICES leaves visible. It never raises."""

    def __init__(self) -> None:
        self._nvml: Any = _attempt(_start_nvml)
        self._handles: list[Any] = (self._nvml and _attempt(self._visible_handles)) or []
        self._follows_cuda = False

    def driver_version(self) -> str | None:
        """The NVIDIA driver's version, or None if no GPU is visible."""
        return _attempt(self._nvml.nvmlSystemGetDriverVersion) if self._handles else None

    def sample(self) -> tuple[Gpu, ...]:
        if self._nvml is not None and not self._follows_cuda:
            _attempt(self._follow_cuda)
        return tuple(map(self._sample_one, self._handles))

    def close(self) -> None:
        if self._nvml is not None:
            _attempt(self._nvml.nvmlShutdown)
        self._nvml, self._handles = None, []

    def _follow_cuda(self) -> None:
        """Once CUDA has started, take its order of the cards: by speed, where NVML's is by slot."""
        cuda = sys.modules["torch"].cuda
        if cuda.is_initialized():
            self._follows_cuda = True
            cards = map(cuda.get_device_properties, range(cuda.device_count()))
            self._handles = [self._nvml.nvmlDeviceGetHandleByUUID(f"GPU-{c.uuid}") for c in cards]

    def _sample_one(self, handle: Any) -> Gpu:
        # Either reading can be unsupported alone: a MIG slice has no load, for instance.
        rates = _attempt(self._nvml.nvmlDeviceGetUtilizationRates, handle)
        memory = _attempt(self._nvml.nvmlDeviceGetMemoryInfo, handle)
        return Gpu(
            load=None if rates is None else rates.gpu / 100,
            memory=None if memory is None else Memory(memory.used, memory.total),
            index=_attempt(self._nvml.nvmlDeviceGetIndex, handle),
            name=_attempt(self._nvml.nvmlDeviceGetName, handle),
        )

    def _visible_handles(self) -> list[Any]:
        nvml = self._nvml
        indices = range(nvml.nvmlDeviceGetCount())
        handles = [_attempt(nvml.nvmlDeviceGetHandleByIndex, index) for index in indices]
        if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
            names = [name.strip() for name in visible.split(",") if name.strip()]
            handles = [self._named_handle(name, handles) for name in names]
        return [handle for handle in handles if handle is not None]

    def _named_handle(self, name: str, handles: list[Any]) -> Any:
        if name.startswith("MIG-"):
            return _attempt(self._nvml.nvmlDeviceGetHandleByUUID, name)
        for index, handle in enumerate(handles):
            uuid = _attempt(self._nvml.nvmlDeviceGetUUID, handle) or ""
            if name == str(index) or uuid.startswith(name):
                return handle
        return None


def _start_nvml() -> Any:
    import pynvml

    pynvml.nvmlInit()
    return pynvml


def _attempt(function: Callable[..., T], *arguments: object) -> T | None:
    # A missing, mismatched or failing driver raises more than NVMLError. None of it
    # should end a training run.
    try:
        return function(*arguments)
    except Exception:
        return None
