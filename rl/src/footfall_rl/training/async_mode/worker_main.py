"""The collector's process. It imports little at first, so that it can guard itself early."""

import ctypes
import multiprocessing
import os
import pickle
import signal
import sys
import threading
from typing import Any

from footfall_rl.training.hardware import load_torch

_PR_SET_PDEATHSIG = 1


def main(connection: Any, assignment: bytes) -> None:
    # Signals often reach the whole process group. The learner decides when this one stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _die_with_parent()
    load_torch()
    from footfall_rl.training.async_mode.worker import serve

    serve(connection, pickle.loads(assignment))


def _die_with_parent() -> None:
    if sys.platform == "linux":
        # This works even while an engine hangs with the interpreter's lock held.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
