"""Keeps what was read and repaired between launches, under a key of all that it depends on."""

import functools
import hashlib
import json
import os
import pickle
import time
from contextlib import suppress
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import msgspec
import mujoco
import numba
import numpy as np

from footfall_env_core.robots import robot_names
from footfall_env_core.scene import Scene
from footfall_env_core.system.cache_folder import cache_folder

_MOST_BYTES = 2e9  # A minute of G1's motion takes about 2 MB.
_ALWAYS_KEPT_S = 24 * 3600  # A library larger than the cache must not push itself out.
_CHECKSUM_BYTES = 32


def key_of(*parts: object) -> str:
    """A digest of plain data, arrays and dataclasses, with every field that they have."""
    return hashlib.sha256(json.dumps(parts, default=_as_plain).encode()).hexdigest()[:32]


def scene_key(scene: Scene) -> str:
    """A digest of the robot, and of the code that reads and repairs clips for it."""
    robot = msgspec.structs.replace(scene.robot, model=scene.xml, visuals=None)
    libraries = [library.__version__ for library in (mujoco, numba, np)]
    return key_of(robot, scene.physics, robot_names(), libraries, _source_checksum())


def folder() -> Path:
    return cache_folder() / "clips"


def read(key: str) -> Any:
    """The value under this key, or None if it is missing or damaged."""
    path = folder() / key
    try:
        entry = memoryview(path.read_bytes())
    except OSError:
        return None
    checksum, data = entry[:_CHECKSUM_BYTES], entry[_CHECKSUM_BYTES:]
    if checksum != _checksum(key, data):
        return None
    with suppress(OSError):
        os.utime(path)  # `prune` takes this for its last use.
    return pickle.loads(data)


def write(key: str, value: object) -> None:
    """Store a value. The checksum exposes a write that was cut short, or is still under way."""
    data = pickle.dumps(value)
    write_file(key, _checksum(key, data) + data)


def write_file(name: str, content: bytes) -> Path | None:
    """Put a file in the cache and return its path, or None if it cannot be written."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        (folder() / name).write_bytes(content)
    except OSError:  # A full cache costs only time.
        return None
    return folder() / name


def prune() -> None:
    """Delete the files that were used least recently, until the rest fit."""
    with suppress(OSError):  # Another launch may be pruning too.
        files = [(path.stat(), path) for path in folder().iterdir()]
        size = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            size += status.st_size
            if size > _MOST_BYTES and time.time() - status.st_mtime > _ALWAYS_KEPT_S:
                path.unlink()


def _checksum(key: str, data: bytes | memoryview) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(data)
    return digest.digest()


def _as_plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    return vars(value) if is_dataclass(value) else repr(value)


@functools.cache
def _source_checksum() -> str:
    """A checksum of this whole package, so that no list of what clips need can fall behind."""
    paths = sorted(Path(__file__).parents[1].rglob("*"))
    files = (path for path in paths if path.parent.name != "__pycache__" and path.is_file())
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
