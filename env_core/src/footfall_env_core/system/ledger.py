"""Records that this user's Footfall keeps of what it has written, outside any run or output."""

import os
from pathlib import Path

import platformdirs


def data_folder() -> Path:
    data = os.environ.get("FOOTFALL_DATA_DIR") or platformdirs.user_data_dir("footfall")
    return Path(data).expanduser().absolute()


class Ledger:
    """A set of checksums. Each is an empty file, so that processes need no lock to add one."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._unsaved: set[str] = set()

    def __contains__(self, checksum: str) -> bool:
        return checksum in self._unsaved or os.access(self._entry(checksum), os.F_OK)

    def add(self, checksum: str) -> None:
        """Record a checksum. If the folder cannot be written, it lasts as long as this process."""
        try:
            self._entry(checksum).parent.mkdir(parents=True, exist_ok=True)
            self._entry(checksum).touch()
        except OSError:
            self._unsaved.add(checksum)

    def _entry(self, checksum: str) -> Path:
        return data_folder() / self._name / checksum
