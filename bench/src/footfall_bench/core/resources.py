"""Samples what a process and all its descendants use."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import perf_counter

import psutil

from footfall_bench.core.bundles import Resources
from footfall_bench.core.metrics import moments
from footfall_console.gpu import GpuSampler
from footfall_env_core.system.commands import process_tree

# The kernel counts CPU time in ticks of 10 ms, so a shorter span gives noise.
_SHORTEST_CPU_SPAN_S = 0.1


class ResourceMonitor:
    """Gathers samples over any number of spans, so that cases can take turns."""

    def __init__(self, interval_s: float = 1.0) -> None:
        self._interval_s = interval_s
        self._series: defaultdict[str, list[float]] = defaultdict(list)
        self._gpu_series: defaultdict[int, list[float]] = defaultdict(list)
        self._cpu_mark: tuple[float, float] | None = None  # wall and CPU seconds

    @contextmanager
    def watching(self, pid: int) -> Iterator[None]:
        """Sample at every interval, and at the end of the block."""
        done = threading.Event()
        self._cpu_mark = None
        self._sample_cpu(process_tree(pid))

        def sample_until_done() -> None:
            with closing(GpuSampler()) as gpus:
                while not done.wait(self._interval_s):
                    self._sample(pid, gpus)
                self._sample(pid, gpus)

        thread = threading.Thread(target=sample_until_done, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def summary(self) -> Resources:
        gpus = {index: moments(values) for index, values in sorted(self._gpu_series.items())}
        return Resources(
            cpu_percent=moments(self._series["cpu"]),
            rss_mb=moments(self._series["rss"]),
            vms_mb=moments(self._series["vms"]),
            uss_mb=moments(self._series["uss"]),
            gpu_memory_mb={index: used for index, used in gpus.items() if used},
        )

    def _sample(self, pid: int, gpus: GpuSampler) -> None:
        if not (tree := process_tree(pid)):
            return
        self._sample_cpu(tree)
        readings = [reading for member in tree if (reading := _memory(member))]
        for name in ("rss", "vms", "uss"):
            if readings and all(name in reading for reading in readings):
                self._series[name].append(sum(reading[name] for reading in readings) / 1e6)
        for place, gpu in enumerate(gpus.sample()):
            if gpu.memory is not None:
                index = place if gpu.index is None else gpu.index
                self._gpu_series[index].append(gpu.memory.used_bytes / 1e6)

    def _sample_cpu(self, tree: list[psutil.Process]) -> None:
        now, busy_s = perf_counter(), 0.0
        for member in tree:
            with suppress(psutil.Error, OSError):
                # The last two are those of children that have ended.
                busy_s += sum(member.cpu_times()[:4])
        mark, self._cpu_mark = self._cpu_mark, (now, busy_s)
        if mark and now - mark[0] >= _SHORTEST_CPU_SPAN_S and busy_s >= mark[1]:
            self._series["cpu"].append(100 * (busy_s - mark[1]) / (now - mark[0]))


def _memory(process: psutil.Process) -> dict[str, int]:
    # Unique memory needs privileges on some systems.
    for read in (process.memory_full_info, process.memory_info):
        with suppress(psutil.Error, OSError):
            return dict(read()._asdict())
    return {}
