"""Where compiled code is kept between runs."""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import platformdirs

Compiled = TypeVar("Compiled")


def cache_folder() -> Path:
    wanted = os.environ.get("FOOTFALL_CACHE_DIR") or platformdirs.user_cache_dir("footfall")
    return _writable(Path(wanted).absolute())


def build_in(folder: Path, build: Callable[[], Compiled]) -> Compiled:
    """Call `build` with numba caching in `folder`. A damaged cache is dropped and made again."""
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        return build()
    except (EOFError, pickle.UnpicklingError):
        shutil.rmtree(folder, ignore_errors=True)
        return build()
    finally:
        numba.config.CACHE_DIR = previous


def build_kernel(function: Callable[..., None], signature: Any) -> Any:
    """A parallel kernel that uses nothing from outside its own file."""
    jit = numba.njit(signature, parallel=True, nogil=True, cache=True)
    return build_in(kernel_folder(function), lambda: jit(function))


def kernel_folder(function: Callable[..., None]) -> Path:
    file = Path(function.__code__.co_filename)
    key = hashlib.sha256(os.fsencode(file) + file.read_bytes()).hexdigest()[:24]
    return cache_folder() / "terms" / f"{file.stem}_{key}"


def is_built(folder: Path) -> bool:
    return any(folder.glob("*/*.nbc"))


@cache
def _writable(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        warnings.warn(
            f"cannot write to the cache {folder} ({error.strerror}), so terms compile at every "
            "start. Set FOOTFALL_CACHE_DIR to a writable folder.",
            stacklevel=2,
        )
        folder = Path(tempfile.mkdtemp(prefix="footfall-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
