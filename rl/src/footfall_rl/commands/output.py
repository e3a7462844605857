"""What the commands print in common."""

import os
import shlex
import sys

from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import UnsupportedError


def left_out(backend: str, error: Exception) -> bool:
    """Whether a command over every installed engine goes on without this one. It then says so."""
    is_unsupported = isinstance(error, UnsupportedError)
    if is_unsupported and registry.backend_capabilities(backend).skip_if_unsupported:
        print(printable(f"Leaving out {backend}: {error}"), file=sys.stderr)
        return True
    return False


def command_line(*words: object, extra: str | None = None) -> str:
    """A `footfall` command that can be pasted into the shell that started this one."""
    uv_run = ["uv", "run", *(["--extra", extra] if extra else [])]
    launcher = uv_run if "UV_RUN_RECURSION_DEPTH" in os.environ else []
    return printable(shlex.join([*launcher, "footfall", *map(str, words)]))
