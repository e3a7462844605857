"""Keeps what numba compiles between runs, and checks it before it is loaded."""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.compiler_lock import global_compiler_lock

from footfall_env_core.errors import RunError
from footfall_env_core.system.cache_folder import cache_folder

Compiled = TypeVar("Compiled")

_CHECKSUM = ".sha256"


def build_in(folder: Path, build: Callable[[], Compiled]) -> Compiled:
    """Call `build` with numba caching in `folder`. A damaged cache is dropped and made again."""
    with global_compiler_lock:  # Every thread shares numba's setting.
        return _build_in(folder, build)


def _build_in(folder: Path, build: Callable[[], Compiled]) -> Compiled:
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        for path in _unverified(folder):  # numba would run damaged machine code.
            _checksum_file(path).unlink(missing_ok=True)
            path.unlink(missing_ok=True)
        built = build()
        for path in _unverified(folder):
            with suppress(FileNotFoundError):  # Another process may drop it meanwhile.
                _checksum_file(path).write_bytes(_checksum(path))
        return built
    except OSError as error:
        raise RunError(f"cannot write to the cache {folder}: {error}") from None
    finally:
        numba.config.CACHE_DIR = previous


def build_kernel(function: Callable[..., None], signature: Any) -> Any:
    """Compile or load a parallel kernel, which must use nothing from outside its own file."""
    jit = numba.njit(signature, parallel=True, nogil=True, cache=True)
    return build_in(kernel_folder(function), lambda: jit(function))


def kernel_folder(function: Callable[..., None]) -> Path:
    file = Path(function.__code__.co_filename)
    key = hashlib.sha256(os.fsencode(file) + file.read_bytes()).hexdigest()[:24]
    return cache_folder() / "terms" / f"{file.stem}_{key}"


def is_built(folder: Path) -> bool:
    return any(folder.glob(f"*/*.nbc{_CHECKSUM}"))


def _unverified(folder: Path) -> Iterator[Path]:
    """numba's files, of machine code and its index, whose checksums are missing or wrong."""
    for path in folder.glob("*/*.nb[ci]"):
        with suppress(FileNotFoundError):
            if _checksum(path) == _checksum_file(path).read_bytes():
                continue
        yield path


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _checksum_file(path: Path) -> Path:
    return path.with_name(path.name + _CHECKSUM)
