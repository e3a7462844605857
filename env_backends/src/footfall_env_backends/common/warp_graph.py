"""Replays a step as a Warp graph where that is possible, and says why where it is not."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from footfall_env_core.errors import RunError

# The solver's loop is a conditional graph node, which older versions lack. Only a CUDA 12 build of
# Warp meets this limit: a CUDA 13 build lists no GPU at all on such a driver.
OLDEST_CUDA = (12, 4)


@dataclass(frozen=True)
class DeviceFacts:
    cuda: bool
    driver: tuple[int, int] | None = None
    mempool_supported: bool = False
    mempool_enabled: bool = False
    conditional_nodes: bool = False

    @classmethod
    def of(cls, device: Any) -> "DeviceFacts":
        import warp

        if not device.is_cuda:
            return cls(cuda=False)
        return cls(
            cuda=True,
            driver=warp.get_cuda_driver_version(),
            mempool_supported=warp.is_mempool_supported(device),
            mempool_enabled=warp.is_mempool_enabled(device),
            conditional_nodes=warp.is_conditional_graph_supported(),
        )


def decide(facts: DeviceFacts) -> tuple[bool, str]:
    """Whether a device can capture graphs, and the reason."""
    if not facts.cuda:
        return True, "Warp captures on the CPU"
    if facts.driver is None:
        return False, "the CUDA driver's version is unknown"
    driver, oldest = (".".join(map(str, version)) for version in (facts.driver, OLDEST_CUDA))
    if facts.driver < OLDEST_CUDA:
        return False, f"CUDA driver {driver} is older than {oldest}"
    if not facts.conditional_nodes:
        return False, f"Warp was built with a CUDA toolkit older than {oldest}"
    # A step allocates scratch arrays, and only allocations from a pool can be captured.
    if not facts.mempool_supported:
        return False, "the device has no CUDA memory pool"
    if not facts.mempool_enabled:
        return False, "the CUDA memory pool is disabled"
    return True, f"CUDA driver {driver} with a memory pool"


class GraphRunner:
    """Runs `work` eagerly until `capture` is called, and as a graph from then on.

    A graph holds the addresses of arrays: call `release` before reallocating one, and `capture`
    afterwards. `work` must leave no trace in Python objects, since a replay would not repeat it
    and a failed capture would leave half of it behind.
    """

    def __init__(
        self, work: Callable[[], None], device: Any, setting: str, facts: DeviceFacts
    ) -> None:
        self._work, self._device, self._setting = work, device, setting
        self._graph: Any = None
        self._wanted, self.reason = decide(facts)
        if setting == "off":
            self._wanted, self.reason = False, "engine.graph is off"
        elif not self._wanted:
            self._fall_back(self.reason)

    @property
    def mode(self) -> str:
        return "eager" if self._graph is None else "graph"

    def capture(self) -> None:
        """Record `work` without running it."""
        import warp

        self.release()
        if not self._wanted:
            return
        try:
            with warp.ScopedDevice(self._device), warp.ScopedCapture(self._device) as capture:
                self._work()
        except Exception as error:
            self._fall_back(f"capture failed: {error}")
        else:
            self._graph = capture.graph

    def release(self) -> None:
        self._graph = None

    def run(self) -> None:
        import warp

        with warp.ScopedDevice(self._device):
            if self._graph is None:
                self._work()
            else:
                warp.capture_launch(self._graph)

    def _fall_back(self, reason: str) -> None:
        if self._setting == "on":
            raise RunError(f"engine.graph is on, but {reason}. Set it to auto or off.")
        self._wanted, self.reason = False, reason
        warnings.warn(f"physics runs without a graph: {reason}.", RuntimeWarning, stacklevel=3)
