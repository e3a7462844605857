"""Starts a process that fills this one's cache of compiled code."""

import os
import subprocess

from footfall_env_core.system.cache_folder import cache_folder
from footfall_env_core.system.processes import ChildProcess


def start_compiler(target: str) -> ChildProcess | None:
    """None if no process can start. The caller compiles what is left unbuilt, and reports."""
    child = ChildProcess(target, exit_timeout_s=1.0)
    # OpenBLAS's idle threads would spin on the cores that are compiling.
    settings = {"FOOTFALL_CACHE_DIR": str(cache_folder()), "OPENBLAS_NUM_THREADS": "1"}
    try:
        child.start(env=os.environ | settings, stderr=subprocess.DEVNULL)
    except OSError:  # as under an emulator, or at a limit on processes
        return None
    return child
