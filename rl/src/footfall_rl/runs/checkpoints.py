"""Checkpoints: atomic, versioned, verified on loading, and free of pickled code."""

import errno
import io
import re
import warnings
from collections.abc import Collection
from pathlib import Path
from pickle import UnpicklingError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import torch

from footfall_env_core.errors import InputError, first_line
from footfall_env_core.migrations.runs import upgrade_checkpoint
from footfall_env_core.system.files import DRAFT_SUFFIX, atomic_write, check_format_version

FORMAT_VERSION = 1
_NUMPY_TAG = "numpy_array"


class _DamagedError(InputError):
    pass


def list_checkpoints(folder: Path) -> list[Path]:
    """The folder's checkpoints, oldest first."""
    named = (path for path in folder.glob("*.pt") if re.fullmatch(r"step_\d+", path.stem))
    return sorted(named, key=step_of)


def save_checkpoint(folder: Path, state: dict[str, Any]) -> Path:
    """Write a checkpoint atomically. Raises `OSError` if the disk refuses."""
    folder.mkdir(exist_ok=True)
    for draft in folder.glob(f"*{DRAFT_SUFFIX}"):
        draft.unlink()
    path = folder / f"step_{state['env_steps']:012d}.pt"
    with atomic_write(path) as file:
        try:
            torch.save(_as_stored(state), file)
        except RuntimeError as error:
            # torch reports a failed write as a fault in closing its archive.
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise OSError(errno.EIO, str(error)) from None
    return path


def prune_checkpoints(newest: Path, keep: int, spared: Collection[int]) -> None:
    """Delete all but the `keep` that end with `newest`, and those at the `spared` steps."""
    saved = list_checkpoints(newest.parent)
    for old in saved[: saved.index(newest) + 1][:-keep]:
        if step_of(old) not in spared:
            old.unlink()


def step_of(checkpoint: Path) -> int:
    return int(checkpoint.stem.removeprefix("step_"))


def load_checkpoint(
    folder: Path, run_id: str | None, env_steps: int | None = None
) -> tuple[Path, dict[str, Any]]:
    """Load a run's checkpoint at `env_steps`, or its newest. Another run's is refused."""
    if env_steps is None:
        path, state = load_newest(folder)
    else:
        state = _load(path := find_step(folder, env_steps))
    if state["run_id"] not in (None, run_id):
        raise InputError(
            f"{path} was saved by another run, whose task and settings may differ. Move it out of "
            "the folder."
        )
    return path, state


def checkpoint_bytes(state: dict[str, Any]) -> bytes:
    torch.save(_as_stored(state), file := io.BytesIO())
    return file.getvalue()


def load_newest(folder: Path) -> tuple[Path, dict[str, Any]]:
    """The newest checkpoint that is whole."""
    paths = list_checkpoints(folder)
    for path in reversed(paths):
        try:
            return path, _load(path)
        except _DamagedError as error:
            warnings.warn(f"{error} Trying the one before.", stacklevel=2)
    raise InputError(
        f"{folder} holds no {'whole ' if paths else ''}checkpoint. To train the run afresh, pass "
        f"--config {folder.parent / 'config.toml'} to `footfall train`."
    )


def find_step(folder: Path, env_steps: int) -> Path:
    paths = {step_of(path): path for path in list_checkpoints(folder)}
    if env_steps not in paths:
        raise InputError(
            f"{folder} holds no checkpoint at step {env_steps}. "
            f"It has: {', '.join(map(str, paths)) or 'none'}."
        )
    return paths[env_steps]


def _load(path: Path) -> dict[str, Any]:
    try:
        with ZipFile(path) as archive:
            # torch does not check the archive's checksums.
            if (member := archive.testzip()) is not None:
                raise BadZipFile(f"bad checksum for {member}")
        state = torch.load(path, map_location="cpu", weights_only=True)
        if not isinstance(state, dict):
            raise ValueError("it is not a Footfall checkpoint")
    except (OSError, EOFError, RuntimeError, ValueError, BadZipFile, UnpicklingError) as error:
        cause = first_line(error).partition(". ")[0]
        raise _DamagedError(f"{path} is damaged ({cause}).") from None
    check_format_version(path, state.get("format_version"), FORMAT_VERSION)
    state = upgrade_checkpoint(state)
    if missing := sorted({"env_steps", "learner"} - state.keys()):
        raise _DamagedError(f"{path} is damaged (it has no {missing[0]}).")
    return dict(_unwrap_arrays(state))


def _as_stored(state: dict[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **_wrap_arrays(state)}


def _wrap_arrays(value: Any) -> Any:
    """Turn arrays into tagged tensors, since the safe loader takes no NumPy."""
    if isinstance(value, np.ndarray):
        return {_NUMPY_TAG: torch.from_numpy(np.array(value, order="C"))}
    if isinstance(value, dict):
        return {key: _wrap_arrays(item) for key, item in value.items()}
    return [_wrap_arrays(item) for item in value] if isinstance(value, list) else value


def _unwrap_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        if _NUMPY_TAG in value:
            return value[_NUMPY_TAG].numpy()
        return {key: _unwrap_arrays(item) for key, item in value.items()}
    return [_unwrap_arrays(item) for item in value] if isinstance(value, list) else value
