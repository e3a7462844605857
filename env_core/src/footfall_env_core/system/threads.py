"""One thread budget for physics, numba and torch.

The three take turns within a step, so each may use the whole budget. What keeps the total
within it is that an idle pool sleeps promptly, rather than spinning through another's turn.
"""

import ctypes
import functools
import importlib.metadata
import math
import os
import sys
import threading
import warnings
from contextlib import AbstractContextManager, nullcontext

from footfall_env_core.errors import InputError
from footfall_env_core.system import forks
from footfall_env_core.system.cgroup import Cgroup

# An OpenMP call waits for every thread to wake, which past this count costs more than it gains.
_MOST_THREADS_WITHOUT_TBB = 64
# With fewer envs than this to each thread, waking it costs more than it saves.
_ENVS_PER_THREAD = 64
# Long enough to bridge two torch calls, and no more: spinning is costly on shared cores.
_SPIN_COUNT = "8000"

NO_LOCK = nullcontext()
_workqueue_lock = threading.RLock()


def available_cpus() -> int:
    """The CPUs that this process may keep busy, by its affinity and its cgroups' quotas."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = (quota.cores for quota in Cgroup().cpu_quotas())
    return max(1, math.floor(min([cpus or 1, *quotas])))


def thread_budget(requested: int | None = None) -> int:
    """`requested` threads or, by default, every available CPU. Never more than are available."""
    if requested is not None and requested < 1:
        raise InputError(f"threads must be at least 1, got {requested}.")
    return min(requested or sys.maxsize, available_cpus())


def shorten_openmp_spin() -> None:
    """Make idle OpenMP threads sleep soon. Call this before torch and numba load."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", _SPIN_COUNT)
        os.environ.setdefault("KMP_BLOCKTIME", "0")


def spin_is_ours() -> bool:
    """Whether the user has left OpenMP's waiting to Footfall."""
    return "OMP_WAIT_POLICY" not in os.environ and os.environ.get("GOMP_SPINCOUNT") == _SPIN_COUNT


@functools.cache
def preload_tbb() -> bool:
    """Load the tbb wheel's library, which numba does not find by itself."""
    name = "tbb12.dll" if sys.platform == "win32" else "libtbb.so.12"
    try:
        files = importlib.metadata.files("tbb") or ()
        ctypes.CDLL(next(str(file.locate()) for file in files if file.name == name))
    except (importlib.metadata.PackageNotFoundError, OSError, StopIteration):
        return False
    return True


@functools.cache
def threading_layer() -> str:
    """Start numba's threads, and name the layer they run on: tbb, omp or workqueue."""
    shorten_openmp_spin()
    preload_tbb()
    import numba

    if available_cpus() == 1:
        # numba gives TBB a first task, and waits for it at exit. On one CPU there is no worker to
        # take it, a fork drops it, and the wait never ends.
        priority = numba.config.THREADING_LAYER_PRIORITY
        numba.config.THREADING_LAYER_PRIORITY = sorted(priority, key=lambda layer: layer == "tbb")
    # numba sets OpenMP's thread count as it starts, and that is also torch's.
    torch = sys.modules.get("torch")
    torch_threads = torch and torch.get_num_threads()
    with warnings.catch_warnings():
        # numba complains of an old system TBB before it falls back.
        warnings.simplefilter("ignore", numba.NumbaWarning)
        numba.get_num_threads()
    if torch:
        torch.set_num_threads(torch_threads)
    layer = str(numba.threading_layer())
    forks.mark_started(layer)
    return layer


def pool_lock() -> AbstractContextManager[object]:
    """The lock to hold while a kernel runs on numba's threads. omp and tbb need none.

    workqueue aborts the process if two Python threads use it at once.
    """
    return _workqueue_lock if threading_layer() == "workqueue" else NO_LOCK


def _renew_workqueue_lock() -> None:
    """Give a forked child a free lock, since it lacks the thread that may hold its parent's."""
    global _workqueue_lock
    _workqueue_lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_workqueue_lock)


def lost_to_fork() -> bool:
    """Whether OpenMP started before a fork, and so would end this process if asked for threads."""
    return forks.is_inherited("omp")


def usable_by_kernels(budget: int) -> int:
    layer = threading_layer()
    if lost_to_fork():
        if budget > 1:
            warnings.warn(
                "this process was forked after OpenMP had started, so terms and Lockstep run on "
                'one thread. Start it with multiprocessing.get_context("spawn").',
                stacklevel=2,
            )
        return 1
    import numba

    most = budget if layer == "tbb" else _MOST_THREADS_WITHOUT_TBB
    return int(min(budget, most, numba.config.NUMBA_NUM_THREADS))


def share_envs(envs: int, budget: int) -> bool:
    """Set the threads of the next kernel, and say whether these envs are enough to share.

    numba's count is per calling thread, and other envs in this process may use another.
    """
    useful = envs // _ENVS_PER_THREAD
    if useful < 2 or lost_to_fork():
        return False
    usable = usable_by_kernels(budget)
    import numba

    numba.set_num_threads(min(usable, useful))
    return True
