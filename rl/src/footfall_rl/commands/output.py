"""What the commands print in common."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from footfall_console.formatting import table
from footfall_console.text import printable
from footfall_env_core import registry
from footfall_env_core.errors import UnsupportedError


def left_out(backend: str, error: Exception) -> bool:
    """Whether a command over every installed engine goes on without this one. It then says so."""
    if isinstance(error, UnsupportedError) and registry.backend_capabilities(backend).specialised:
        print(printable(f"Leaving out {backend}: {error}"), file=sys.stderr)
        return True
    return False


def command_line(*words: object, extra: str | None = None) -> str:
    """A `footfall` command that can be pasted into the shell that started this one."""
    uv_run = ["uv", "run", *(["--extra", extra] if extra else [])]
    launcher = uv_run if "UV_RUN_RECURSION_DEPTH" in os.environ else []
    return printable(shlex.join([*launcher, "footfall", *map(str, words)]))


def scores_table(results: Sequence[Mapping[str, Any]]) -> str:
    """The scores, then the terminations that were met, then each clip if there are several."""
    scores, failures, clips = [], [], []
    for result in results:
        engine = {"backend": result["backend"]}
        scores.append({k: v for k, v in result.items() if not isinstance(v, dict | list)})
        if isinstance(causes := result.get("failures"), dict):
            met = sorted(causes.items(), key=lambda cause: -cause[1]["share"])
            failures += [engine | {"failure": name} | when for name, when in met if when["share"]]
        if isinstance(each := result.get("clips"), list) and len(each) > 1:
            clips += [engine | clip for clip in each]
    return "\n\n".join(_table(rows) for rows in (scores, failures, clips) if rows)


def _table(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return table(columns, [[_cell(row.get(key)) for key in columns] for row in rows])


def _cell(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:.3f}"
    return "n/a" if value is None else str(value)
