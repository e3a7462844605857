"""Writes files so that a crash or a full disk never leaves half of one."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from footfall_env_core.errors import InputError

DRAFT_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """It writes through a link. Renaming would destroy a device or a pipe, so those are refused."""
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise OSError(errno.EINVAL, "it is not a regular file", str(path))
    path = Path(os.path.realpath(path))
    draft = path.with_name(path.name + DRAFT_SUFFIX)
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def check_format_version(path: Path, found: object, supported: int) -> None:
    if not isinstance(found, int):
        raise InputError(f"{path} has no format version, so Footfall did not write it.")
    if found > supported:
        raise InputError(
            f"{path} has format version {found}, and this Footfall reads up to {supported}. "
            "Upgrade Footfall to open it."
        )
