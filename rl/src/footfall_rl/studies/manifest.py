"""sweep.json, which says what each run of a sweep was asked to be."""

import json
from pathlib import Path
from typing import Any

import msgspec

from footfall_env_core.errors import InputError, RunError
from footfall_env_core.system.files import atomic_write, check_format_version
from footfall_env_core.system.text_files import read_text
from footfall_rl.runs.folder import SWEEP_MANIFEST

_FORMAT_VERSION = 1


class Member(msgspec.Struct, kw_only=True, frozen=True):
    """One run of a sweep."""

    name: str  # of its folder, within the sweep's
    settings: dict[str, Any]  # those that the user gave, by dotted path, with the task and the seed
    config_file: str | None = None
    names_task: bool = True  # False if it came from that file, or was a `Task` object
    definition: str  # a digest of all but the seed, by which an edit to the user's files shows
    inputs: dict[str, str] = {}  # likewise of the clips and policies, by the flag that gives them
    is_scored: bool
    minutes: float | None = None  # over all its launches


def is_sweep(folder: Path) -> bool:
    return (folder / SWEEP_MANIFEST).is_file()


def read_members(folder: Path) -> list[Member]:
    path = folder / SWEEP_MANIFEST
    if not path.is_file():
        why = f"it has no {SWEEP_MANIFEST}" if folder.exists() else "it does not exist"
        raise InputError(f"{folder} is not a sweep's folder: {why}.")
    try:
        stored = msgspec.json.decode(read_text(path), type=dict[str, Any])
        check_format_version(path, stored.get("format_version"), _FORMAT_VERSION)
        members = msgspec.convert(stored.get("runs"), list[Member])
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}.") from None
    names = [member.name for member in members]
    is_inside = all(name == Path(name).name and name not in ("", "..") for name in names)
    if not (names and is_inside and len(set(names)) == len(names)):
        raise InputError(f"{path} is damaged: each run needs a folder of its own beside it.")
    return members


def write_members(folder: Path, members: list[Member]) -> None:
    stored = {"format_version": _FORMAT_VERSION, "runs": msgspec.to_builtins(members)}
    try:
        with atomic_write(folder / SWEEP_MANIFEST) as file:
            file.write(f"{json.dumps(stored, indent=2)}\n".encode())
    except OSError as error:
        raise RunError(f"cannot write to {folder}: {error.strerror}.") from None
