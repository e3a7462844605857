"""The lock by which one trainer holds a run's folder. It dies with the process."""

import os
from contextlib import suppress
from pathlib import Path

LOCK = ".lock"


class FolderLock:
    """Raises `TimeoutError` if a trainer has the folder, and `OSError` if it cannot be written."""

    def __init__(self, folder: Path, patience_s: float) -> None:
        from filelock import FileLock

        self._lock = FileLock(folder / LOCK, timeout=patience_s)
        self._lock.acquire()
        # An open file keeps its identity, wherever its folder goes.
        self._file = (folder / LOCK).open("rb")

    def is_in(self, folder: Path) -> bool:
        with suppress(OSError):
            return os.path.samestat(os.fstat(self._file.fileno()), (folder / LOCK).stat())
        return False

    def find_folder(self) -> Path | None:
        """Where the folder is now, or None if it has been deleted."""
        import psutil

        folders = (Path(file.path).parent for file in psutil.Process().open_files())
        return next(filter(self.is_in, folders), None)

    def release(self) -> None:
        self._file.close()
        self._lock.release()
