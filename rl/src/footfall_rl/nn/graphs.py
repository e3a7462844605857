"""Replays whole updates as CUDA graphs, or runs them eagerly with the reason why.

A small update is hundreds of kernels that each take less time than their launch. A graph is one
launch. It repeats the kernels and none of the Python, so a captured function must read every
changing value from a tensor, change tensors in place, and leave the rest to `on_host`.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from footfall_env_core.errors import InputError, RunError, first_line

Job = Callable[[], None]

# Libraries load, losses compile and lasting tensors are made in these calls.
_EAGER_CALLS = 2

_host_jobs: ContextVar[list[Job] | None] = ContextVar("host_jobs", default=None)


def on_host(job: Job) -> None:
    """Run `job` after this update, and after each replay of it. Outside an update, run it now."""
    if (jobs := _host_jobs.get()) is None:
        job()
    else:
        jobs.append(job)


class UpdateGraphs:
    def __init__(self, device: torch.device, setting: str, ranks: int) -> None:
        self._device, self._setting = device, setting
        self._calls: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Job]]] = {}
        self._why_eager: str | None = None
        if setting == "off":
            self._why_eager = "learner.cuda_graph is off"
        elif device.type != "cuda":
            self._why_eager = "graphs need CUDA"
        elif ranks > 1:
            self._why_eager = "ranks exchange gradients within each update"
        else:
            self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        if setting == "on" and self._why_eager is not None:
            raise InputError(f"learner.cuda_graph is on, but {self._why_eager}. Set it to auto.")

    @property
    def mode(self) -> str:
        if self._why_eager is not None:
            return f"eager ({self._why_eager})"
        return "captured" if self._graphs else "eager (warming up)"

    def prefer_eager(self, reason: str) -> None:
        """Run eagerly for this reason, unless the user has asked for graphs."""
        if self._setting == "auto" and self._why_eager is None:
            self._why_eager = reason

    def run(self, update: Job, key: Hashable = None) -> None:
        """Run or replay `update`. Updates that launch different kernels need different keys."""
        self._calls[key] += 1
        if self._why_eager is None and self._calls[key] == _EAGER_CALLS + 1:
            # A capture starts by resetting the random offset, which must precede the first replay.
            with self._on_capture_stream():
                self._capture(update, key)
        if key in self._graphs:
            graph, jobs = self._graphs[key]
            graph.replay()
        elif self._why_eager is None:
            with self._on_capture_stream():
                jobs = _run_deferring(update)
        else:
            jobs = _run_deferring(update)
        for job in jobs:
            job()

    def _capture(self, update: Job, key: Hashable) -> None:
        graph = torch.cuda.CUDAGraph()
        try:
            # Other threads may go on using CUDA.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"), _no_waits():
                self._graphs[key] = graph, _run_deferring(update)
        except RuntimeError as error:  # Capturing runs no kernel, so no weight has changed.
            self._graphs.clear()
            self._why_eager = f"capture failed: {first_line(error)}"
            if self._setting == "on":
                raise RunError(f"learner.cuda_graph is on, and {self._why_eager}") from error
            warnings.warn(f"the update runs {self.mode}", RuntimeWarning, stacklevel=2)

    @contextmanager
    def _on_capture_stream(self) -> Iterator[None]:
        """cuBLAS and autograd set themselves up for each stream, which a capture cannot include."""
        usual = torch.cuda.current_stream(self._device)
        self._stream.wait_stream(usual)
        with torch.cuda.stream(self._stream):
            yield
        usual.wait_stream(self._stream)


def _run_deferring(update: Job) -> list[Job]:
    jobs: list[Job] = []
    token = _host_jobs.set(jobs)
    try:
        update()
    finally:
        _host_jobs.reset(token)
    return jobs


@contextmanager
def _no_waits() -> Iterator[None]:
    """Have torch refuse a wait for the device. If CUDA did, it would spoil the random generator."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # that this is a prototype
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
