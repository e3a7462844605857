"""Where compiled code is kept between runs."""

import atexit
import os
import shutil
import tempfile
import warnings
from functools import cache
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    wanted = os.environ.get("FOOTFALL_CACHE_DIR") or platformdirs.user_cache_dir("footfall")
    return _writable(Path(wanted).absolute())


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
