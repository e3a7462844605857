"""The script that a `ChildProcess` runs: it ties itself to its parent, then calls the target.

The child may lack Footfall, so this file needs only the standard library of Python 3.8.
"""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import importlib.util
import os
import signal
import sys
import threading
from multiprocessing import connection
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1


def main(target: str, channel_handle: str, lifeline_handle: str) -> None:
    # Signals often reach the whole process group. The parent decides when this process stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    channel, lifeline = _connect(int(channel_handle)), _connect(int(lifeline_handle))
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()
    try:
        import_path, from_main_thread = channel.recv()
    except (EOFError, OSError):  # The parent has ended already.
        return
    # The kernel kills even a process that is suspended, or hangs with the interpreter's lock held.
    # It does so when the thread that started the process ends, so only the main thread will do.
    if sys.platform == "linux" and from_main_thread:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    here = str(Path(__file__).resolve().parent)  # Its modules could shadow the target's.
    sys.path[:] = import_path or [folder for folder in sys.path if folder != here]
    _load(target)(channel)


def _connect(handle: int) -> Any:
    if sys.platform == "win32":
        return connection.PipeConnection(handle)
    os.set_inheritable(handle, False)
    return connection.Connection(handle)


def _exit_when_closed(lifeline: Any) -> None:
    with contextlib.suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(1)


def _load(target: str) -> Any:
    source, _, function = target.rpartition(":")
    if not source.endswith(".py"):
        return getattr(importlib.import_module(source), function)
    spec: Any = importlib.util.spec_from_file_location("footfall_child", source)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, function)


if __name__ == "__main__":
    main(*sys.argv[1:])
