"""Tells apart the clips of different files that have the same name."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from footfall_env_core.clips.clip import Clip

_LONGEST_BYTES = 200  # A run stores each clip under its name.


def with_distinct_names(found: Sequence[tuple[Path, Clip]]) -> list[Clip]:
    """Name the clips `day1/walk.csv` and `day2/walk.csv` "day1.walk" and "day2.walk"."""
    files: dict[str, set[Path]] = {}
    for path, clip in found:
        files.setdefault(clip.name, set()).add(_absolute(path))
    names = {name: _qualified(name, paths) for name, paths in files.items() if len(paths) > 1}
    return [
        replace(clip, name=names[clip.name][_absolute(path)]) if clip.name in names else clip
        for path, clip in found
    ]


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _qualified(name: str, paths: set[Path]) -> dict[Path, str]:
    """The name for each file, with as much of its path as differs."""
    levels = zip(*(path.parts[1:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    needs_suffix = len({path.with_suffix("") for path in paths}) < len(paths)
    names = {}
    for path in paths:
        parts = [*path.parts[1 + shared : -1], path.name if needs_suffix else path.stem]
        if path.stem != name:  # It is one of a pickle's clips.
            parts.append(name)
        whole = os.fsencode(".".join(parts))
        names[path] = whole[-_LONGEST_BYTES:].decode(errors="ignore")
    return names
