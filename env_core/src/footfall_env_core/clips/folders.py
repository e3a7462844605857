"""Finds the motion files in a folder."""

import os
from pathlib import Path

from footfall_env_core.errors import InputError

_SUFFIXES = (".csv", ".tsv", ".npz", ".pkl")


def find_motion_files(folder: Path) -> tuple[list[Path], list[Path]]:
    """The motion files at any depth, and the other files. Hidden ones are in neither."""
    found, visited = [], set()
    for parent, folders, files in os.walk(folder, onerror=_refuse, followlinks=True):
        # A link may lead back up, or to a folder that has been searched already.
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if name[0] != ".")
        found += [Path(parent, name) for name in files if name[0] != "."]
    motions = sorted(file for file in found if file.suffix.lower() in _SUFFIXES)
    if not motions:
        raise InputError(f"the folder {folder} holds no motion files ({', '.join(_SUFFIXES)}).")
    return motions, sorted(set(found) - set(motions))


def _refuse(error: OSError) -> None:
    raise InputError(f"cannot read {error.filename}: {error.strerror}.")
