"""Stops OpenMP's threads from spinning while other work wants their cores.

On idle cores, spinning bridges the gap between two parallel regions. On a shared core it holds up
the very thread that it waits for. Using fewer threads would change torch's rounding, and with it
the run, so only the spinning adapts.

GNU OpenMP reads its spin count once. But as its manual says, it spins only 100 times while there
are more OpenMP threads than CPUs. So a team of sleeping threads serves as the switch.
"""

import ctypes
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from time import monotonic

from footfall_env_core.system.threads import spin_is_ours

_INTERVAL_S = 0.25
_CONTENDED_SHARE = 0.15  # the share of its time that a thread may wait for a CPU


class SpinControl:
    def __init__(self) -> None:
        self._checked_at, self._waits = 0.0, dict[str, float]()
        self._release: threading.Event | None = None

    def adapt(self) -> None:
        """Measure contention a few times a second, and switch the spin. Call it at every step."""
        if (elapsed := monotonic() - self._checked_at) < _INTERVAL_S:
            return
        before, self._waits, self._checked_at = self._waits, _run_queue_waits(), monotonic()
        waited = [self._waits[thread] - before[thread] for thread in before.keys() & self._waits]
        is_contended = max(waited, default=0.0) > _CONTENDED_SHARE * elapsed
        if is_contended and self._release is None and spin_is_ours():
            self._release = threading.Event()
            threading.Thread(target=_hold_team, args=(self._release,), daemon=True).start()
        elif not is_contended and self._release is not None:
            self._release.set()
            self._release = None


spin_control = SpinControl()  # One for the process, since OpenMP's settings are global.


def _run_queue_waits() -> dict[str, float]:
    """The seconds that each thread has waited for a CPU. Only Linux tells."""
    waits = {}
    for thread in Path("/proc/self/task").glob("*"):
        with suppress(OSError):  # It may have just ended.
            waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return waits


def _hold_team(release: threading.Event) -> None:
    """Start an OpenMP team and keep it alive. It ends with the thread that started it."""
    if sys.platform != "linux":
        return
    try:
        openmp = ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
    except OSError:  # Nothing in this process uses it.
        return
    does_nothing = openmp.omp_get_thread_num
    openmp.GOMP_parallel(does_nothing, None, openmp.omp_get_num_procs() + 1, 0)
    release.wait()
