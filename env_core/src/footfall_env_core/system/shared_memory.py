"""Memory that a process shares with its child.

The memory is a file without a name, which the child inherits. So nothing is left behind, however
the two processes end.
"""

import mmap
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.memory import available_memory_bytes

if sys.platform == "win32":
    import msvcrt

_RAM_FOLDER = Path("/dev/shm")


class SharedMemory:
    """Memory that starts empty, so that a child can inherit `handle` before the size is known."""

    def __init__(self) -> None:
        self._file = (
            os.fdopen(os.memfd_create("footfall"), "r+b")
            if hasattr(os, "memfd_create")
            else tempfile.TemporaryFile(dir=_RAM_FOLDER if _RAM_FOLDER.is_dir() else None)  # noqa: SIM115
        )
        self.handle = self._file.fileno()
        if sys.platform == "win32":
            self.handle = msvcrt.get_osfhandle(self.handle)

    def allocate(self, size: int, user: str, advice: str) -> mmap.mmap:
        """Map `size` zero bytes. If they do not fit, the error names `user` and gives `advice`."""
        need = f"{user} needs {size / 1e6:,.0f} MB of shared memory"
        if size > (free := available_memory_bytes()):
            raise InputError(f"{need}, and this machine has {free / 1e6:,.0f} MB free. {advice}")
        try:
            # Written now, since running out of room at the first touch would be a SIGBUS.
            self._file.write(bytes(size))
            self._file.flush()
            return mmap.mmap(self._file.fileno(), 0)
        except OSError as error:
            raise RunError(f"{need}, and cannot have it: {error.strerror}. {advice}") from None

    def close(self) -> None:
        """Close the handle. The memory lasts for as long as either process has it mapped."""
        with suppress(OSError):  # It would repeat a write that has failed.
            self._file.close()


def attach(handle: int) -> mmap.mmap:
    """Map the memory in the child, once the parent has allocated it."""
    if sys.platform == "win32":
        handle = msvcrt.open_osfhandle(handle, os.O_RDWR)
    return mmap.mmap(handle, 0)
