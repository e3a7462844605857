"""Words one error for all the files and clips that cannot be used."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from footfall_env_core.clips.clip import Clip
from footfall_env_core.errors import InputError, listed


def refuse(errors: Mapping[Path, InputError], clips: Sequence[Clip]) -> None:
    """Raise InputError if any file is unreadable, or any clip was read by a guess."""
    if lines := [*_unreadable(errors), *_doubted(clips)]:
        raise InputError("\n".join(lines))


def one_line(name: object) -> str:
    """Spell out the line breaks in a name, for a message that has a line for each fact."""
    return str(name).replace("\n", r"\n")


def _unreadable(errors: Mapping[Path, InputError]) -> list[str]:
    if len(errors) < 2:
        return list(map(str, errors.values()))
    files: dict[str, list[str]] = {}
    for path, error in errors.items():
        cause = re.sub(f"cannot (load|read) {re.escape(str(path))}: ", "", str(error))
        files.setdefault(cause, []).append(one_line(path))
    lines = [f"cannot load {len(errors):,} files."]
    for cause, paths in files.items():
        lines += [f"  {path}" for path in paths]
        lines += [f"    {'each: ' * (len(paths) > 1)}" + cause.replace("\n", "\n    ")]
    return lines


def _doubted(clips: Sequence[Clip]) -> list[str]:
    """A line for each cause of doubt, with the flag that would settle it."""
    names: dict[tuple[str, str], list[str]] = {}
    for clip in clips:
        for doubt in clip.doubts:
            names.setdefault((doubt.cause, doubt.flag), []).append(one_line(clip.name))
    lines = []
    for (cause, flag), doubted in names.items():
        most = 4 if len(doubted) == len(clips) else len(doubted)  # Nobody need pick out "all".
        lines.append(f"cannot load {listed(doubted, most)}: {cause}. Set it with {flag}.")
    return lines and [*lines, "`footfall motion preview` shows a clip under any of these flags."]
