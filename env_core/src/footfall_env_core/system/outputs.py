"""Writes commands' outputs whole, and replaces only what Footfall wrote, unedited."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from footfall_env_core.errors import InputError, RunError, first_line, listed
from footfall_env_core.system.files import atomic_folder, atomic_write
from footfall_env_core.system.ledger import Ledger

# By content, so that it serves every format, and still holds after a folder has moved.
_written = Ledger("outputs")
_RULE = (
    "Footfall replaces only what it has a record of writing, unedited. Name another output, or "
    "delete what is in the way."
)


def require_replaceable(*paths: Path) -> None:
    """Refuse output files before the work that fills them. Their folders need not exist yet."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give a file's name.")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file.")
        _require_writable_parent(path)
    if kept := [str(path) for path in paths if path.exists() and not _is_disposable(path)]:
        others = f", with {listed(kept[1:])}" if kept[1:] else ""
        raise InputError(f"{kept[0]} exists already, and this would replace it{others}. {_RULE}")


def require_replaceable_folder(folder: Path) -> None:
    """Refuse an output folder that holds anything but earlier outputs, since all of it goes."""
    _require_writable_parent(folder)
    kept = [
        str(path.relative_to(folder))
        for path in sorted(folder.rglob("*"))
        if path.is_symlink() or not (path.is_dir() or (path.is_file() and _is_disposable(path)))
    ]
    if kept:
        raise InputError(
            f"this would replace the whole folder {folder}, which holds {listed(kept)}. {_RULE}"
        )


def write_output(path: Path, content: bytes) -> None:
    write_outputs({path: content})


def write_outputs(files: Mapping[Path, bytes]) -> None:
    """No file takes its place until all are written. Their folders are created."""
    require_replaceable(*files)  # again, as the work may have taken minutes
    with _explained(next(iter(files))), ExitStack() as drafts:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            file = drafts.enter_context(atomic_write(path))
            file.write(content)
            file.flush()
            _written.add(hashlib.sha256(content).hexdigest())


def write_output_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Swap the folder whole, so that none of its files ever meets an earlier output's."""
    require_replaceable_folder(folder)
    with _explained(folder), atomic_folder(folder.resolve()) as new:
        write_outputs({new / name: content for name, content in files.items()})


def _is_disposable(path: Path) -> bool:
    """Whether the file is an earlier output, unedited."""
    if not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() in _written


def _require_writable_parent(path: Path) -> None:
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {nearest} is not a writable folder.")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror or first_line(error)}.") from None
