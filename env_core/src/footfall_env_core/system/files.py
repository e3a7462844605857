"""Writes files so that a crash or a full disk never leaves half of one."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from footfall_env_core.errors import InputError

DRAFT_SUFFIX = ".partial"


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write a file, through any link. A device or a pipe, which renaming destroys, is refused."""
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


@contextmanager
def atomic_folder(folder: Path) -> Iterator[Path]:
    """Give a path to make a folder at, which replaces `folder` whole if the block succeeds."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        yield new
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def check_format_version(path: Path, found: object, supported: int) -> None:
    if not isinstance(found, int):
        raise InputError(f"{path} has no format version, so Footfall did not write it.")
    if found > supported:
        raise InputError(
            f"{path} has format version {found}, and this Footfall reads up to {supported}. "
            "Upgrade Footfall to open it."
        )
