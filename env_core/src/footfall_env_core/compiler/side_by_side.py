"""Compiles a new task's terms in several processes, since numba compiles on one core."""

import gc
import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from typing import Any

from footfall_env_core.compiler.entry import Entry
from footfall_env_core.system.compiling import start_compiler
from footfall_env_core.system.garbage import collection_paused
from footfall_env_core.system.processes import ChildEndedError, ChildProcess

# A process takes as long to start as five terms take to compile.
_TERMS_PER_PROCESS = 12


def compile_missing(
    entries: Iterable[Entry], threads: int, compile_here: Callable[[Entry], object]
) -> None:
    """Fill the cache with these entries. Whatever fails in another process is left unbuilt."""
    missing = {entry.symbol: entry for entry in entries if not entry.is_built}.values()
    # Another process must not import a user's module, which may be a script.
    own = [
        each for each in missing if not each.function.__module__.startswith("footfall_env_core.")
    ]
    shared = deque(each for each in missing if each not in own)
    helpers = min(threads, len(shared) // _TERMS_PER_PROCESS) - 1
    with ExitStack() as stack, collection_paused():
        children = (start_compiler(f"{__name__}:_serve") for _ in range(helpers))
        feeders = [_start_feeding(child, shared, stack) for child in children if child]
        for entry in own:
            compile_here(entry)
        while taken := _take(shared.popleft):
            compile_here(taken)
        for feeder in feeders:
            feeder.join()


def _start_feeding(child: ChildProcess, shared: deque[Entry], stack: ExitStack) -> threading.Thread:
    """The child takes from the far end, so that neighbours share their compiled helpers."""
    stack.callback(child.kill)

    def feed() -> None:
        with suppress(ChildEndedError):
            while child.receive() and (entry := _take(shared.pop)):
                try:
                    child.send(entry)
                except (pickle.PicklingError, AttributeError):  # It is a closure.
                    child.send(None)

    feeder = threading.Thread(target=feed, daemon=True)
    feeder.start()
    return feeder


def _take(pop: Callable[[], Entry]) -> Entry | None:
    with suppress(IndexError):
        return pop()
    return None


def _serve(connection: Any) -> None:
    gc.disable()  # Compiling makes many objects, and this process is brief.
    while True:
        connection.send("ready")
        # Footfall's files may have changed on disk since the parent imported them.
        if (entry := connection.recv()) and entry.current_symbol() == entry.symbol:
            entry.address()
