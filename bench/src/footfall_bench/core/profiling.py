"""Reads cProfile's files."""

import pstats
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from footfall_bench.core.bundles import ProfileRow
from footfall_env_core.errors import InputError


def read_profile(path: Path) -> list[ProfileRow]:
    """Every function as `folder/file.py:line:name`, the most own time first."""
    try:
        entries = pstats.Stats(str(path)).stats  # type: ignore[attr-defined]
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    except (AttributeError, EOFError, TypeError, ValueError):
        raise InputError(f"{path} is not a whole cProfile file.") from None
    rows = [
        ProfileRow(function=_name(*place), own_s=own, cumulative_s=cumulative, calls=calls)
        for place, (_, calls, own, cumulative, _) in entries.items()
    ]
    return sorted(rows, key=lambda row: -row.own_s)


def select(
    rows: Sequence[ProfileRow], patterns: Sequence[str] = (), top: int = 20
) -> list[ProfileRow]:
    """The first `top` rows or, given patterns such as `*building.py:*`, the rows that match.

    A pattern that matches nothing gets a row of zeros, so that results keep their shape.
    """
    if not patterns:
        return list(rows[:top])
    chosen: dict[str, ProfileRow] = {}
    for pattern in patterns:
        matches = [row for row in rows if fnmatchcase(row.function, pattern)]
        nothing = ProfileRow(function=pattern, own_s=0.0, cumulative_s=0.0, calls=0)
        chosen |= {row.function: row for row in matches or [nothing]}
    return list(chosen.values())


def _name(file: str, line: int, function: str) -> str:
    is_built_in = file == "~"
    return function if is_built_in else f"{'/'.join(Path(file).parts[-2:])}:{line}:{function}"
