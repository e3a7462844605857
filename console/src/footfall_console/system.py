"""CPU load, host memory and GPUs, as far as this process may use them."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from typing import Protocol

import psutil

from footfall_console.gpu import Gpu, GpuSampler, Memory


class Limits(Protocol):
    """A container's limits. footfall-env-core gives Linux's as a `footfall.limits` entry point."""

    def memory_limits(self) -> Iterable[tuple[int, int]]:
        """The bytes in use, and the bytes allowed."""

    def cpu_quotas(self) -> Iterable[tuple[float, float]]:
        """The cores allowed, and the CPU seconds used so far, or 0 where those are unknown."""


@dataclass(frozen=True)
class Health:
    cpu_load: float | None = None  # 0 to 1, of the cores that this process may use
    memory: Memory | None = None
    gpus: tuple[Gpu, ...] = ()


def host_memory(limits: Sequence[Limits]) -> Memory:
    """The machine's memory or a container's limit, whichever has less to spare."""
    machine = psutil.virtual_memory()
    candidates = [Memory(machine.total - machine.available, machine.total)]
    candidates += [Memory(*limit) for source in limits for limit in source.memory_limits()]
    return min(candidates, key=lambda memory: memory.available_bytes)


class CpuSampler:
    """Load between samples, against a container's quota or else the cores in our affinity."""

    def __init__(
        self, limits: Sequence[Limits], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._limits = limits
        self._clock = clock
        self._previous: tuple[float, float] | None = None

    def sample(self) -> float | None:
        previous, self._previous = self._previous, self._busy_and_offered_s()
        busy_s, offered_s = self._previous
        if previous is None or offered_s <= previous[1]:
            return None
        return min(1.0, max(0.0, (busy_s - previous[0]) / (offered_s - previous[1])))

    def _busy_and_offered_s(self) -> tuple[float, float]:
        cores = psutil.cpu_times(percpu=True)
        if hasattr(psutil.Process, "cpu_affinity"):  # macOS has none
            allowed = set(psutil.Process().cpu_affinity())
            # A container may number its cores differently from the affinity mask.
            if max(allowed) < len(cores):
                cores = [cores[index] for index in allowed]
        quotas = [quota for source in self._limits for quota in source.cpu_quotas()]
        binding = [(quota, used_s) for quota, used_s in quotas if used_s and quota <= len(cores)]
        if binding:
            quota, used_s = min(binding, key=lambda pair: pair[0])
            return used_s, quota * self._clock()
        idle_s = sum(core.idle + getattr(core, "iowait", 0.0) for core in cores)
        total_s = sum(map(sum, cores))
        return total_s - idle_s, total_s


class HealthSampler:
    def __init__(self) -> None:
        self._limits = [entry.load()() for entry in entry_points(group="footfall.limits")]
        self._cpu = CpuSampler(self._limits)
        self._gpus = GpuSampler()

    def sample(self) -> Health:
        try:
            return Health(self._cpu.sample(), host_memory(self._limits), self._gpus.sample())
        except (OSError, psutil.Error):  # a sandbox may hide /proc
            return Health(gpus=self._gpus.sample())

    def close(self) -> None:
        self._gpus.close()
