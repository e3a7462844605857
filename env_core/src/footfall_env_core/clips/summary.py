"""Tells the user what is notable about a task's clips: in full for a few, else in one summary."""

import re
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from footfall_env_core.clips import cache
from footfall_env_core.clips.clip import Clip
from footfall_env_core.clips.refusals import one_line
from footfall_env_core.errors import listed
from footfall_env_core.system import progress

_MOST_IN_FULL, _MOST_KINDS, _MOST_NAMED = 3, 12, 3
_REPAIR_IS_OFF = (
    "repair is off, but this file holds a repaired clip, and that is used. "
    "`footfall motion convert --as-recorded` recovers the recording."
)
# Two lines of a repair's report: how much it changed, and what it could not mend.
_MOVED, _UNMENDED = re.compile(r"bodies moved by ([\d.]+) cm on average"), re.compile("^left ")


class _Findings(NamedTuple):
    name: str
    warnings: list[str]
    changes: tuple[str, ...]  # by a repair since it was read

    def in_full(self) -> list[str]:
        repair = [f"repaired: {'; '.join(self.changes)}."] if self.changes else []
        return [f"{self.name}: {text}" for text in (*self.warnings, *repair)]


def report_clips(loaded: Sequence[Clip], prepared: Sequence[Clip], repair: bool) -> None:
    """Warn of what reading and repair found. `loaded` are the same clips, as they were read."""
    findings = list(_find(loaded, prepared, repair))
    details = [line for each in findings for line in each.in_full()]
    if len(prepared) <= _MOST_IN_FULL:
        for line in details:
            warnings.warn(line, stacklevel=3)
    elif details:
        lines = [_headline(prepared), *_kinds_of_warning(findings), *_most_changed(findings)]
        text = "".join(f"{line}\n" for line in details)
        path = cache.write_file(f"{cache.key_of(text)}.txt", text.encode(errors="replace"))
        lines += [f"Each clip's details are in {path}"] if path else details
        warnings.warn("\n  ".join(lines), stacklevel=3)
    else:
        progress.note(_headline(prepared))


def _find(loaded: Sequence[Clip], prepared: Sequence[Clip], repair: bool) -> Iterator[_Findings]:
    originals: dict[str, str] = {}
    for before, clip in zip(loaded, prepared, strict=True):
        name, notes = one_line(clip.name), list(clip.warnings)
        if before.changes and not repair:
            notes.append(_REPAIR_IS_OFF)
        if (poses := cache.key_of(before.fps, before.qpos)) in originals:
            notes.append(f"it is an exact duplicate of {originals[poses]}.")
        originals.setdefault(poses, name)
        yield _Findings(name, notes, () if before.changes else clip.changes)


def _headline(clips: Sequence[Clip]) -> str:
    seconds = sum(clip.duration_s for clip in clips)
    length = f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"
    repaired = sum(bool(clip.changes) for clip in clips)
    return f"{len(clips):,} clips, {length} in all, {repaired:,} repaired."


def _kinds_of_warning(findings: Sequence[_Findings]) -> list[str]:
    """A line for each kind, the commonest first, with the clip in which its figure is largest."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for each in findings:
        unmended = [f"repair {text}." for text in each.changes if _UNMENDED.match(text)]
        for text in (*each.warnings, *unmended):
            kinds.setdefault(_kind(text), []).append((each.name, text))
    lines = []
    for cases in sorted(kinds.values(), key=len, reverse=True)[:_MOST_KINDS]:
        (name, text), *others = sorted(cases, key=lambda case: -_first_decimal(case[1]))
        likewise = f" Likewise {listed((other for other, _ in others), _MOST_NAMED - 1)}."
        count = f"{len(cases):,} clip{'s' * bool(others)}"
        lines.append(f"{count}: {name}: {text}{likewise * bool(others)}")
    if (rest := len(kinds) - _MOST_KINDS) > 0:
        lines.append(f"Rarer kinds of warning: {rest:,}.")
    return lines


def _kind(warning: str) -> str:
    """A warning without what differs from clip to clip: numbers, joints and other clips."""
    particular = r", the largest of [^.]*|(?<=duplicate of ).*|\w+_\w+|\w+(?= jumps by \S+ rad)"
    return re.sub(rf"{particular}|(?<=at worst )\w+|[-+]?\d+([.,]\d+)*", "", warning)


def _first_decimal(text: str) -> float:
    match = re.search(r"\d+\.\d+", text)
    return float(match[0]) if match else 0.0


def _most_changed(findings: Sequence[_Findings]) -> list[str]:
    moves = [
        (float(match[1]), each.name)
        for each in findings
        if (match := _MOVED.search(" ".join(each.changes)))
    ]
    most = sorted(moves, key=lambda move: -move[0])[:_MOST_NAMED]
    named = ", ".join(f"{name} ({distance:.1f} cm)" for distance, name in most)
    return [f"Repair moved bodies furthest, on average, in {named}."] if most else []
